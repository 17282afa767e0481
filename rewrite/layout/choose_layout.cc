#include "rewrite/layout/choose_layout.h"

#include <algorithm>

#include "rewrite/kernel/keys.h"
#include "rewrite/kernel/selections.h"
#include "rewrite/layout/fit_layout.h"
#include "rewrite/layout/fixed_layouts.h"
#include "rewrite/layout/selection_layouts.h"
#include "rewrite/layout/thin_layouts.h"

namespace onepass {

std::vector<RegisterLayout> choose_layouts(const Survey& kernel, const DeviceLimits& limits) {
  std::vector<RegisterLayout> layouts;
  const auto wishes = kernel.is_plain() && follows_keys(kernel.graph) ? keyed_layouts
                      : selects(kernel.graph)                         ? selection_layouts
                      : kernel.is_chain()                             ? chain_layouts
                      : is_thin(kernel)                               ? thin_layouts
                      : kernel.staging                                ? staged_layouts
                      : kernel.has_fixed_grouping()                   ? fixed_layouts
                      : !limits.gpu                                   ? cpu_layouts
                      : kernel.depth > 1                              ? nested_layouts
                      : kernel.crosses()                              ? crossing_layouts
                                                                      : gpu_layouts;
  for (const RegisterLayout& wish : wishes(kernel, limits)) {
    const RegisterLayout layout = cover(wish, kernel, limits);
    const bool is_new = std::find(layouts.begin(), layouts.end(), layout) == layouts.end();
    if (is_new && refusal(layout, kernel, limits).empty()) layouts.push_back(layout);
  }
  // A state too large for shared memory can still go from lane to lane.
  if (layouts.empty() && kernel.is_plain())
    layouts.push_back(fit_pinned({{}, {{limits.gpu ? kWarpLanes : 1, Level::Lane}}}, kernel, limits));
  return layouts;
}

std::vector<RegisterLayout> layouts_for(const Survey& kernel, const DeviceLimits& limits) {
  const std::optional<RegisterLayout>& pinned = kernel.kernel.hint.layout;
  return pinned ? std::vector{fit_pinned(*pinned, kernel, limits)} : choose_layouts(kernel, limits);
}

}  // namespace onepass
