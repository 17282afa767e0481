#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "uop/limits.h"

/// What the ways to reduce by key cost. A choice changes speed and the order of a sum, never correctness.
namespace onepass::cost {

// Comparing every key with every result.

/// So few keys take no reduction, but one elementwise step each.
constexpr int64_t kUnrolledKeys = 8;
/// With no more results than this, it is cheaper than a table, and than a sort.
constexpr int64_t kResultsOfTable = 4;
constexpr int64_t kResultsOfSort = 32;
/// The comparisons that a device makes in the time of a launch, and the launches of a sort with its reduction.
inline double launch_in_pairs(const DeviceLimits& limits) {
  return limits.multiprocessors * (limits.gpu ? 0x1p16 : 0x1p8);
}
constexpr int kLaunchesOfSort = 10;

// Tables.

/// From this many elements with one key on, they fill a vector.
constexpr int64_t kFewestSharingKey = 8;
/// Results that do not fit one table are cut into parts, each of which reads all keys.
constexpr int64_t kMostTableParts = 16;
constexpr int64_t kTablesPerProcessor = 8;
/// A tile of keys must pay for clearing a table of its own, and for merging it with the others.
constexpr int64_t kElementsPerEntry = 8;
constexpr int64_t kShortestTableTile = 4096;
constexpr int64_t kLongestFloatSum = 1024;

// Segments.

/// From this many on, their offsets are better counted than searched for.
constexpr int64_t kMostSearches = 1 << 20;

/// The longest segment that one thread reduces, among so many elements. The device should not be left waiting for that
/// thread, and the pieces of longer segments should be few beside the elements.
inline int64_t longest_run(int64_t elements) {
  return std::clamp<int64_t>(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(elements >> 19))), 32, 256);
}

}  // namespace onepass::cost
