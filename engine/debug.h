#pragma once

#include <absl/strings/str_cat.h>

#include <cstdio>

#include "engine/report.h"

namespace onepass::engine {

/// The DEBUG variable, as it was when first asked for.
int debug_level();

/// Writes to stderr in one piece, so that threads do not interleave.
template <class... Parts>
void debug_print(const Parts&... parts) {
  std::fputs(absl::StrCat(parts...).c_str(), stderr);
}

/// What DEBUG says about a kernel when its plan is made: layout, boundaries and source.
void debug_planned(const KernelInfo& kernel);
/// The line for one launch. `seconds` counts from DEBUG=2 up.
void debug_launched(const KernelInfo& kernel, double seconds);

}  // namespace onepass::engine
