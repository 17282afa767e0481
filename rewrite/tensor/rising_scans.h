#pragma once

#include "uop/limits.h"
#include "uop/uop.h"

namespace onepass {

/// The running sum of a softmax only rises, so counting its elements below a number is a search. Where a GPU has a
/// block for each of many long rows, that becomes a Threshold, which scans one tile of each. It takes unexpanded
/// composites.
UOps search_rising_scans(std::span<const UOp> outputs, const DeviceLimits& limits);

}  // namespace onepass
