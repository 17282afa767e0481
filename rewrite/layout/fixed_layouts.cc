#include "rewrite/layout/fixed_layouts.h"

#include <algorithm>
#include <numeric>

namespace onepass {
namespace {

/// The most that each digit of the elements can be. The dtype that is loaded has no say, since fusion changes it: so a
/// GPU's vector is what one instruction moves of float32.
RegisterLayout fullest_digits(Grouping grouping, int64_t length, const DeviceLimits& limits) {
  using enum Level;
  constexpr int64_t kShortColumn = 32;  // One thread takes it whole.
  const bool is_column = grouping == Grouping::OfColumn;
  if (!limits.gpu) return {{}, {{is_column ? 1 : std::min(8, limits.vector_bytes / 4), Vector}, {4, Register}}};
  if (is_column && length <= kShortColumn) return {{}, {{kShortColumn, Register}}};
  return {{},
          {{is_column ? 1 : 4, Vector},
           {is_column ? 4 : kWarpLanes, Lane},
           {8, Register},
           {std::min(8, limits.threads_per_block / kWarpLanes), Warp},
           {std::min<int64_t>(8, floor_pow2(limits.blocks_per_cluster)), Cluster}}};
}

/// By one thread, of each row.
int64_t held_elements(const RegisterLayout& layout) {
  return layout.extent(kElements, Level::Vector) * layout.extent(kElements, Level::Register);
}

RegisterLayout fixed_elements(const Survey& kernel, const DeviceLimits& limits) {
  using enum Level;
  RegisterLayout layout = fullest_digits(kernel.grouping, kernel.length, limits);
  // Rows of an odd length cannot all be aligned. Their elements move one by one, which only neighbouring lanes can
  // coalesce. What must go in order keeps its vectors, since it crosses the lanes for each.
  constexpr int64_t kLongRow = 256;
  if (limits.gpu && kernel.length >= kLongRow && kernel.scanned_bytes == 0 && !kernel.is_ordered) {
    const int64_t held = held_elements(layout);
    const int64_t aligned = std::gcd(layout.extent(kElements, Vector), kernel.length);
    layout = layout.with(kElements, Vector, aligned).with(kElements, Register, held / aligned);
  }
  const int64_t vector = std::min(layout.extent(kElements, Vector), floor_pow2(kernel.length));
  layout = layout.with(kElements, Vector, vector);
  int64_t rest = limits.gpu ? kernel.length / vector : ceil_div(kernel.length, vector);
  for (const Level level : {Lane, Register, Warp, Cluster}) {
    const int64_t extent =
        std::min(layout.extent(kElements, level), level == Lane || level == Cluster ? ceil_pow2(rest) : rest);
    layout = layout.with(kElements, level, extent);
    rest = ceil_div(rest, extent);
  }
  const int64_t parts = kernel.scanned_bytes > 0 ? 1 : fixed_parts(kernel.grouping, kernel.length, limits);
  return parts == 1 ? layout : layout.with(kElements, Cluster, 1).with(kElements, Grid, parts);
}

}  // namespace

int64_t fixed_parts(Grouping grouping, int64_t length, const DeviceLimits& limits) {
  constexpr int64_t kMostParts = 1024;
  const int64_t most_trips = limits.gpu ? 16 : 1024;
  const RegisterLayout digits = fullest_digits(grouping, length, limits);
  if (length <= most_trips * digits.size(kElements)) return 1;
  return std::min(ceil_div(length, most_trips * digits.step(kElements, Level::Cluster)), kMostParts);
}

// The digits of the rows are free, except that columns always have vectors: a thread folds single ones another way.
std::vector<RegisterLayout> fixed_layouts(const Survey& kernel, const DeviceLimits& limits) {
  using enum Level;
  constexpr int64_t kFewestWarps = 4;
  constexpr int64_t kFullTile = 32;
  constexpr int64_t kMostRows = 4;
  constexpr int64_t kCpuLanes = 16;
  const bool is_column = kernel.grouping == Grouping::OfColumn;
  const RegisterLayout elements = fixed_elements(kernel, limits);
  const int64_t vector =
      !is_column ? 1 : std::clamp(limits.vector_bytes / std::max(kernel.widest_element, limits.gpu ? 2 : 4), 2, 16);
  const int64_t vectors = ceil_div(kernel.rows, vector);
  if (!limits.gpu)
    return {elements.with(kRows, Vector, vector)
                .with(kRows, Lane, is_column ? std::min(floor_pow2(vectors), kCpuLanes) : 1)};

  const int64_t lanes = kWarpLanes / elements.extent(kElements, Lane);
  const int64_t room =
      std::min<int64_t>(kFewestWarps, limits.threads_per_block / kWarpLanes) / elements.extent(kElements, Warp);
  const int64_t warps = vectors / lanes / limits.multiprocessors;  // For each multiprocessor.
  // Where there are more short rows than can run at once, a thread takes several, to have enough loads in flight.
  const int64_t waves = warps * kWarpLanes / limits.threads_per_multiprocessor;
  const int64_t together = is_column ? 1 : std::min({kFullTile / held_elements(elements), kMostRows, waves});
  const RegisterLayout threads = elements.with(kRows, Lane, lanes)
                                     .with(kRows, Register, floor_pow2(together))
                                     .with(kRows, Warp, floor_pow2(std::min(room, warps)));
  // Large states leave shared memory no room for wide vectors.
  return {threads.with(kRows, Vector, vector), threads.with(kRows, Vector, std::min<int64_t>(vector, 2))};
}

}  // namespace onepass
