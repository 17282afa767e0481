#include "rewrite/choose_layout.h"

#include <algorithm>

#include "rewrite/fit_layout.h"
#include "uop/fail.h"

namespace onepass {

std::vector<RegisterLayout> choose_layouts(const Survey& kernel, const DeviceLimits& limits) {
  std::vector<RegisterLayout> layouts;
  std::string reason;
  for (const RegisterLayout& wish : limits.gpu ? gpu_layouts(kernel, limits) : cpu_layouts(kernel, limits)) {
    const RegisterLayout layout = cover(wish, kernel, limits);
    reason = refusal(layout, kernel, limits);
    if (reason.empty() && std::find(layouts.begin(), layouts.end(), layout) == layouts.end()) layouts.push_back(layout);
  }
  if (layouts.empty()) fail("no layout can run ", kernel.rows, " rows of ", kernel.length, ": ", reason);
  return layouts;
}

}  // namespace onepass
