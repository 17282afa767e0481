// A factor is read once for each tile across it, so tiles are as large as registers and the machine's width allow.

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/pairs.h"
#include "rewrite/layout/choose_layout.h"
#include "rewrite/layout/pipelined_layouts.h"
#include "rewrite/layout/staged.h"

namespace onepass {
namespace {

/// The rows, the elements and the depth of a block's tile.
using TileSizes = std::array<int64_t, 3>;

class TileChooser {
 public:
  TileChooser(const Survey& kernel, const DeviceLimits& limits)
      : kernel_(kernel),
        staging_(*kernel.staging),
        extents_(kernel.kernel.extents),
        limits_(limits),
        element_bytes_(size_of(staging_.factor_type)),
        processors_(limits.gpu ? limits.multiprocessors : cost::kCores),
        parts_of_depth_(parts_of_depth(kernel)),
        unit_(unit_layout(kernel, limits)) {}

  [[nodiscard]] std::vector<RegisterLayout> layouts() const {
    // A CPU's vectors lie across the columns, and each is used for several rows.
    const bool thin = !limits_.gpu && (kernel_.rows < 4 || kernel_.length < 8);
    if ((thin || !is_worth_tiling(extents_)) && !kernel_.has_fixed_grouping()) return {};
    const TileSizes best = best_tile();
    std::vector<TileSizes> tiles = {best};
    for (const int axis : {kDepth, kElements, kRows}) {
      if (axis == kDepth && !limits_.gpu && kernel_.has_fixed_grouping()) continue;  // A CPU sums each tile apart.
      for (const int64_t extent : {best[axis] / 2, best[axis] * 2}) {
        if (extent >= shortest(axis)) tiles.emplace_back(best)[axis] = extent;
      }
    }
    // Without a layout that fits, a fixed grouping would be lost.
    if (limits_.gpu && kernel_.has_fixed_grouping())
      tiles.push_back({shortest(kRows), shortest(kElements), shortest(kDepth)});
    std::vector<RegisterLayout> all;
    for (const TileSizes& tile : tiles) all.push_back(limits_.gpu ? among_warps(tile) : in_turns(tile));
    const std::vector<RegisterLayout> pipelined = pipelined_layouts(kernel_, limits_);
    all.insert(gains_from_pipeline(kernel_, limits_) ? all.begin() : all.end(), pipelined.begin(), pipelined.end());

    const int reduced = kernel_.communicates() ? kElements : kDepth;
    const int64_t parts = kernel_.communicates()
                              ? parts_of_row({tile_extent(all[0], kRows), tile_extent(all[0], kElements)})
                              : parts_of_depth_;
    for (RegisterLayout& layout : all) layout = layout.with(reduced, Level::Grid, parts);
    return all;
  }

 private:
  [[nodiscard]] int64_t shortest(int axis) const {
    return limits_.gpu ? tile_extent(unit_, axis) : unit_.size(kElements);
  }
  [[nodiscard]] int64_t tiles_along(int axis, const TileSizes& tile) const {
    return ceil_div(extents_[axis], tile[axis]);
  }

  [[nodiscard]] TileSizes best_tile() const {
    const int64_t longest = element_bytes_ > 4 ? 64 : 128;
    const int64_t least_to_halve = limits_.gpu ? 64 : 128;
    TileSizes tile;
    for (const int axis : {kRows, kElements})
      tile[axis] = std::clamp(ceil_pow2(extents_[axis]), shortest(axis), longest);
    const auto blocks = [&] {
      return extents_[kBatch] * tiles_along(kRows, tile) * tiles_along(kElements, tile) * parts_of_depth_;
    };
    while (4 * blocks() < 3 * processors_) {
      int64_t& longer = tile[tile[kRows] >= tile[kElements] ? kRows : kElements];
      if (longer < least_to_halve) break;
      longer /= 2;
    }
    // A second product's sums take half of the tile, so that two blocks still share a multiprocessor and hide each
    // other's barriers.
    const bool is_largest = tile[kRows] == longest && tile[kElements] == longest;
    if (is_largest && staging_.holds_most_states() && staging_.states > 1) tile[kElements] /= 2;
    // A block that walks along a row pays for all of the last tile, in every row.
    const int64_t overhang = tiles_along(kElements, tile) * tile[kElements] - kernel_.length;
    if (kernel_.communicates() && tile[kElements] == longest && 2 * overhang >= longest &&
        8 * overhang > kernel_.length)
      tile[kElements] /= 2;

    // A cache line deep, or more where that keeps too few bytes in flight. What passes through registers must fit them.
    constexpr int64_t kFewestBytes = 16384;
    constexpr int64_t kCpuDepth = 64;
    int64_t depth_bytes = 0;
    for (const Staging::Factor& factor : staging_.factors) {
      if (factor.summed == kDepth) depth_bytes += tile[factor.side] * element_bytes_;
    }
    const int64_t on_gpu = std::max(cost::kCacheLine / element_bytes_, floor_pow2(kFewestBytes / depth_bytes)) /
                           (staging_.is_direct() ? 1 : 2);
    tile[kDepth] = std::clamp(ceil_pow2(kernel_.depth), shortest(kDepth),
                              std::min(limits_.gpu ? on_gpu : kCpuDepth, kLongestTile));
    return tile;
  }

