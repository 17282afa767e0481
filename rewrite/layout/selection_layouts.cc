#include "rewrite/layout/selection_layouts.h"

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/keys.h"
#include "rewrite/kernel/selections.h"
#include "rewrite/layout/fit_layout.h"
#include "rewrite/tensor/selection.h"

namespace onepass {
namespace {

constexpr int64_t kUsualKeys = 16;  ///< That a GPU's thread holds,
constexpr int64_t kMostKeys = 32;   ///< and at most.
constexpr int64_t kLargestGroup = 64;
constexpr int64_t kSelectingWarps = 16;  ///< The most that share a row in a block.
constexpr int64_t kFewestSearchingWarps = 4;
constexpr int64_t kTileVectors = 4;

/// A CPU's vectors are all as long as one of 64-bit keys.
int64_t key_lanes(const DeviceLimits& limits) { return limits.vector_bytes / 8; }

int64_t most_threads(const DeviceLimits& limits) {
  return std::min<int64_t>(floor_pow2(limits.threads_per_block), kSelectingWarps * kWarpLanes);
}

/// For keys: three quarters of a GPU's shared memory, or a part of a CPU's stack.
int64_t room_for_keys(const DeviceLimits& limits) {
  return limits.gpu ? limits.shared_bytes_per_block * 3 / 4 : 256 << 10;
}

/// The widest vector that the main access moves with one instruction, if it may be peeled.
int64_t lanes_along(const Survey& kernel, const DeviceLimits& limits, bool may_peel) {
  int lanes = kernel.columns ? 1 : limits.vector_bytes / kernel.widest_element;
  const auto moves_whole = [&] {
    return kernel.aligned_lanes(kernel.main, kernel.vectors(kElements, lanes, may_peel)) == lanes;
  };
  while (lanes > 1 && !(moves_whole() && (may_peel || kernel.length % lanes == 0))) lanes /= 2;
  return lanes;
}

/// A short row whole, and a long one a few vectors at a time.
RegisterLayout with_tile(const RegisterLayout& threads, const Survey& kernel, int64_t vector, int64_t most) {
  const int64_t vectors = ceil_div(kernel.length, vector * threads.size(kElements));
  const int64_t registers = std::min({vectors, most, cost::kMostUnrolled / (vector * (kernel.ops + 1))});
  return threads.with(kElements, Level::Vector, vector)
      .with(kElements, Level::Register, std::max<int64_t>(registers, 1));
}

RegisterLayout sorting_layout(const Survey& kernel, const SortPlan& plan, int64_t threads, const DeviceLimits& limits) {
  constexpr int64_t kBlockThreads = 128;
  const int64_t lanes = std::min<int64_t>(threads, kWarpLanes);
  const int64_t rows = std::min(kernel.rows / limits.multiprocessors, room_for_keys(limits) / plan.bytes);
  const int64_t block = std::min({floor_pow2(rows) * threads, kBlockThreads, most_threads(limits)});
  const RegisterLayout layout = {
      {{kWarpLanes / lanes, Level::Lane}, {floor_pow2(block * lanes / threads / kWarpLanes), Level::Warp}},
      {{lanes, Level::Lane}, {threads / lanes, Level::Warp}}};
  const int64_t vector = std::min(lanes_along(kernel, limits, false), floor_pow2(kernel.length / threads));
  return with_tile(layout, kernel, vector, kTileVectors);
}

// Compares within a thread are the cheapest, so each holds many keys, unless that leaves the machine idle.
std::vector<RegisterLayout> sorting_layouts(const Survey& kernel, const SortPlan& plan, const DeviceLimits& limits) {
  constexpr int64_t kFewestKeys = 4;
  constexpr int64_t kBusyThreads = 256;  // On a multiprocessor.
  constexpr int64_t kLongSort = 1024;
  const int64_t keys = std::max(plan.maxima, plan.candidates);
  const bool holds_most = plan.kept >= kLongSort && plan.bytes <= 8 * keys;
  int64_t threads = std::clamp(keys / (holds_most ? kMostKeys : std::clamp(plan.kept, kUsualKeys / 2, kUsualKeys)),
                               int64_t{1}, most_threads(limits));
  while (kernel.rows * threads < limits.multiprocessors * kBusyThreads && keys / threads > kFewestKeys &&
         threads < std::min(kBusyThreads, most_threads(limits))) {
    threads *= 2;
  }
  return {sorting_layout(kernel, plan, threads, limits)};
}

// Every round of a search reads the row again, so it is spread over a cluster until several blocks' shares fit in a
// multiprocessor's shared memory. Every thread repeats the end of a round, so there are not many.
std::vector<RegisterLayout> threshold_layouts(const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kBlockBytes = 32 << 10;
  constexpr int64_t kThreadBytes = 256;
  constexpr int64_t kBlockThreads = 128;     // At least, and twice that if a block has a multiprocessor to itself.
  constexpr int64_t kFewestElements = 4096;  // In a block of a cluster.
  constexpr int64_t kShortestPeeled = 256;
  const int64_t vector = lanes_along(kernel, limits, kernel.length >= kShortestPeeled);
  const int64_t bytes = kernel.length * std::max(kernel.loaded_bytes, 1);
  const int64_t wanted = std::max(ceil_pow2(ceil_div(bytes, kBlockBytes)), limits.multiprocessors / kernel.rows);
  const int64_t blocks =
      floor_pow2(std::min({wanted, kernel.length / kFewestElements, int64_t{limits.blocks_per_cluster}}));
  const int64_t usual = kernel.rows * blocks > limits.multiprocessors ? kBlockThreads : 2 * kBlockThreads;
  const int64_t threads = std::min({std::max(usual, ceil_pow2(bytes / blocks / kThreadBytes)), most_threads(limits),
                                    ceil_pow2(ceil_div(kernel.length, blocks * vector * kTileVectors))});
  const RegisterLayout layout = {
      {}, {{kWarpLanes, Level::Lane}, {ceil_div(threads, kWarpLanes), Level::Warp}, {blocks, Level::Cluster}}};
  return {with_tile(layout, kernel, vector, kTileVectors)};
}

// A row is read once, so nothing is gained by keeping it in a cluster.
RegisterLayout search_layout(const Survey& kernel, const DeviceLimits& limits) {
  const int64_t to_fill = limits.multiprocessors * int64_t{limits.threads_per_multiprocessor} / 2 / kWarpLanes;
  const int64_t warps = std::clamp(floor_pow2(std::min(to_fill / kernel.rows, kernel.length / kSearchedTile)),
                                   kFewestSearchingWarps, most_threads(limits) / kWarpLanes);
  const RegisterLayout layout = {{}, {{kWarpLanes, Level::Lane}, {warps, Level::Warp}}};
  return with_tile(layout, kernel, lanes_along(kernel, limits, false), kTileVectors);
}

// A block takes the usual list in one trip. Its rounds follow each other, so each thread's share of them is short.
RegisterLayout list_layout(const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kThreadElements = 16;
  const int64_t vector = lanes_along(kernel, limits, false);
  const int64_t threads = std::min(usual_length(kernel.graph, kernel.length) / kThreadElements, most_threads(limits));
  const RegisterLayout layout = {{}, {{kWarpLanes, Level::Lane}, {ceil_div(threads, kWarpLanes), Level::Warp}}};
  return with_tile(layout, kernel, vector, std::min(kThreadElements / vector, kTileVectors));
}

}  // namespace

// Beside its position, the key of a float has a bit for the sign of a zero.
int key_bytes(DType dtype, int64_t positions) {
  const int bits = 8 * size_of(dtype) + std::countr_zero(static_cast<uint64_t>(ceil_pow2(positions))) + 1;
  return bits <= 32 ? 4 : size_of(dtype) <= 4 ? 8 : 12;
}

std::optional<SortPlan> plan_sort(int64_t length, int64_t count, DType dtype, const DeviceLimits& limits) {
  std::optional<SortPlan> best;
  int64_t least_work = 0;
  const auto consider = [&](int64_t group) {
    SortPlan plan{.kept = ceil_pow2(count), .group = group};
    plan.maxima = group == 1 ? 0 : ceil_pow2(ceil_div(length, group));
    plan.candidates = ceil_pow2(group == 1 ? length : count * group);
    plan.bytes = plan.maxima * key_bytes(dtype, plan.maxima) + plan.candidates * key_bytes(dtype, length);
    const int64_t keys = std::max(plan.maxima, plan.candidates);
    if (plan.bytes > room_for_keys(limits) || (limits.gpu && keys > kMostKeys * most_threads(limits))) return;
    // Groups have to save a third, to pay for reading the row twice.
    const int64_t work = plan.bytes * (group == 1 ? 2 : 3);
    if (!best || work < least_work) std::tie(best, least_work) = std::pair(plan, work);
  };
  consider(1);
  for (int64_t group = limits.gpu ? 4 : key_lanes(limits); group <= kLargestGroup && group * count < length; group *= 2)
    consider(group);
  return best;
}

// The tiles' totals are scanned as one tile, and take at most a quarter of the shared memory.
bool search_pays(int64_t rows, int64_t length, const DeviceLimits& limits) {
  const int64_t tiles = ceil_div(length, kSearchedTile);
  const bool fits = most_threads(limits) >= kFewestSearchingWarps * kWarpLanes && tiles <= kSearchedTile &&
                    4 * ceil_pow2(tiles) * 2 * size_of(DType::Float32) <= limits.shared_bytes_per_block;
  return limits.gpu && fits && tiles >= 2 * kFewestSearchingWarps && 2 * rows >= limits.multiprocessors;
}

SortPlan plan_of(const UOp& sort, int64_t count, const DeviceLimits& limits) {
  return plan_sort(candidates_of(sort), count, sort.src(0).dtype(), limits).value();
}

std::vector<RegisterLayout> selection_layouts(const Survey& kernel, const DeviceLimits& limits) {
  const UOp sort = sort_in(kernel.graph);
  if (!limits.gpu) return {with_tile({{}, {}}, kernel, key_lanes(limits), sort ? 1 : kTileVectors)};
  if (sort) return sorting_layouts(kernel, plan_of(sort, kernel.length, limits), limits);
  if (std::ranges::any_of(kernel.graph.nodes(), ir::searches_softmax)) return {search_layout(kernel, limits)};
  return lengths_of_row(kernel.graph).empty() ? threshold_layouts(kernel, limits)
                                              : std::vector{list_layout(kernel, limits)};
}

RegisterLayout candidates_layout(const RegisterLayout& results, const Survey& beneath, const SortPlan& plan,
                                 const DeviceLimits& limits) {
  RegisterLayout threads = results;
  for (const Level level : {Level::Vector, Level::Register, Level::Loop}) threads = threads.with(kElements, level, 1);
  // Groups move with the alignment of their row, and then take one more place.
  const bool may_peel = plan.maxima * plan.group >= beneath.length + limits.vector_bytes;
  int64_t vector = limits.gpu ? lanes_along(beneath, limits, may_peel) : key_lanes(limits);
  if (plan.group > 1) vector = std::min(vector, plan.group);
  return cover(with_tile(threads, beneath, vector, (limits.gpu ? 2 : 1) * kTileVectors), beneath, limits);
}

}  // namespace onepass
