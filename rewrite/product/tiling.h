#pragma once

#include "rewrite/product/product.h"

/// The layout of a matrix product has three axes: the rows and the columns of the result, and the depth of its sums.
/// On the first two it says who holds each sum; a block has one tile of them. On the third it says how much of both
/// factors a block keeps in shared memory at a time. A CPU's warps take turns.
namespace onepass {

/// How far a block's tile reaches along kLeft, kRight or kDepth.
inline int64_t tile_extent(const RegisterLayout& layout, int axis) { return layout.step(axis, Level::Grid); }

/// The threads of a GPU's block.
inline int64_t tile_threads(const RegisterLayout& layout) {
  return kWarpLanes * layout.extent(kLeft, Level::Warp) * layout.extent(kRight, Level::Warp);
}
/// The blocks of a layout that covers the product.
inline int64_t tile_count(const Product& product, const RegisterLayout& layout) {
  return product.batch * layout.extent(kLeft, Level::Grid) * layout.extent(kRight, Level::Grid);
}

/// What a GPU's block keeps in shared memory: first tiles of the factors, in `stages` sets, and in the end its sums.
struct SharedTiles {
  SharedTiles(const Product& product, const RegisterLayout& layout, const DeviceLimits& limits);

  int64_t stage_elements;
  int64_t stages;
  int64_t sum_pitch;
  int64_t bytes;
};

/// The best layout, then its runners-up; none if the layouts of a plain reduction would do better.
std::vector<RegisterLayout> choose_tilings(const Product& product, const DeviceLimits& limits);
/// A user's layout, grown to cover the product. Throws, with the reason, if it cannot work.
RegisterLayout fit_pinned_tiling(const RegisterLayout& layout, const Product& product, const DeviceLimits& limits);

}  // namespace onepass
