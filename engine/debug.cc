#include "engine/debug.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <fnmatch.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdlib>

namespace onepass::engine {
namespace {

std::string full_name(const KernelInfo& kernel) {
  return kernel.scope.empty() ? kernel.name : kernel.scope + "/" + kernel.name;
}

int level_for(const KernelInfo& kernel) {
  return debug_level() > 0 && is_debugged(full_name(kernel)) ? debug_level() : 0;
}

}  // namespace

bool is_debugged(const std::string& name) {
  static const char* const pattern = std::getenv("DEBUG_KERNELS");
  return pattern == nullptr || *pattern == '\0' || fnmatch(pattern, name.c_str(), 0) == 0;
}

int debug_level() {
  static const int level = [] {
    const char* text = std::getenv("DEBUG");
    int number = 0;
    return text != nullptr && absl::SimpleAtoi(text, &number) ? number : 0;
  }();
  return level;
}

bool is_profiled() {
  static const bool is_set = std::getenv("NVTX_INJECTION64_PATH") != nullptr;
  return is_set;
}

void debug_planned(const KernelInfo& kernel) {
  if (level_for(kernel) < 3) return;
  std::string text = absl::StrCat("onepass: planned ", full_name(kernel), " with layout ", kernel.layout.str(), "\n");
  for (const std::string& reason : kernel.boundaries) absl::StrAppend(&text, "  not fused: ", reason, "\n");
  debug_print(text, debug_level() >= 4 ? kernel.source : "");
}

void launch_observed(const KernelInfo& kernel, Runtime& runtime, absl::FunctionRef<void()> launch) {
  const bool has_range = is_profiled() && !kernel.scope.empty();
  if (has_range) nvtxRangePushA(kernel.scope.c_str());
  const absl::Cleanup end_range = [&] {
    if (has_range) nvtxRangePop();
  };
  const int level = level_for(kernel);
  std::string speed;
  if (level >= 2) {
    const double seconds = runtime.time(launch);
    const double rate = static_cast<double>(kernel.bytes_read + kernel.bytes_written) / seconds;
    speed = absl::StrFormat(" %.1f us, %.4g GB/s", seconds * 1e6, rate / 1e9);
  } else {
    launch();
  }
  if (level < 1) return;
  debug_print("onepass: ", full_name(kernel), " ", kernel.rows, " x ", kernel.length,
              kernel.members > 1 ? absl::StrCat(" and ", kernel.members - 1, " more") : "", " (",
              kernel.ops.empty() ? "copy" : absl::StrJoin(kernel.ops, ", "), ")", speed, "\n");
}

}  // namespace onepass::engine
