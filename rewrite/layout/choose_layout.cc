#include "rewrite/layout/choose_layout.h"

#include <algorithm>

#include "rewrite/layout/fit_layout.h"

namespace onepass {

std::vector<RegisterLayout> choose_layouts(const Survey& kernel, const DeviceLimits& limits) {
  std::vector<RegisterLayout> layouts;
  for (const RegisterLayout& wish : limits.gpu ? gpu_layouts(kernel, limits) : cpu_layouts(kernel, limits)) {
    const RegisterLayout layout = cover(wish, kernel, limits);
    const bool is_new = std::find(layouts.begin(), layouts.end(), layout) == layouts.end();
    if (is_new && refusal(layout, kernel, limits).empty()) layouts.push_back(layout);
  }
  // A state too large for shared memory can still go from lane to lane.
  if (layouts.empty())
    layouts.push_back(fit_pinned({{}, {{limits.gpu ? kWarpLanes : 1, Level::Lane}}}, kernel, limits));
  return layouts;
}

}  // namespace onepass
