// A block of a chain reads all the factors along its rows, so it takes as many rows as registers allow. With few rows
// it is bound by memory instead, and blocks share the elements out.

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/layout/choose_layout.h"
#include "rewrite/layout/pipelined_layouts.h"
#include "rewrite/layout/staged.h"

namespace onepass {
namespace {

struct ChainTile {
  int64_t rows;  ///< Of one warp.
  int64_t warps;
  int64_t elements;
};

/// No larger than the kernel needs.
RegisterLayout layout_of(const ChainTile& tile, const Survey& kernel, const DeviceLimits& limits) {
  const RegisterLayout unit = unit_layout(kernel, limits);
  const int64_t warps = std::min(
      {tile.warps, ceil_pow2(ceil_div(kernel.rows, tile.rows)), int64_t{limits.threads_per_block / kWarpLanes}});
  RegisterLayout layout = unit.with(kRows, Level::Warp, warps);
  const auto hold = [&](int axis, int64_t most) {
    const int64_t extent = std::max(std::min(most, ceil_pow2(kernel.kernel.extents[axis])), unit.size(axis));
    layout = layout.with(axis, Level::Register, extent / unit.step(axis, Level::Register));
  };
  hold(kRows, tile.rows);
  hold(kElements, tile.elements);
  hold(kDepth, kLongestTile);
  hold(kWidth, kLongestTile);
  return layout;
}

/// Whether a thread has the registers for its share of what cannot be fetched, which it holds for a whole trip.
bool has_room_to_stage(const RegisterLayout& layout, const Survey& kernel) {
  constexpr int64_t kMostRegisters = 32;
  int64_t registers = 0;
  for (const Staging::Factor& factor : kernel.staging->factors) {
    if (!factor.fetched && factor.side != kRows) registers += tile_elements(layout, factor) / std::min(factor.lanes, 2);
  }
  return registers <= kMostRegisters * tile_threads(layout);
}

/// As many as fill the device once. A part's state should be small beside the factors that it comes from.
int64_t parts_of_chain(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  const int64_t shortest = limits.gpu ? 64 : 512;
  const int64_t rows = tile_extent(layout, kRows);
  const int64_t blocks = kernel.kernel.extents[kBatch] * ceil_div(kernel.rows, rows);
  // Few rows need a few blocks on each multiprocessor to keep its memory busy. Many have large states to merge.
  const int64_t enough = kernel.rows <= rows ? 4 : 1;
  const int64_t resident = std::min<int64_t>(staged_launch(layout, kernel, limits).resident_blocks, enough);
  const int64_t room = limits.gpu ? limits.multiprocessors * resident : cost::kCores;
  const int64_t most = kernel.length / std::max(shortest, 4 * std::min(rows, kernel.rows));
  const int64_t tiles = ceil_div(kernel.length, tile_extent(layout, kElements));
  return ceil_div(tiles, ceil_div(tiles, std::max<int64_t>(std::min(room / blocks, most), 1)));
}

/// The best first. Small heads leave room for several blocks on a multiprocessor, which hide each other's starts.
/// Larger ones take as many warpgroups as there are registers and rows for.
std::vector<ChainTile> pipelined_tiles(const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kFewestTiles = 8;
  if (has_small_heads(kernel)) return {{16, 4, 64}, {16, 8, 64}, {16, 4, 128}};
  if (kernel.staging->states > 1) return {{16, 8, 64}, {16, 4, 64}};
  std::vector<ChainTile> tiles = {{16, 8, 128}, {16, 8, 64}, {16, 4, 64}};
  constexpr ChainTile kTall = {16, 12, 128};
  const int64_t down = kernel.rows / (kTall.rows * kTall.warps);
  if (!kernel.draws && down >= kFewestTiles &&
      down * kernel.kernel.extents[kBatch] >= 2 * int64_t{limits.multiprocessors})
    tiles.insert(tiles.begin(), kTall);
  return tiles;
}

std::vector<RegisterLayout> chain_layouts_on_gpu(const Survey& kernel, const DeviceLimits& limits) {
  const int64_t longest = std::max(kernel.depth, kernel.width);
  const int64_t elements = kernel.rows <= 16 ? (longest > 64 ? 16 : 32) : longest > 128 ? 32 : 64;
  std::vector<RegisterLayout> all;
  for (const ChainTile& tile : pipelined_tiles(kernel, limits)) {
    const RegisterLayout layout = layout_of(tile, kernel, limits);
    const LaunchShape launch = staged_launch(layout, kernel, limits);
    // A lone warpgroup leaves the tensor cores idle between its products, but a ring has no room for a wide head.
    const bool is_busy = launch.resident_blocks * launch.threads > kWarpgroupThreads;
    if (launch.has_producer && (is_busy || cost::is_wide_chain(kernel.depth, kernel.width)) &&
        staged_refusal(layout, kernel, limits, 0).empty())
      all.push_back(layout);
  }
  for (const ChainTile& tile : std::initializer_list<ChainTile>{{16, 4, elements},
                                                                {16, 4, elements / 2},
                                                                {16, 4, 2 * elements},
                                                                {32, 4, elements},
                                                                {32, 4, elements / 2},
                                                                {16, 8, elements},
                                                                {16, 1, 16}}) {
    const RegisterLayout layout = layout_of(tile, kernel, limits);
    if (has_room_to_stage(layout, kernel)) all.push_back(layout);
  }
  return all;
}

/// Those of the first product, in whose turns the second takes its width.
std::vector<RegisterLayout> chain_layouts_on_cpu(const Survey& kernel, const DeviceLimits& limits) {
  using enum Level;
  std::vector<RegisterLayout> all;
  for (const RegisterLayout& first : staged_layouts(kernel, limits)) {
    RegisterLayout layout = unit_layout(kernel, limits);
    for (const int axis : {kRows, kElements, kDepth})
      layout = layout.with(axis, Register, first.extent(axis, Register)).with(axis, Warp, first.extent(axis, Warp));
    const int64_t vectors = ceil_pow2(ceil_div(kernel.width, layout.size(kWidth)));
    const int64_t held = std::min(vectors, layout.extent(kElements, Register));
    all.push_back(layout.with(kWidth, Register, held).with(kWidth, Warp, vectors / held));
  }
  return all;
}

}  // namespace

std::vector<RegisterLayout> chain_layouts(const Survey& kernel, const DeviceLimits& limits) {
  std::vector<RegisterLayout> all = (limits.gpu ? chain_layouts_on_gpu : chain_layouts_on_cpu)(kernel, limits);
  const int64_t parts = all.empty() ? 1 : parts_of_chain(all[0], kernel, limits);
  for (RegisterLayout& layout : all) layout = layout.with(kElements, Level::Grid, parts);
  return all;
}

}  // namespace onepass
