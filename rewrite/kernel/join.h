#pragma once

#include "uop/uop.h"

namespace onepass {

/// Makes one reduction over a tuple of all those in each pass over the row, and drops members that always equal
/// another.
UOps join(UOps stores);

}  // namespace onepass
