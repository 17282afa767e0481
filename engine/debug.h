#pragma once

#include <absl/strings/str_cat.h>

#include <cstdio>

#include "device/runtime.h"
#include "engine/report.h"

namespace onepass::engine {

/// The DEBUG variable, as it was when first asked for.
int debug_level();
/// Whether DEBUG_KERNELS lets through a kernel of this name, which its scope and a slash precede if it has one.
bool is_debugged(const std::string& name);
/// Whether a tool that records NVTX ranges, such as Nsight, has started this process.
bool is_profiled();

/// Writes to stderr in one piece, so that threads do not interleave.
template <class... Parts>
void debug_print(const Parts&... parts) {
  std::fputs(absl::StrCat(parts...).c_str(), stderr);
}

/// What DEBUG says about a kernel when its plan is made: layout, boundaries and source.
void debug_planned(const KernelInfo& kernel);
/// Calls `launch` in an NVTX range that is named for the kernel's scope, and prints what DEBUG says about it.
void launch_observed(const KernelInfo& kernel, Runtime& runtime, absl::FunctionRef<void()> launch);

}  // namespace onepass::engine
