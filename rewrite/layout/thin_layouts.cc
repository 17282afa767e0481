#include "rewrite/layout/thin_layouts.h"

#include <algorithm>

#include "rewrite/layout/staged.h"

namespace onepass {
namespace thin {
namespace {

/// One for each tensor core of a multiprocessor.
constexpr int64_t kMostWarps = 4;

/// Warps share a block, and so its rows, as long as nearly every multiprocessor gets a block.
int64_t warps_in_block(const RegisterLayout& unit, const Survey& kernel, const DeviceLimits& limits) {
  const int64_t tiles = ceil_div(kernel.length, tile_extent(unit, kElements));
  const int64_t all = kernel.kernel.extents[kBatch] * tiles * parts_of_depth(kernel);
  return floor_pow2(std::min({8 * all / (7 * int64_t{limits.multiprocessors}), tiles, kMostWarps,
                              int64_t{limits.threads_per_block / kWarpLanes}}));
}

/// A full block takes nearly all of a multiprocessor's shared memory. A smaller one leaves half to the next kernel of
/// a CUDA graph, which fills its own ring meanwhile.
int64_t room_for_stages(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  const int64_t percent = layout.extent(kElements, Level::Warp) == kMostWarps ? 90 : 42;
  int64_t elements = 0;
  for (const Staging::Factor& factor : kernel.staging->factors) elements += elements_in_stage(factor, layout, kernel);
  return limits.shared_bytes_on_request * percent / 100 / (elements * size_of(kernel.staging->factor_type));
}

/// Whether the ring would be short, or a factor that is not fetched would not fit the registers that it passes through.
bool is_too_deep(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kFewestStages = 4;
  constexpr int64_t kMostHeld = 32;
  const auto overflows = [&](const Staging::Factor& factor) {
    const bool is_direct = factor.fetched && factor.lanes * size_of(kernel.staging->factor_type) == kWidestFetch;
    return !is_direct && elements_in_stage(factor, layout, kernel) > kMostHeld * tile_threads(layout);
  };
  return room_for_stages(layout, kernel, limits) < kFewestStages ||
         std::ranges::any_of(kernel.staging->factors, overflows);
}

}  // namespace
}  // namespace thin

bool is_thin(const Survey& kernel) {
  return kernel.has_fixed_grouping() && kernel.staging && kernel.staging->tensor_core != nullptr &&
         kernel.rows <= kernel.staging->tensor_core->sums.size(0);
}

// The deeper a stage, the longer the runs in which it reads memory.
std::vector<RegisterLayout> thin_layouts(const Survey& kernel, const DeviceLimits& limits) {
  using enum Level;
  const RegisterLayout unit = unit_layout(kernel, limits);
  const RegisterLayout block =
      unit.with(kElements, Warp, thin::warps_in_block(unit, kernel, limits)).with(kDepth, Grid, parts_of_depth(kernel));
  const auto with_depth = [&](int64_t depth) {
    return block.with(kDepth, Register, depth / tile_extent(unit, kDepth));
  };
  const int64_t least = least_depth(block, kernel, limits);
  int64_t depth = std::clamp(ceil_pow2(kernel.depth), least, kLongestTile);
  while (depth > least && thin::is_too_deep(with_depth(depth), kernel, limits)) depth /= 2;
  return {with_depth(depth)};
}

// The code that fills a stage is printed for each but the last.
int64_t thin_stages(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  const int64_t most = kernel.staging->is_direct() ? 16 : 4;
  const int64_t for_all_trips = ceil_pow2(ceil_div(kernel.depth, tile_extent(layout, kDepth))) + 1;
  return std::clamp<int64_t>(thin::room_for_stages(layout, kernel, limits), 2, std::min(for_all_trips, most));
}

int64_t stage_extent(const RegisterLayout& layout, const Survey& kernel, int axis) {
  const int64_t whole = tile_extent(layout, axis);
  if (axis != kRows || !is_thin(kernel)) return whole;
  if (std::ranges::count(kernel.staging->factors, kRows, &Staging::Factor::along) > 0) return whole;
  // Each thread still needs a vector to load.
  const int64_t lanes = kWidestFetch / size_of(kernel.staging->factor_type);
  return std::min(std::max(ceil_pow2(kernel.rows), tile_threads(layout) * lanes / tile_extent(layout, kDepth)), whole);
}

int64_t elements_in_stage(const Staging::Factor& factor, const RegisterLayout& layout, const Survey& kernel) {
  return stage_extent(layout, kernel, factor.side) * tile_extent(layout, factor.summed);
}

}  // namespace onepass
