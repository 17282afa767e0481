#pragma once

#include "uop/limits.h"
#include "uop/uop.h"

namespace onepass {

/// For batch invariance: a captured graph with its composites expanded, and a fixed Grouping for each reduction and
/// scan. No later stage lets the other rows, an address or a fusion change the bits of such a node. Pins lose their
/// layouts.
UOps fix_groupings(std::span<const UOp> outputs, const DeviceLimits& limits);

}  // namespace onepass
