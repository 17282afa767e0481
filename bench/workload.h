#pragma once

#include "examples/fused/check.h"

namespace onepass::bench {

struct Workload {
  std::string suite;
  std::string name;  ///< Such as "softmax bf16[32768,4096] dim=-1".
  fused::Problem problem;
  std::vector<RegisterLayout> layouts;  ///< To time as well as those that the compiler suggests.
  std::string entry;                    ///< The JSON that describes it.
};

/// The suite in a JSON file, which names it. Each entry of its array is one of
///
///     {"op": "sum", "shape": [64, 4096], "dtype": "bfloat16", "dim": -1, "keepdim": false}
///     {"program": "entropy", "inputs": [{"shape": [64, 4096], "dtype": "bfloat16"}]}
///     {"custom": "top2", "shape": [64, 4096], "dtype": "bfloat16"}
///
/// and may have "layouts", a list of what RegisterLayout::parse reads. `dtype` replaces that of each entry but the
/// programs; of the entries that it makes equal, the first is kept.
std::vector<Workload> read_workloads(const std::string& path, std::optional<DType> dtype = std::nullopt);

/// The suite "random": see random_suite.h.
std::vector<Workload> random_workloads(uint64_t seed, std::optional<DType> dtype = std::nullopt);

/// One of the 21 operators, with its float64 reference.
fused::Problem operator_problem(const std::string& op, const Shape& shape, DType dtype, const Axes& dim, bool keepdim);
/// One of examples/custom_reductions, likewise.
fused::Problem custom_problem(const std::string& name, const Shape& shape, DType dtype);

}  // namespace onepass::bench
