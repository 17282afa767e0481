// A block walks down many rows, holds each in registers, and carries a state for each of its columns. There are about
// as many blocks as can run at once, since each leaves a row of states in memory.

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/layout/choose_layout.h"
#include "rewrite/layout/prefetch.h"

namespace onepass {
namespace {

/// Empty if a cluster has no room for the row, with at most `most_chunks` of it in a thread.
std::optional<RegisterLayout> with_tile(int64_t most_chunks, int64_t loaded_bytes, const Survey& kernel,
                                        const DeviceLimits& limits) {
  constexpr int64_t kMostStateBytes = 256;  // Of one thread.
  constexpr int64_t kResidentWarps = 16;
  constexpr int64_t kUsualWarps = 8;
  constexpr int64_t kLoadedPerStored = 8;    // For the states of a part, which would otherwise be much of the traffic.
  constexpr int64_t kCheapStates = 1 << 20;  // In bytes. They cost less than idle multiprocessors would.
  constexpr int64_t kFewSteps = 2;           // They take one block less time than a second kernel would.
  using enum Level;
  int vector = limits.vector_bytes / kernel.widest_element;
  while (kernel.length % vector != 0 || kernel.aligned_lanes(kernel.main, {kElements, vector}) < vector) vector /= 2;
  const int64_t widening = limits.vector_bytes / kernel.widest_element / vector;
  const int64_t room = std::min(most_chunks * widening, kMostStateBytes / (int64_t{vector} * kernel.crossing_bytes));
  if (room == 0) return std::nullopt;

  const int64_t block_warps = std::min<int64_t>(kResidentWarps, limits.threads_per_block / kWarpLanes);
  const int64_t chunks = kernel.length / vector;
  const int64_t together = std::min(chunks, cost::kCacheLine / (int64_t{vector} * kernel.widest_element));
  const int64_t lanes = std::min<int64_t>(ceil_pow2(std::max(ceil_div(chunks, room), together)), kWarpLanes);
  const int64_t cluster = ceil_pow2(ceil_div(chunks, lanes * room * block_warps));
  const int64_t warps = ceil_div(chunks, lanes * room * cluster);
  const int64_t registers = ceil_div(chunks, lanes * warps * cluster);
  if (cluster > std::max(limits.blocks_per_cluster / 2, 1)) return std::nullopt;

  const int64_t row_lanes = kWarpLanes / lanes;
  const int64_t batches = kernel.kernel.extents[kBatch];
  // Warps on different rows meet once, in the end, through shared memory.
  const int64_t states_that_fit =
      limits.shared_bytes_per_block * 2 / 3 / (registers * vector * lanes * warps * kernel.crossing_bytes);
  const int64_t row_warps =
      floor_pow2(std::min({std::min(kUsualWarps, block_warps) / warps, states_that_fit - 1, kernel.rows / row_lanes}));
  const int64_t bytes_per_row = registers * vector * std::max(kernel.loaded_bytes, kernel.widest_element);
  const int64_t rows =
      floor_pow2(std::min({loaded_bytes / bytes_per_row, cost::kMostUnrolled / (registers * vector * (kernel.ops + 1)),
                           batches * kernel.rows / (row_lanes * row_warps * limits.multiprocessors)}));
  const int64_t steps = ceil_div(kernel.rows, row_lanes * rows * row_warps);
  const int64_t places = limits.multiprocessors * std::max<int64_t>(kResidentWarps / (warps * row_warps), 1) / cluster;
  const int64_t loaded = kernel.rows * kernel.length * kernel.loaded_bytes;
  const int64_t worthwhile =
      std::max(loaded / kLoadedPerStored, kCheapStates / batches) / (kernel.length * kernel.crossing_bytes);
  const int64_t wanted = steps <= kFewSteps ? 1 : std::max<int64_t>(std::min({places / batches, steps, worthwhile}), 1);
  return RegisterLayout{
      {{row_lanes, Lane}, {rows, Register}, {row_warps, Warp}, {ceil_div(steps, ceil_div(steps, wanted)), Grid}},
      {{vector, Vector}, {lanes, Lane}, {registers, Register}, {warps, Warp}, {cluster, Cluster}}};
}

}  // namespace

std::vector<RegisterLayout> crossing_layouts(const Survey& kernel, const DeviceLimits& limits) {
  // Rows that are fetched ahead need no registers while they are on their way.
  const bool is_fetched = !fetchable_loads(kernel, {kElements, limits.vector_bytes / kernel.widest_element}).empty();
  const auto is_of_element = [&](const UOp& u) { return kernel.graph.per_element(u) && kernel.graph.varies(u, kRows); };
  const bool only_reads = std::ranges::none_of(kernel.kernel.stores, is_of_element);
  const int64_t tile = cost::kThreadTile / (!is_fetched ? 1 : only_reads ? 2 : 4);
  std::vector<RegisterLayout> all;
  for (const int64_t chunks : {2, 3, 4, 1}) {
    for (const int64_t loaded_bytes : {tile, cost::kThreadTile / 2}) {
      if (const std::optional<RegisterLayout> layout = with_tile(chunks, loaded_bytes, kernel, limits))
        all.push_back(*layout);
    }
  }
  const auto is_well_filled = [&](const RegisterLayout& layout) {
    return 7 * layout.size(kElements) <= 8 * kernel.length;
  };
  std::stable_partition(all.begin(), all.end(), is_well_filled);
  return all;
}

}  // namespace onepass
