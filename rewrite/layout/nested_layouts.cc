// Where each thread reads the operands of its nested reductions itself, it holds a block of pairs, so that an operand
// serves several of them. Such a kernel is bound by instructions rather than by memory.

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/layout/choose_layout.h"

namespace onepass {
namespace {

RegisterLayout with_block(int64_t most_rows, int64_t most_elements, const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kFewestTrips = 4;  // With fewer, the ladder would be most of the work.
  constexpr int64_t kBlocksPerProcessor = 4;
  using enum Level;
  const int64_t most_warps = std::min(8, limits.threads_per_block / kWarpLanes);
  const int64_t steps = unrolled_depth(kernel);
  const int64_t pairs = floor_pow2(cost::kMostUnrolled / (steps * (kernel.ops + 1)));
  const int64_t rows = std::min({most_rows, floor_pow2(kernel.rows), pairs});
  const int64_t elements = std::min({most_elements, kernel.length, std::max<int64_t>(pairs / rows, 1)});

  // Lanes on different rows all read one element of the other side. But what is loaded or stored for each pair needs
  // neighbouring lanes on neighbouring elements.
  const bool streams = kernel.loaded_bytes > 0 || kernel.widest_element > 1;
  const int64_t row_lanes = streams ? std::max<int64_t>(kWarpLanes / ceil_pow2(ceil_div(kernel.length, elements)), 1)
                                    : std::min<int64_t>(ceil_pow2(ceil_div(kernel.rows, rows)), kWarpLanes);
  const int64_t lanes = kWarpLanes / row_lanes;
  const int64_t row_groups = kernel.kernel.extents[kBatch] * ceil_div(kernel.rows, rows * row_lanes);
  const int64_t sharers =
      std::min(floor_pow2(kernel.length / (lanes * elements * kFewestTrips)),
               ceil_pow2(ceil_div(kBlocksPerProcessor * limits.multiprocessors * most_warps, row_groups)));
  const int64_t warps = std::min(sharers, most_warps);
  const int64_t row_warps = std::min(floor_pow2(most_warps / 2 / warps), floor_pow2(kernel.rows / (rows * row_lanes)));
  const int64_t blocks = std::clamp<int64_t>(limits.multiprocessors / row_groups, 1, sharers / warps);
  const bool by_cluster = blocks <= limits.blocks_per_cluster;
  return {{{row_lanes, Lane}, {rows, Register}, {row_warps, Warp}},
          {{lanes, Lane},
           {elements, Register},
           {warps, Warp},
           {by_cluster ? floor_pow2(blocks) : blocks, by_cluster ? Cluster : Grid}},
          {{steps, Register}}};
}

}  // namespace

int64_t unrolled_depth(const Survey& kernel) {
  constexpr int64_t kWhole = 8;
  return kernel.depth <= kWhole ? kernel.depth : kWhole / 2;
}

std::vector<RegisterLayout> nested_layouts(const Survey& kernel, const DeviceLimits& limits) {
  std::vector<RegisterLayout> all;
  for (const auto& [rows, elements] : {std::pair(4, 8), {2, 16}, {8, 4}, {4, 4}, {2, 8}, {1, 4}})
    all.push_back(with_block(rows, elements, kernel, limits));
  return all;
}

}  // namespace onepass
