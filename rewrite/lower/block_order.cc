// Which part of the work each block takes. A GPU starts them in the order of their numbers, so this decides what they
// find in the cache, and which are left to run at the end.

#include "rewrite/kernel/bounds.h"
#include "rewrite/layout/staged.h"
#include "rewrite/lower/lanes.h"
#include "rewrite/lower/placement.h"

namespace onepass {

using namespace ir;
using Role = arg::Var::Role;

void Placement::number_blocks(UOp rest) {
  const auto set = [&](int axis, Level level, const UOp& value) { digits_[axis][static_cast<size_t>(level)] = value; };
  // The remainder of `rest` by a count, which then goes on as the quotient.
  const auto take = [&](const UOp& count, bool is_last) {
    if (is_constant(count, 1)) return index(0);
    return is_last ? std::exchange(rest, index(0)) : std::exchange(rest, rest / count) % count;
  };
  const bool batched = kernel.kernel.extents[kBatch] > 1;
  const int64_t down = layout.extent(kRows, Level::Grid);
  const int64_t across = layout.extent(kElements, Level::Grid);
  if (!kernel.staging) {
    set(kElements, Level::Cluster, take(index(launch.cluster), false));
    set(kElements, Level::Grid, take(parts(kElements), kernel.rows == 1));
    row_block = rest;
    set(kRows, Level::Grid, take(size(Role::Extent, down), !batched));
    batch = rest;
    return;
  }
  set(kRows, Level::Cluster, take(index(launch.cluster), false));
  // Blocks go down a band of a few rows of tiles before they go across. Those that run together then cover a squarish
  // patch, and find most of their factors in the cache.
  constexpr int64_t kBand = 8;
  const UOp tile = take(size(Role::Blocks, down * across), !batched && layout.extent(kDepth, Level::Grid) == 1);
  set(kDepth, Level::Grid, take(parts(kDepth), !batched));
  batch = rest;
  const UOp per_band = size(Role::Count, kBand * across);
  const UOp top = times(tile / per_band, kBand);
  const UOp height = max(min(size(Role::Extent, down) - top, index(kBand)), index(1));
  set(kRows, Level::Grid, top + tile % per_band % height);
  // The bound changes nothing, but shows that the column fits a narrow index.
  set(kElements, Level::Grid, min(tile % per_band / height, per_band / index(kBand)));
}

// Under a mask the blocks differ in length, so the longest start first. They do so within groups of batches, which
// leave their factors in the cache for each other, and of which the last has enough blocks to end evenly.
void Placement::number_blocks_of_chain(const UOp& block, int multiprocessors) {
  constexpr int64_t kWavesInGroup = 3;
  const int64_t down = layout.extent(kRows, Level::Grid);
  const int64_t resident = int64_t{multiprocessors} * launch.resident_blocks;
  const int64_t together =
      std::clamp<int64_t>(ceil_div(kWavesInGroup * resident, down), 1, kernel.kernel.extents[kBatch]);
  const auto set = [&](int axis, const UOp& value) { digits_[axis][static_cast<size_t>(Level::Grid)] = value; };
  set(kElements, is_constant(parts(kElements), 1) ? index(0) : block % parts(kElements));

  const std::vector<Bound> bounds = bounds_of(RunningState::of(kernel.graph).value(), kernel.graph);
  const bool is_batched = kernel.kernel.extents[kBatch] > 1;
  if (bounds.empty()) {
    const UOp tile = block / parts(kElements);
    set(kRows, tile % size(Role::Tiles, down));
    batch = is_batched ? tile / size(Role::Tiles, down) : index(0);
    return;
  }

  // Groups are counted from the end.
  const UOp tile = size(Role::Count, kernel.kernel.extents[kBatch] * down) - index(1) - block / parts(kElements);
  const UOp per_group = size(Role::Resident, together * down);
  const UOp first = tile / per_group * size(Role::Group, together);
  const UOp batches =
      max(min(size(Role::Batches, kernel.kernel.extents[kBatch]) - first, size(Role::Group, together)), index(1));
  const UOp last_row = size(Role::Tiles, down) - index(1);
  const UOp row = min(tile % per_group / batches, last_row);  // The bound only shows that it fits a narrow index.
  const bool lengthens = std::ranges::any_of(bounds, &Bound::is_end);
  set(kRows, lengthens ? row : last_row - row);
  // Warpgroups with no rows at all waste the least in the shortest block.
  const int64_t in_warpgroup = kWarpgroupWarps * layout.step(kRows, Level::Warp);
  if (lengthens && launch.has_producer && tile_extent(layout, kRows) > 2 * in_warpgroup)
    missing_rows_ = size(Role::Missing, (layout.size(kRows) - kernel.rows) / in_warpgroup * in_warpgroup);
  batch = is_batched ? first + tile % per_group % batches : index(0);
}

}  // namespace onepass
