#pragma once

#include <dlfcn.h>

#include <cstdlib>

#include "device/cuda/gpu.h"
#include "uop/fail.h"

namespace onepass::bench {

/// Loads a library of the CUDA toolkit, such as "cupti", in a version that the driver can run.
inline void* open_toolkit_library(const char* name) {
  const char* home = std::getenv("CUDA_HOME");
  const std::string toolkit = home != nullptr ? home : "/usr/local/cuda";
  for (int major = cuda::driver_version() < 13000 ? 12 : 13; major >= 12; --major) {
    for (const std::string& folder : {std::string(), toolkit + "/lib64/", toolkit + "/extras/CUPTI/lib64/"}) {
      if (void* library = dlopen(absl::StrCat(folder, "lib", name, ".so.", major).c_str(), RTLD_NOW)) return library;
    }
  }
  fail("lib", name,
       ".so was not found; install the CUDA toolkit and set CUDA_HOME, or add its folder to LD_LIBRARY_PATH");
}

}  // namespace onepass::bench
