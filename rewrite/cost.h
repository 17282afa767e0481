#pragma once

#include <algorithm>
#include <cmath>

#include "uop/limits.h"
#include "uop/uop.h"

/// What work costs, for the fuser and the choosers of layouts alike. A choice changes speed, never correctness.
namespace onepass::cost {

// In instructions for one element.

/// Storing a value and loading it again. What takes no longer than this to compute is computed wherever it is needed.
constexpr int kTripToMemory = 32;
/// That is for two bytes or fewer.
inline int trip_to_memory(DType dtype) { return size_of(dtype) > 2 ? 2 * kTripToMemory : kTripToMemory; }

inline int instructions(const UOp& u) {
  constexpr int kThreefry = 128;
  constexpr int kMathFunction = 8;
  return u.is(Op::Threefry) ? kThreefry : is_transcendental(u.op()) && !u.is_fast() ? kMathFunction : 1;
}

/// A kernel with more of them for each byte that it loads may be bound by instructions rather than by memory.
constexpr int kOpsPerByte = 15;

/// Loading a value from a table that stays in the cache. A kernel that fills the table pays from this many uses on.
constexpr int kTableLookup = 8;
constexpr int64_t points_for_table(bool gpu) { return gpu ? 1 << 25 : 1 << 17; }

/// A launch of its own pays for a value that would otherwise be computed again in this many rows,
constexpr int64_t kManyRows = 256;
/// or for this many rows or columns of a tiled kernel, whose blocks each compute it.
constexpr int64_t kManyTiledRows = 512;

/// From this many elements on, a further kernel can pay for its launch on a GPU, and for its call on a CPU.
constexpr int64_t elements_for_kernel(const DeviceLimits& limits) {
  return limits.gpu ? int64_t{16} * limits.multiprocessors * limits.threads_per_multiprocessor : 1 << 16;
}

/// Totals of the columns of shorter batches are too much to store for each block.
constexpr int64_t kFewestRowsInBatch = 16;

// Nested reductions.

/// The cores of a CPU that tiles should keep busy.
constexpr int64_t kCores = 16;
/// From this depth on, their operands are worth staging in shared memory.
constexpr int64_t kStagedDepth = 16;
/// Past this one, a thread reads them by itself only to save storing many pairs.
constexpr int64_t kDeepestUnstaged = 32;
constexpr int64_t kManyPairs = 1 << 16;
/// Each group of results that is reduced takes tiles of its own, and stages the other factor again. For a short and
/// deep group, that costs more than sharing wide tiles and storing the results.
constexpr bool is_group_too_short(int64_t length, int64_t depth) { return length < 64 && depth > 8 * length; }
/// A batch of products with this many terms in all, and so few rows or columns in each, has too few tiles to fill a
/// GPU.
constexpr int64_t kSmallProduct = 4 << 20;
constexpr int64_t kFewPairs = 4;
/// Each product in a kernel halves the tile that a thread has room for.
constexpr int kMostTiledProducts = 2;

/// Of a factor or a result, by a warp of a chain.
constexpr int64_t kLongestHeldRow = 256;

/// How many products of this width may end one chain. On a GPU, a warp holds the sums of all.
constexpr size_t most_chained_products(int64_t width, bool gpu) { return gpu && 2 * width > kLongestHeldRow ? 1 : 2; }
/// Whether a product of this depth and one of this width may gain by sharing a kernel, with so many results between
/// them in each row. A warp holds whole rows of both, and fewer results than that depth are cheap to store.
/// A CPU takes each row by itself, which pays only for a few vectors or more.
constexpr bool may_chain(int64_t depth, int64_t length, int64_t width, bool gpu) {
  constexpr int64_t kShortestOnCpu = 64;
  return std::min(depth, width) >= kStagedDepth && std::max(depth, width) <= kLongestHeldRow && length >= depth &&
         (gpu || length >= kShortestOnCpu);
}
/// Whether the results of a product are so many beside its factors that storing them costs more than computing them
/// for each of a few readers.
constexpr bool may_recompute(int64_t rows, int64_t columns, int64_t depth) {
  return depth <= kLongestHeldRow && std::min(rows, columns) >= 2 * depth;
}
/// A warp's registers then leave it only small tiles, unless a pipeline multiplies its factors where they lie.
constexpr bool is_wide_chain(int64_t depth, int64_t width) { return depth + width > kLongestHeldRow; }
/// So many results of a product do not stay in the cache.
constexpr int64_t kUncachedPairs = 16 << 20;

/// A part of a matrix that is enough to keep a device's products busy for many waves of tiles.
constexpr int64_t strip_bytes(const DeviceLimits& limits) {
  return (limits.gpu ? int64_t{2} << 20 : 1 << 19) * limits.multiprocessors;
}

// A GPU's memory, in bytes.

constexpr int64_t kSector = 32;
constexpr int64_t kCacheLine = 128;
/// What stays in a multiprocessor's own cache, if it is read this many times.
constexpr int64_t kFirstCache = 128 * 1024;
constexpr int64_t kManyRepeats = 8;
/// What a thread loads at once, and the registers that it needs for those and for what is computed from them.
constexpr int64_t kThreadTile = 128;
constexpr int kThreadRegisters = 64;
/// What a multiprocessor could load while blocks wait for each other at a grid-wide barrier.
constexpr double kGridBarrier = 48 * 1024;

// Shares of the speed of memory.

/// With this share of the machine's threads at work. Half of them come close to filling it.
inline double share_of_bandwidth(double busy) { return std::cbrt(busy); }
/// At best, where blocks across the grid share a row, and where they scan it.
constexpr double kSharedRow = 0.97;
constexpr double kSharedScan = 0.75;
/// A ratio too near 1 to tell two layouts apart.
constexpr double kNoise = 1.01;

// Compile time.

/// The nodes of one kernel, and so the most that a search for what could join one need visit.
constexpr int kMaxOps = 256;
/// The instructions of one thread's tile, on a GPU.
constexpr int64_t kMostUnrolled = 8192;
/// A CPU's loop is printed twice, with and without masks, only within these bounds.
constexpr int64_t kFewestPeeledTrips = 4;
constexpr int kMostPeeledOps = 256;
/// A combiner with more instructions is printed once for each rung of the ladder, rather than for each step.
constexpr size_t kLargeCombiner = 256;

}  // namespace onepass::cost
