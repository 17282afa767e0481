#pragma once

#include "uop/uop.h"

namespace onepass {

/// Rewrites each count of the elements of a long running sum that lie below a bound, where that sum cannot fall and is
/// needed for nothing else. It becomes a Threshold, which adds up tiles and scans only the one that reaches the bound.
UOps search_rising_scans(std::span<const UOp> outputs);

}  // namespace onepass
