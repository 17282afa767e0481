// Layouts for kernels that follow keys. A row with a table has a block to itself, and a row whose length is data has a
// single thread, which takes its elements in order.

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/keys.h"
#include "rewrite/kernel/selections.h"
#include "rewrite/layout/choose_layout.h"
#include "rewrite/layout/selection_layouts.h"

namespace onepass {
namespace {

/// The block holds the whole row, whose length is a power of two.
RegisterLayout for_tally(const Survey& kernel, const DeviceLimits& limits) {
  using enum Level;
  const int64_t chunks = kernel.length / kWarpLanes;
  const int64_t warps = floor_pow2(std::min<int64_t>({chunks / 2, 4, limits.threads_per_block / kWarpLanes}));
  return {{}, {{kWarpLanes, Lane}, {chunks / warps, Register}, {warps, Warp}}};
}

RegisterLayout for_table(const Survey& kernel, const UOp& keyed, const DeviceLimits& limits) {
  using enum Level;
  constexpr int64_t kLoadsInFlight = 4;
  constexpr int64_t kEntriesPerWarp = 512;
  const int64_t vector = limits.vector_bytes / std::max(kernel.widest_element, size_of(keyed.dtype()));
  const int64_t chunks = ceil_div(kernel.length, vector * kWarpLanes);
  const int64_t entries = extent_of(key_of(keyed));
  const int64_t warps = std::min<int64_t>(floor_pow2(std::max(chunks / kLoadsInFlight, entries / kEntriesPerWarp)),
                                          std::min(8, limits.threads_per_block / kWarpLanes));
  const int64_t registers = std::min(ceil_pow2(ceil_div(chunks, warps)), kLoadsInFlight);
  return {{}, {{vector, Vector}, {kWarpLanes, Lane}, {registers, Register}, {warps, Warp}}};
}

/// Neighbouring rows share a vector where they are neighbours in memory, and so have the same length.
RegisterLayout for_ragged_rows(const Survey& kernel, const UOp& ragged, const DeviceLimits& limits) {
  using enum Level;
  const auto is_alike = [&](int64_t rows) {
    return is_same_for_lanes(ragged.src(1), {kRows, static_cast<int>(rows)}, kernel.graph);
  };
  int vector = limits.vector_bytes / std::max(element_bytes(kernel.main), limits.gpu ? 2 : 4);
  const auto fits = [&] {
    const Vectors vectors{kRows, vector};
    return is_alike(vector) && (!limits.gpu || kernel.aligned_lanes(kernel.main, vectors) == vector);
  };
  while (vector > 1 && !fits()) vector /= 2;
  if (!limits.gpu) {
    int64_t registers = kernel.largest_combiner > cost::kLargeCombiner ? 1 : 4;
    while (registers > 1 && !is_alike(vector * registers)) registers /= 2;
    return {{{vector, Vector}, {registers, Register}}, {}};
  }
  // A thread with hardly anything to load takes more rows, to have more bytes under way.
  const int64_t usual = ragged.arg<arg::Ragged>().usual_length;
  const int64_t most = floor_pow2(cost::kMostUnrolled / 4 / (vector * (kernel.ops + 1)));
  const int64_t steps =
      std::min({std::max<int64_t>(usual / 2, std::min<int64_t>(usual, 2)), int64_t{8}, kernel.length, most});
  const int64_t warps = std::min(4, limits.threads_per_block / kWarpLanes);
  const bool has_plenty =
      kernel.rows >= int64_t{vector} * limits.multiprocessors * limits.threads_per_multiprocessor * 4;
  const int64_t registers = usual <= 2 && has_plenty && steps < most ? 2 : 1;
  return {{{vector, Vector}, {kWarpLanes, Lane}, {registers, Register}, {warps, Warp}}, {{steps, Register}}};
}

}  // namespace

std::vector<RegisterLayout> keyed_layouts(const Survey& kernel, const DeviceLimits& limits) {
  if (selects(kernel.graph)) return selection_layouts(kernel, limits);
  const UOp keyed = find_keyed(kernel.graph);
  if (!keyed) return {for_ragged_rows(kernel, find_ragged(kernel.graph), limits)};
  // A core works out the keys of a vector together, and then visits their entries one by one.
  if (!limits.gpu) return {RegisterLayout{{}, {{limits.vector_bytes / 8, Level::Vector}}}};
  return {keyed.is(Op::Tally) ? for_tally(kernel, limits) : for_table(kernel, keyed, limits)};
}

}  // namespace onepass
