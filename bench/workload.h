#pragma once

#include "examples/fused/check.h"

namespace onepass::bench {

struct Workload {
  std::string suite;
  std::string name;  ///< Such as "softmax bf16[32768,4096] dim=-1".
  fused::Problem problem;
  std::vector<RegisterLayout> layouts;  ///< To time as well as those that the compiler suggests.
};

/// The suite in a JSON file, which names it. Each entry of its array is one of
///
///     {"op": "sum", "shape": [64, 4096], "dtype": "bfloat16", "dim": -1, "keepdim": false}
///     {"program": "entropy", "inputs": [{"shape": [64, 4096], "dtype": "bfloat16"}]}
///
/// and may have "layouts", a list of what RegisterLayout::parse reads.
std::vector<Workload> read_workloads(const std::string& path);

/// One of the 21 operators, with its float64 reference.
fused::Problem operator_problem(const std::string& op, const Shape& shape, DType dtype, const Axes& dim, bool keepdim);

}  // namespace onepass::bench