  /// With few rows, blocks share each of them, in so many parts that the last wave of blocks hardly shows.
  [[nodiscard]] int64_t parts_of_row(const TileSizes& tile) const {
    constexpr int64_t kEnoughWaves = 8;
    constexpr int64_t kWantedWaves = 32;
    constexpr int64_t kShortestPart = 256;
    const int64_t blocks = extents_[kBatch] * tiles_along(kRows, tile);
    if (blocks >= kEnoughWaves * processors_) return 1;
    const int64_t tiles = tiles_along(kElements, tile);
    const int64_t wanted = std::clamp<int64_t>(kernel_.length / kShortestPart, 1, kWantedWaves * processors_ / blocks);
    return ceil_div(tiles, ceil_div(tiles, wanted));
  }

  /// Shares a tile among four warps, or as many more as its states need.
  [[nodiscard]] RegisterLayout among_warps(const TileSizes& tile) const {
    RegisterLayout layout = unit_;
    for (const int axis : {kRows, kElements})
      layout = layout.with(axis, Level::Register, tile[axis] / unit_.step(axis, Level::Register));
    const int64_t room_for_states = kMostStateRegisters / (staging_.holds_most_states() ? 1 : 2);
    const int64_t most = element_bytes_ > 4 ? room_for_states / 2 : room_for_states;
    while (state_registers(layout, kernel_, limits_) > most ||
           tile_threads(layout) < std::min(4 * kWarpLanes, limits_.threads_per_block)) {
      const auto room = [&](int axis) {
        return layout.step(axis, Level::Warp) > shortest(axis) ? layout.step(axis, Level::Warp) : 0;
      };
      const int axis = room(kRows) > room(kElements) ? kRows : kElements;
      if (room(axis) == 0) break;
      layout = layout.with(axis, Level::Register, layout.extent(axis, Level::Register) / 2)
                   .with(axis, Level::Warp, layout.extent(axis, Level::Warp) * 2);
    }
    return layout.with(kDepth, Level::Register,
                       std::max(tile[kDepth], least_depth(layout, kernel_, limits_)) / shortest(kDepth));
  }

  /// Half of a CPU's registers hold states: it has 32 if they are of 64 bytes, and else at least 16.
  [[nodiscard]] RegisterLayout in_turns(const TileSizes& tile) const {
    const int64_t lanes = unit_.size(kElements);
    const int64_t vectors =
        std::min(tile[kElements] / lanes, floor_pow2((limits_.vector_bytes == 64 ? 4 : 2) / staging_.states));
    const int64_t rows = std::min<int64_t>(tile[kRows], vectors * staging_.states == 1 ? 8 : 4);
    using enum Level;
    return {{{rows, Register}, {tile[kRows] / rows, Warp}},
            {{lanes, Vector}, {vectors, Register}, {tile[kElements] / lanes / vectors, Warp}},
            {{tile[kDepth], Register}}};
  }

  const Survey& kernel_;
  const Staging& staging_;
  const Extents& extents_;
  const DeviceLimits& limits_;
  int element_bytes_;
  int64_t processors_;
  int64_t parts_of_depth_;
  RegisterLayout unit_;
};

}  // namespace

int64_t parts_of_depth(const Survey& kernel) {
  constexpr int64_t kFewResults = 1 << 16;
  constexpr int64_t kEnoughPartialSums = 1 << 21;
  constexpr int64_t kShortestRun = 2048;
  constexpr int64_t kLongestRun = 16384;
  const int64_t results = kernel.kernel.extents[kBatch] * kernel.rows * kernel.length;
  const int64_t depth = kernel.depth;
  const int64_t to_fill =
      results > kFewResults || kernel.has_fixed_grouping() ? kLongestRun : depth / (kEnoughPartialSums / results);
  const int64_t run = ceil_pow2(std::clamp(to_fill, kShortestRun, kLongestRun));
  return depth < 4 * run ? 1 : ceil_div(depth, run);
}

std::vector<RegisterLayout> staged_layouts(const Survey& kernel, const DeviceLimits& limits) {
  return TileChooser(kernel, limits).layouts();
}

}  // namespace onepass
