#pragma once

#include <absl/functional/function_ref.h>

#include "rewrite/kernel/kernel.h"

namespace onepass {

/// Gives the DefineGlobal of a new temporary.
using NewBuffer = absl::FunctionRef<UOp(DType dtype, int64_t size)>;

/// `kernel`, with a layout that must spread `axis` over just so many blocks.
Kernel in_parts(Kernel kernel, int axis, int64_t parts);

/// Two kernels for one, whatever the combiners. The first stores the state of each reduction along `axis` for each of
/// `parts` parts of it. The second merges those, and does all that depends on them.
std::array<Kernel, 2> split(const Kernel& kernel, int axis, int64_t parts, NewBuffer new_buffer);

}  // namespace onepass
