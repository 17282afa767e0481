#include "engine/debug.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <cstdlib>

namespace onepass::engine {

int debug_level() {
  static const int level = [] {
    const char* text = std::getenv("DEBUG");
    int number = 0;
    return text != nullptr && absl::SimpleAtoi(text, &number) ? number : 0;
  }();
  return level;
}

void debug_planned(const KernelInfo& kernel) {
  if (debug_level() < 3) return;
  std::string text = absl::StrCat("onepass: planned ", kernel.name, " with layout ", kernel.layout.str(), "\n");
  for (const std::string& reason : kernel.boundaries) absl::StrAppend(&text, "  not fused: ", reason, "\n");
  debug_print(text, debug_level() >= 4 ? kernel.source : "");
}

void debug_launched(const KernelInfo& kernel, double seconds) {
  const double rate = static_cast<double>(kernel.bytes_read + kernel.bytes_written) / seconds;
  debug_print("onepass: ", kernel.name, " ", kernel.rows, " x ", kernel.length, " (",
              kernel.ops.empty() ? "copy" : absl::StrJoin(kernel.ops, ", "), ")",
              debug_level() >= 2 ? absl::StrFormat(" %.1f us, %.4g GB/s", seconds * 1e6, rate / 1e9) : "", "\n");
}

}  // namespace onepass::engine
