#pragma once

#include "uop/uop.h"

namespace onepass::ir {

/// The value of an Assign, as an expression that writes to no memory.
UOp overwritten(const UOp& assign);

}  // namespace onepass::ir
