// On a CPU a vector is SIMD, and a block is one task for the thread pool. A block's lanes take turns on one core, trip
// by trip, so lanes across columns read memory in order.

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/layout/choose_layout.h"

namespace onepass {
namespace {

constexpr int64_t kLongestRun = 1024;  // Of trips or of blocks: a longer run of sums would lose accuracy.
constexpr int64_t kShortestRun = 32;
constexpr int64_t kFewestElements = 16384;  // With fewer trips or elements, a block is not worth its merge.

/// As many lanes as one register has of the widest type that is computed for each element.
int64_t simd_lanes(const Survey& kernel, const DeviceLimits& limits) {
  const bool wide = std::ranges::any_of(kernel.graph.nodes(), [&](const UOp& u) {
    return (u.dtype() == DType::Float64 || u.dtype() == DType::Int64) && kernel.graph.per_element(u);
  });
  return limits.vector_bytes / (wide ? 8 : 4);
}

/// Enough vectors of columns to span a page, or fewer if the last block would repeat much of its work.
int64_t column_lanes(const Survey& kernel, int64_t vector) {
  constexpr int64_t kFloatsInPage = 1024;
  constexpr int64_t kMostLanes = 128;
  constexpr int64_t kMostValues = 16384;  // Each op may leave a value on the stack for each lane.
  const int64_t vectors = ceil_div(kernel.rows, vector);
  int64_t lanes =
      std::min({ceil_pow2(vectors), kFloatsInPage / vector, kMostLanes, floor_pow2(kMostValues / (kernel.ops + 1))});
  while (ceil_div(vectors, lanes) * lanes > vectors + vectors / 8) lanes /= 2;
  return lanes;
}

/// How many of a row's vectors make a tile: all of a short row, or enough to hide the latency of a merge.
int64_t usual_registers(const Survey& kernel, int64_t vectors) {
  constexpr int64_t kLongestResident = 16;
  constexpr int64_t kMostUnrolledOps = 512;
  if (!kernel.communicates()) return 1;
  if (vectors <= kLongestResident && ceil_pow2(vectors) * kernel.ops <= kMostUnrolledOps) return ceil_pow2(vectors);
  return kernel.ops < kMostUnrolledOps / 2 ? std::min<int64_t>(floor_pow2(vectors), 4) : 1;
}

/// Among how many blocks to share a row's trips: to occupy the cores, and to keep sums short.
int64_t blocks_per_row(const Survey& kernel, const DeviceLimits& limits, int64_t row_blocks, int64_t trips) {
  // Merging blocks prints the combiner again, which for a large one takes longer than one core needs for this many.
  constexpr int64_t kFewForLargeCombiner = 1 << 22;
  const bool is_brief =
      kernel.largest_combiner > cost::kLargeCombiner && kernel.rows * kernel.length < kFewForLargeCombiner;
  if (kernel.scanned_bytes > 0 || kernel.crosses() || is_brief) return 1;
  const int64_t for_cores =
      std::min({limits.multiprocessors / row_blocks, kernel.communicates() ? trips / kShortestRun : trips,
                kernel.rows * kernel.length / row_blocks / kFewestElements});
  return std::max(floor_pow2(for_cores), std::min(ceil_div(trips, kLongestRun), kLongestRun));
}

/// The same for the rows of a kernel that reduces along them.
int64_t parts_of_rows(const Survey& kernel, const DeviceLimits& limits) {
  if (!kernel.crosses()) return 1;
  const int64_t for_cores = std::min({limits.multiprocessors / kernel.kernel.extents[kBatch],
                                      kernel.rows / kShortestRun, kernel.rows * kernel.length / kFewestElements});
  const int64_t wanted = std::max(floor_pow2(for_cores), ceil_div(kernel.rows, kLongestRun));
  return ceil_div(kernel.rows, ceil_div(kernel.rows, wanted));
}

}  // namespace

std::vector<RegisterLayout> cpu_layouts(const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kShortRow = 8;
  constexpr int64_t kTransposedRows = 32;
  const int64_t simd = simd_lanes(kernel, limits);
  // Merging the lanes of a vector prints the combiner once more.
  const bool is_large = kernel.largest_combiner > cost::kLargeCombiner;
  const bool prefers_rows =
      (kernel.length < kShortRow || is_large || (kernel.depth > 1 && kernel.passes == 1)) && kernel.rows >= simd;
  const bool across_rows = kernel.columns || (prefers_rows && !kernel.crosses());
  const int64_t vector = std::min(simd, ceil_pow2(across_rows ? kernel.rows : kernel.length));
  const int64_t lanes = kernel.columns && kernel.length > kShortRow ? column_lanes(kernel, vector) : 1;
  const int64_t vectors = across_rows ? kernel.length : ceil_div(kernel.length, vector);
  const int64_t row_blocks =
      kernel.kernel.extents[kBatch] * (across_rows ? ceil_div(kernel.rows, vector * lanes) : kernel.rows);

  std::vector<RegisterLayout> all;
  if (kernel.transposed && !kernel.communicates() && !across_rows && kernel.rows >= simd && kernel.length >= simd) {
    // Squares of vectors are transposed in registers. Lanes take neighbouring squares, which share pages.
    const int64_t squares = std::min(floor_pow2(kernel.rows / simd), kTransposedRows / simd);
    const int64_t grid = blocks_per_row(kernel, limits, ceil_div(kernel.rows, simd * squares), vectors);
    all.push_back({{{simd, Level::Vector}, {squares, Level::Lane}}, {{simd, Level::Vector}, {grid, Level::Grid}}});
  }
  for (const int64_t most : std::initializer_list<int64_t>{usual_registers(kernel, vectors), 1, 2, 4, 8}) {
    const int64_t registers = std::min(most, ceil_pow2(vectors));
    const int64_t grid = blocks_per_row(kernel, limits, row_blocks, ceil_div(vectors, registers));
    std::vector<std::vector<RegisterLayout::Digit>> axes = {
        {{across_rows ? vector : 1, Level::Vector}, {lanes, Level::Lane}, {parts_of_rows(kernel, limits), Level::Grid}},
        {{across_rows ? 1 : vector, Level::Vector}, {registers, Level::Register}, {grid, Level::Grid}}};
    if (kernel.depth > 1) axes.push_back({{unrolled_depth(kernel), Level::Register}});
    all.emplace_back(axes);
  }
  return all;
}

}  // namespace onepass
