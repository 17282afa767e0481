#include <algorithm>

#include "rewrite/choose_layout.h"

namespace onepass {

// On a CPU a vector is SIMD, and a block is one task for the thread pool.
std::vector<RegisterLayout> cpu_layouts(const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kLongestRun = 1024;  // Trips: a longer run of sums would lose accuracy.
  constexpr int64_t kShortestRun = 256;
  const bool across_rows = kernel.columns || (kernel.length < 8 && kernel.rows >= 8);
  const int64_t lanes =
      std::min<int64_t>(limits.vector_bytes / 4, ceil_pow2(across_rows ? kernel.rows : kernel.length));
  const int64_t vectors = across_rows ? kernel.length : ceil_div(kernel.length, lanes);
  const int64_t row_blocks = across_rows ? ceil_div(kernel.rows, lanes) : kernel.rows;
  std::vector<RegisterLayout> all;
  for (const int64_t most : {kernel.communicates() && kernel.ops < 256 ? 4 : 1, 1, 2, 4, 8}) {
    const int64_t registers = std::min(most, floor_pow2(vectors));
    const int64_t trips = ceil_div(vectors, registers);
    const int64_t for_threads = std::min(limits.multiprocessors / row_blocks, trips / kShortestRun);
    const int64_t grid =
        kernel.scanned_bytes > 0 ? 1 : std::max(for_threads, std::min(ceil_div(trips, kLongestRun), kLongestRun));
    all.push_back({{{across_rows ? lanes : 1, Level::Vector}},
                   {{across_rows ? 1 : lanes, Level::Vector}, {registers, Level::Register}, {grid, Level::Grid}}});
  }
  return all;
}

}  // namespace onepass
