#pragma once

#include "ops/internal/window.h"

namespace onepass::api {

/// The value that `old` has after `Base::assign`, as an expression that writes to no memory. A traced function's
/// tensors have none to write to.
UOp overwritten(const UOp& old, const Window& window, const UOp& elements, const UOp& start, int64_t step);

}  // namespace onepass::api
