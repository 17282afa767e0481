#pragma once

#include <vector>

#include "uop/device.h"

/// The GPU's own record of its work, which is finer than events can be. CUPTI is loaded at run time.
namespace onepass::bench::cupti {

/// Starts recording. Throws, saying what to install, without CUPTI.
void start();

/// The seconds taken by each kernel, copy and memset since the last call, in the order in which they began.
/// Where one starts early and waits for the one before, that time counts once. It first waits for all work on `device`.
std::vector<double> take_durations(Device device);

}  // namespace onepass::bench::cupti
