#pragma once

#include "rewrite/kernel/fuse.h"
#include "uop/limits.h"

namespace onepass {

/// Cuts an expanded tensor graph into the kernels that will run on a device: each fused, merged, given its axes, and
/// split if it must be. See `fuse` for the outputs.
Schedule schedule(std::span<const UOp> outputs, int first_temporary, const DeviceLimits& limits);

}  // namespace onepass
