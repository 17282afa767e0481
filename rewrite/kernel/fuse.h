#pragma once

#include <absl/functional/function_ref.h>

#include "rewrite/kernel/kernel.h"

namespace onepass {

struct Schedule {
  std::vector<Kernel> kernels;       ///< In an order in which they can run.
  int first_temporary = 0;           ///< The slot of the first buffer that only passes between kernels,
  std::vector<int64_t> temporaries;  ///< and the bytes of each.

  UOp new_temporary(DType dtype, const Dims& shape);
};

/// Brings a fused kernel into the form in which it will run. It may object, with a reason, to one that has reductions
/// along several axes or more than one matrix product; the kernel is then fused again without those.
using Review = absl::FunctionRef<std::string(Kernel& kernel, int tiled_products)>;

/// Cuts an expanded tensor graph into kernels. Every output is an Assign to a DefineGlobal, whose slots end before
/// `first_temporary`.
Schedule fuse(std::span<const UOp> outputs, int first_temporary, bool is_for_gpu, Review review);

}  // namespace onepass
