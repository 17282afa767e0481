#pragma once

#include <cstddef>
#include <string>

/// NVIDIA's run-time compiler. It needs neither a GPU nor a driver.
namespace onepass::cuda {

using NvrtcProgram = struct OpaqueProgram*;

// The entry points that onepass calls, and their parameters. Each returns 0 for success.
#define ONEPASS_NVRTC_FUNCTIONS(X)                                                                            \
  X(nvrtcVersion, int*, int*)                                                                                 \
  X(nvrtcGetNumSupportedArchs, int*)                                                                          \
  X(nvrtcGetSupportedArchs, int*)                                                                             \
  X(nvrtcCreateProgram, NvrtcProgram*, const char*, const char*, int, const char* const*, const char* const*) \
  X(nvrtcDestroyProgram, NvrtcProgram*)                                                                       \
  X(nvrtcCompileProgram, NvrtcProgram, int, const char* const*)                                               \
  X(nvrtcGetProgramLogSize, NvrtcProgram, size_t*)                                                            \
  X(nvrtcGetProgramLog, NvrtcProgram, char*)                                                                  \
  X(nvrtcGetCUBINSize, NvrtcProgram, size_t*)                                                                 \
  X(nvrtcGetCUBIN, NvrtcProgram, char*)

bool nvrtc_available();
/// False if there is none.
bool nvrtc_predates(int major, int minor);

/// The CUBIN of `source` for a GPU of compute capability `sm`, such as 90. If `log` is given, it receives ptxas's
/// report of each kernel's registers, shared memory and spills. Throws, saying what to install, without NVRTC.
std::string compile_cubin(const std::string& source, int sm, std::string* log = nullptr);

/// NVRTC's version, and the options with which it compiles for `sm`.
std::string nvrtc_identity(int sm);

}  // namespace onepass::cuda
