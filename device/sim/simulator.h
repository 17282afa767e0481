#pragma once

#include <memory>

#include "device/runtime.h"

namespace onepass {

/// A GPU with these limits, simulated on the host. It interprets programs, so it needs no compiler, and where a real
/// GPU would crash, hang or depend on timing it throws an Error that names the kernel, instruction, block and thread.
/// Work is done by the time each call returns. The simulator must outlive the kernels that it loads.
std::unique_ptr<Runtime> make_simulator(const DeviceLimits& limits);

}  // namespace onepass
