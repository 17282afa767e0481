#pragma once

#include "uop/build.h"

namespace onepass::ir {

/// A place on an axis, as a 0-d tensor. Like a size, and unlike a user's scalar, it is part of a plan but not of a
/// kernel's source. So the compiler knows which positions lie before it: see rewrite/kernel/ranges.h.
inline UOp coordinate(int64_t place, DType dtype) { return view(iota(dtype, {place + 1}), {}, {{}, place}); }

}  // namespace onepass::ir
