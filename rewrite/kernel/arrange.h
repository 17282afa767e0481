#pragma once

#include "rewrite/kernel/kernel.h"
#include "uop/limits.h"

namespace onepass {

/// Renumbers the rows, and the elements unless a scan fixes their order, to follow memory. The kernel has no depth.
Kernel arrange(Kernel kernel, const DeviceLimits& limits);

}  // namespace onepass
