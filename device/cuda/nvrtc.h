#pragma once

#include <string>

/// NVIDIA's run-time compiler. It needs neither a GPU nor a driver.
namespace onepass::cuda {

bool nvrtc_available();

/// The CUBIN of `source` for a GPU of compute capability `sm`, such as 90. If `log` is given, it receives ptxas's
/// report of each kernel's registers, shared memory and spills. Throws, saying what to install, without NVRTC.
std::string compile_cubin(const std::string& source, int sm, std::string* log = nullptr);

/// NVRTC's version, and the options with which it compiles for `sm`.
std::string nvrtc_identity(int sm);

}  // namespace onepass::cuda
