#pragma once

#include "uop/limits.h"
#include "uop/uop.h"

namespace onepass {

/// A captured graph without Scatters, and whose only ReduceByKeys are those that a block of this device can keep in a
/// table: of matrices, along their rows, and by a single op. `overwrites` has the input slot that each output takes
/// over, or -1.
UOps expand_keyed(std::span<const UOp> outputs, std::span<const int> overwrites, const DeviceLimits& limits);

}  // namespace onepass
