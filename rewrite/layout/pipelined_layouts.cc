#include "rewrite/layout/pipelined_layouts.h"

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/keys.h"
#include "rewrite/layout/staged.h"
#include "uop/tensor_map.h"

namespace onepass {
namespace pipelined {
namespace {

/// With the producer's, a third would leave a thread too few registers for the widest tiles.
constexpr int64_t kMostWarpgroups = 2;
constexpr int64_t kMostWarpgroupsOfChain = 3;
constexpr int kLargestCluster = 4;
/// Multiprocessors come in pairs. Larger clusters leave some of them idle, and how many differs from card to card.
constexpr int kLargestPersistentCluster = 2;

/// A fixed grouping keeps to one instruction, however many rows there are. The producer cannot follow a loop that data
/// cuts short.
bool is_possible(const Survey& kernel, const DeviceLimits& limits) {
  const auto is_box = [](const Staging::Factor& factor) { return !factor.box.empty(); };
  return limits.gpu && limits.warpgroups && kernel.staging && kernel.staging->tensor_core != nullptr &&
         std::ranges::all_of(kernel.staging->factors, is_box) && !kernel.has_fixed_grouping() &&
         !find_ragged(kernel.graph);
}

int64_t line_of(const Survey& kernel) { return kLineBytes / size_of(kernel.staging->factor_type); }

/// Short rows are left to a ring, of which more blocks fit on a multiprocessor to hide their starts.
bool is_long_enough(const Survey& chain) { return chain.length >= (has_small_heads(chain) ? 128 : 256); }

/// What TMA takes to copy a block's share of one stage. A line that does not begin with a sector is slow to issue, and
/// only those gain by being shared.
double cycles_to_fill(const RegisterLayout& layout, const Survey& kernel) {
  constexpr double kForLine = 2.2;
  constexpr double kForStraddlingLine = 4.6;
  constexpr double kLeastInCluster = 480;  // Its blocks must hear from each other for every stage.
  const auto cluster = static_cast<double>(layout.extent(kRows, Level::Cluster));
  double cycles = 0;
  for (const Staging::Factor& factor : kernel.staging->factors) {
    const int64_t lines = tile_elements(layout, factor) / line_of(kernel);
    const bool straddles = factor.box[1].stride * size_of(kernel.staging->factor_type) % cost::kSector != 0;
    cycles += static_cast<double>(lines) *
              (straddles ? kForStraddlingLine / (factor.side == kElements ? cluster : 1) : kForLine);
  }
  return cluster > 1 ? std::max(cycles, kLeastInCluster) : cycles;
}

/// Of a multiprocessor, for all its tiles.
double cycles(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  constexpr double kTermsPerCycle = 2048;
  constexpr double kResultsPerCycle = 12;
  constexpr double kBetweenTiles = 500;
  constexpr double kToStartCluster = 2000;
  const auto extent = [&](int axis) { return static_cast<double>(tile_extent(layout, axis)); };
  const auto count = [&](int axis) { return ceil_div(kernel.kernel.extents[axis], layout.step(axis, Level::Grid)); };
  const int64_t parts = parts_of_depth(kernel);
  const double results = extent(kRows) * extent(kElements) * kernel.staging->states;
  const double trip = std::max(results * extent(kDepth) / kTermsPerCycle, cycles_to_fill(layout, kernel));
  const double tile =
      static_cast<double>(ceil_div(count(kDepth), parts)) * trip + results / kResultsPerCycle + kBetweenTiles;

  const int64_t cluster = layout.extent(kRows, Level::Cluster);
  const bool persists = is_persistent(layout, kernel, limits);
  const int64_t usable = persists ? limits.multiprocessors : limits.multiprocessors * 15 / 16;
  const int64_t clusters = kernel.kernel.extents[kBatch] * count(kRows) * count(kElements) * parts;
  const auto waves = static_cast<double>(ceil_div(clusters, std::max<int64_t>(usable / cluster, 1)));
  return waves * tile + (cluster == 1 ? 0 : persists ? 1 : 2 * waves) * kToStartCluster;
}

}  // namespace
}  // namespace pipelined

const TensorCore* warpgroup_core(const RegisterLayout& layout, int columns, const Survey& kernel) {
  return find_warpgroup_core(kernel.staging->factor_type, kernel.staging->state_type,
                             multiplied_extent(layout, columns, kernel));
}

bool is_pipelined(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  using enum Level;
  if (!pipelined::is_possible(kernel, limits)) return false;
  for (int axis = kElements; axis < layout.rank(); ++axis) {
    if (layout.extent(axis, Warp) > 1 || tile_extent(layout, axis) % pipelined::line_of(kernel) != 0) return false;
  }
  const TensorCore* core = warpgroup_core(layout, kElements, kernel);
  const int64_t warps = layout.extent(kRows, Warp);
  if (core == nullptr || layout.step(kRows, Warp) != core->sums.step(0, Warp) || warps % kWarpgroupWarps != 0 ||
      warps > (kernel.is_chain() ? pipelined::kMostWarpgroupsOfChain : pipelined::kMostWarpgroups) * kWarpgroupWarps ||
      tile_threads(layout) + kWarpgroupThreads > limits.threads_per_block)
    return false;
  const int64_t cluster = layout.extent(kRows, Cluster);
  if (kernel.is_chain()) return cluster == 1 && pipelined::is_long_enough(kernel);
  return pipelined::kLargestCluster % cluster == 0 &&
         cluster <= std::min(limits.blocks_per_cluster, limits.multiprocessors);
}

int64_t copied_extent(const Staging::Factor& factor, int axis, const RegisterLayout& layout, const Survey& kernel) {
  const int64_t line = pipelined::line_of(kernel);
  const int64_t whole = tile_extent(layout, axis);
  if (!kernel.is_chain() || axis < kDepth) return whole;
  return std::min(whole, ceil_div(factor.extent(axis, kernel.kernel), line) * line);
}

int sweeps_of_depth(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  const Staging& staging = *kernel.staging;
  const bool takes_turns = staging.states == 2 && is_half(staging.result_type) && converts(kernel, limits) &&
                           2 * tile_extent(layout, kElements) > kLongestTile && is_pipelined(layout, kernel, limits);
  return takes_turns ? 2 : 1;
}

// The blocks of a chain differ in length, so they are left to the hardware to share out.
bool is_persistent(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  return is_pipelined(layout, kernel, limits) && !kernel.is_chain() &&
         layout.extent(kRows, Level::Cluster) <= pipelined::kLargestPersistentCluster;
}

std::vector<RegisterLayout> pipelined_layouts(const Survey& kernel, const DeviceLimits& limits) {
  using enum Level;
  if (!pipelined::is_possible(kernel, limits)) return {};
  const RegisterLayout unit = unit_layout(kernel, limits);
  const int64_t line = pipelined::line_of(kernel);
  std::vector<RegisterLayout> all;
  for (int64_t columns = line; columns <= kLongestTile && columns - line < kernel.length; columns += line) {
    for (const auto& [warpgroups, cluster] : {std::pair(1, 1), std::pair(2, 1), std::pair(2, 2), std::pair(2, 4)}) {
      const RegisterLayout layout = unit.with(kRows, Warp, int64_t{warpgroups} * kWarpgroupWarps)
                                        .with(kRows, Cluster, cluster)
                                        .with(kElements, Register, columns / unit.step(kElements, Register))
                                        .with(kDepth, Register, line / unit.size(kDepth));
      const bool is_needed = warpgroups == 1 || layout.size(kRows) < 2 * kernel.rows;
      if (is_needed && is_pipelined(layout, kernel, limits) && staged_refusal(layout, kernel, limits, 0).empty())
        all.push_back(layout);
    }
  }
  std::ranges::stable_sort(all, {}, [&](const RegisterLayout& one) { return pipelined::cycles(one, kernel, limits); });
  // The rest are not worth timing.
  constexpr size_t kMostLayouts = 6;
  if (all.size() > kMostLayouts) all.erase(all.begin() + kMostLayouts, all.end());
  return all;
}

// A pipeline takes half a microsecond longer than a ring to start, and its smallest tile should be over half full.
bool gains_from_pipeline(const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kShortestSide = 33;
  constexpr int64_t kFewestTerms = 1 << 17;  // For each multiprocessor.
  const int64_t results = kernel.kernel.extents[kBatch] * kernel.rows * kernel.length;
  return std::min({kernel.rows, kernel.length, kernel.depth}) >= kShortestSide &&
         results >= kFewestTerms * limits.multiprocessors / kernel.depth;
}

}  // namespace onepass
