#pragma once

#include "uop/limits.h"
#include "uop/uop.h"

namespace onepass {

/// Rewrites an expanded tensor graph so that one block of this device can do each row of each Sort, and so that a few
/// long rows occupy many blocks.
UOps fit_selections(std::span<const UOp> outputs, const DeviceLimits& limits);

}  // namespace onepass
