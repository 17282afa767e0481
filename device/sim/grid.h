#pragma once

#include "device/sim/kernel.h"

namespace onepass::sim {

/// Runs every block of one launch to its end, or throws at the first fault.
void run_grid(const Kernel& kernel, int64_t blocks, std::span<const Argument> arguments);

}  // namespace onepass::sim
