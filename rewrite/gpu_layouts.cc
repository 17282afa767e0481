#include <algorithm>

#include "rewrite/choose_layout.h"

namespace onepass {
namespace {

/// The few free choices, from which the sizes decide the rest of a layout.
struct Recipe {
  int64_t lanes = 1;      ///< Of a vector.
  int64_t registers = 1;  ///< The vectors that a thread should hold.
  int64_t warps = 1;      ///< The most that a block should have.
  int64_t row_lanes = 1;  ///< For columns: the lanes of a warp that go to neighbouring rows.
  int64_t blocks = 1;     ///< How many should be running, where rows are too few to give that many.
  bool resident = false;  ///< Whether to use a cluster to keep a row in registers.
};

class GpuChooser {
 public:
  GpuChooser(const Survey& kernel, const DeviceLimits& limits) : kernel_(kernel), limits_(limits) {}

  [[nodiscard]] std::vector<RegisterLayout> layouts() const {
    const Recipe best = recipe();
    std::vector<RegisterLayout> all = {build(best)};
    for (const int64_t row_lanes : {best.row_lanes, int64_t{8}, int64_t{32}}) {
      for (const int64_t registers : {2, 4, 8, 16}) {
        for (const int64_t warps : {4, 8, 16, 32}) {
          for (const int64_t blocks : {1, 2, 4}) {
            Recipe r = best;
            r.row_lanes = row_lanes;
            r.registers = registers;
            r.warps = warps;
            r.blocks = blocks * limits_.multiprocessors;
            all.push_back(build(r));
          }
        }
      }
    }
    all.push_back(build({.row_lanes = 1}));
    return all;
  }

 private:
  [[nodiscard]] AxisKind vector_axis() const { return kernel_.columns ? AxisKind::Row : AxisKind::Position; }

  /// The widest vector that the main access can move with one instruction.
  [[nodiscard]] int64_t vector_lanes() const {
    constexpr int64_t kShortestPeeled = 16;  // In vectors: below this, the edges cost more than the vectors gain.
    int lanes = std::min(16, limits_.vector_bytes / kernel_.widest_element);
    for (; lanes > 1; lanes /= 2) {
      const int64_t extent = kernel_.columns ? kernel_.rows : kernel_.length;
      const bool may_peel = !kernel_.columns && extent >= kShortestPeeled * lanes;
      if (kernel_.aligned_lanes(kernel_.main, kernel_.vectors(vector_axis(), lanes, may_peel)) == lanes &&
          (may_peel || extent % lanes == 0))
        break;
    }
    return lanes;
  }

  [[nodiscard]] Recipe recipe() const {
    Recipe r{.lanes = vector_lanes(), .resident = kernel_.passes > 1};
    const int64_t vector_bytes = r.lanes * std::max(kernel_.loaded_bytes + kernel_.scanned_bytes / 2, 1);
    const int64_t tile_bytes = r.resident ? 128 : 64;
    const int64_t unrolled = std::max<int64_t>(4096 / std::max(kernel_.ops, 1) / r.lanes, 1);
    const int64_t vectors = ceil_div(kernel_.rows * kernel_.length, r.lanes);
    const int64_t to_fill = vectors / (int64_t{limits_.multiprocessors} * limits_.threads_per_multiprocessor / 8);
    r.registers =
        floor_pow2(std::min({tile_bytes / vector_bytes, int64_t{16}, unrolled, std::max<int64_t>(to_fill, 2)}));
    r.warps = std::min(r.resident ? 16 : 8, limits_.threads_per_block / kWarpLanes);
    r.row_lanes = 8 * 16 / (r.lanes * kernel_.widest_element);
    r.blocks = int64_t{2} * limits_.multiprocessors;
    return r;
  }

  [[nodiscard]] RegisterLayout build(const Recipe& r) const {
    const int64_t row_vectors = kernel_.columns ? ceil_div(kernel_.rows, r.lanes) : kernel_.rows;
    const int64_t vectors = kernel_.columns ? kernel_.length : std::max<int64_t>(kernel_.length / r.lanes, 1);
    const int64_t threads = ceil_div(vectors, r.registers);

    // Along a row, enough lanes go side by side to fill a line of the cache; across columns, at least `row_lanes`.
    int64_t lanes = std::min<int64_t>(ceil_pow2(threads), kWarpLanes);
    if (kernel_.columns) {
      lanes = std::min(lanes, kWarpLanes / std::min<int64_t>(r.row_lanes, kWarpLanes));
      lanes = std::max(lanes, kWarpLanes / std::min<int64_t>(ceil_pow2(row_vectors), kWarpLanes));
    } else {
      lanes = std::max(lanes, std::min<int64_t>(ceil_pow2(vectors), r.lanes > 1 ? 8 : 1));
    }
    const int64_t row_lanes = kWarpLanes / lanes;
    const int64_t row_warps_needed = ceil_div(row_vectors, row_lanes);
    const int64_t warps_needed = ceil_div(threads, lanes);

    int64_t warps = std::min(warps_needed, r.warps);
    int64_t cluster = 1;
    int64_t grid = 1;
    const int64_t tiles = ceil_div(warps_needed, warps);
    const int64_t split = std::min(tiles, r.blocks / row_warps_needed);
    if (!kernel_.communicates()) {
      grid = tiles;
    } else if (split > limits_.blocks_per_cluster &&
               (tiles > 4 * limits_.blocks_per_cluster || limits_.blocks_per_cluster == 1)) {
      grid = split;
    } else if (r.resident && ceil_pow2(tiles) <= limits_.blocks_per_cluster) {
      cluster = ceil_pow2(tiles);
    } else {
      cluster = std::min<int64_t>(floor_pow2(split), limits_.blocks_per_cluster);
    }
    warps = std::min(warps, ceil_div(warps_needed, cluster * grid));
    const int64_t registers = std::min(r.registers, ceil_div(vectors, lanes * warps * cluster * grid));

    // Short rows share a block, and a thread too if they leave it too few loads.
    const int64_t spare = row_warps_needed / r.blocks;
    const int64_t row_warps = cluster * grid > 1 ? 1 : floor_pow2(std::min(4 / warps, spare));
    const int64_t row_registers =
        warps > 1 ? 1 : floor_pow2(std::min({r.registers / registers, spare / row_warps, int64_t{4}}));
    return {{{kernel_.columns ? r.lanes : 1, Level::Vector},
             {row_lanes, Level::Lane},
             {row_registers, Level::Register},
             {row_warps, Level::Warp}},
            {{kernel_.columns ? 1 : r.lanes, Level::Vector},
             {lanes, Level::Lane},
             {registers, Level::Register},
             {warps, Level::Warp},
             {cluster, Level::Cluster},
             {grid, Level::Grid}}};
  }

  const Survey& kernel_;
  const DeviceLimits& limits_;
};

}  // namespace

std::vector<RegisterLayout> gpu_layouts(const Survey& kernel, const DeviceLimits& limits) {
  return GpuChooser(kernel, limits).layouts();
}

}  // namespace onepass
