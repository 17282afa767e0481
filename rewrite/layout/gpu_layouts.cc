// Memory runs at full speed when each multiprocessor has some 64 KB of loads in flight, in whole cache lines, and the
// ladder is a small part of the work. So a thread gets a good tile, and a row as few threads as that allows.

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/layout/choose_layout.h"
#include "rewrite/layout/prefetch.h"

namespace onepass {
namespace {

using cost::kCacheLine;
using cost::kSector;
using cost::kThreadTile;

constexpr int64_t kSmallState = 8;  ///< In bytes, as is the next.
constexpr int64_t kLargeState = 24;
constexpr int64_t kMostChunks = 32;
constexpr int kBlockWarps = 16;          ///< The most that share a row in a block,
constexpr int64_t kSmallBlockWarps = 4;  ///< and the fewest in a block that need not be larger.
constexpr int64_t kUsualWarps = 8;
constexpr int64_t kPortableCluster = 8;
constexpr int64_t kFullGridWaves = 2;   ///< With this many blocks for each multiprocessor, none waits for a lone one.
constexpr int64_t kBusyThreads = 1536;  ///< On a multiprocessor.
constexpr int64_t kLittleWork = 4096;   ///< In bytes for each multiprocessor.

/// The free choices. The sizes decide the rest of a layout.
struct Recipe {
  int64_t vector = 1;
  int64_t lanes = kWarpLanes;  ///< That go along a row.
  int64_t registers = 1;       ///< The most chunks that a thread may hold.
  int64_t warps = 1;           ///< The most that go along a row.
  int64_t cluster = 1;
  int64_t grid = 1;
  int64_t row_warps = 1;  ///< The fewest that go side by side across rows.
};

class GpuChooser {
 public:
  GpuChooser(const Survey& kernel, const DeviceLimits& limits)
      : kernel_(kernel),
        limits_(limits),
        element_bytes_(std::max({kernel.loaded_bytes, kernel.scanned_bytes, kernel.widest_element})),
        block_warps_(std::min(kBlockWarps, limits.threads_per_block / kWarpLanes)),
        bytes_per_processor_(kernel.rows * kernel.length * element_bytes_ / limits.multiprocessors) {}

  [[nodiscard]] std::vector<RegisterLayout> layouts() const {
    if (kernel_.largest_combiner > cost::kLargeCombiner) return {one_element_at_a_time()};
    const Recipe best = spread(kernel_.columns ? across_columns() : along_rows());
    std::vector<RegisterLayout> all = {build(best)};
    if (is_too_small_to_tailor(all[0])) all.insert(all.begin(), generic());
    if (const std::optional<RegisterLayout> layout = transposing()) all.insert(all.begin(), *layout);
    for (const auto choice : {&Recipe::registers, &Recipe::warps, best.grid > 1 ? &Recipe::grid : &Recipe::cluster}) {
      if (choice == &Recipe::cluster && chunks_per_lane(best) < 16 * best.registers) continue;
      for (const int64_t value : {best.*choice / 2, best.*choice * 2}) {
        Recipe r = best;
        r.*choice = std::max<int64_t>(value, 1);
        all.push_back(build(r));
      }
    }
    for (const int64_t registers : {best.registers / 2, best.registers * 2}) {
      Recipe r = best;
      r.registers = std::max<int64_t>(registers, 1);
      r.warps = std::max<int64_t>(best.warps * best.registers / r.registers, 1);
      all.push_back(build(r));
    }
    for (const int64_t lanes : {best.lanes / 2, best.lanes * 2}) {
      if (lanes >= 1 && lanes <= kWarpLanes) all.push_back(build(spread({.vector = best.vector, .lanes = lanes})));
    }
    if (best.vector > 1)
      all.push_back(build(spread({.vector = best.vector / 2, .lanes = std::max<int64_t>(best.lanes / 2, 1)})));

    return all;
  }

 private:
  [[nodiscard]] int64_t chunks_per_row(int64_t vector) const {
    return kernel_.columns ? kernel_.length : std::max<int64_t>(kernel_.length / vector, 1);
  }
  [[nodiscard]] int64_t chunks_per_lane(const Recipe& r) const { return ceil_div(chunks_per_row(r.vector), r.lanes); }
  /// The blocks that it takes to give every row its lanes once.
  [[nodiscard]] int64_t row_groups(const Recipe& r) const {
    return ceil_div(kernel_.rows, kWarpLanes / r.lanes * (kernel_.columns ? r.vector : 1) * r.row_warps);
  }

  /// The widest vector that the main access can move with one instruction.
  [[nodiscard]] int64_t widest_vector() const {
    constexpr int64_t kShortestPeeled = 256;  // Below this, the edges cost more than the vectors gain.
    const int64_t extent = kernel_.columns ? kernel_.rows : kernel_.length;
    int lanes = limits_.vector_bytes / kernel_.widest_element;
    for (; lanes > 1; lanes /= 2) {
      const bool may_peel = !kernel_.columns && extent >= kShortestPeeled;
      const Vectors vectors = kernel_.vectors(kernel_.columns ? kRows : kElements, lanes, may_peel);
      if (kernel_.aligned_lanes(kernel_.main, vectors) == lanes && (may_peel || extent % lanes == 0)) break;
    }
    // A seam within a vector would leave every lane a load of its own.
    const auto is_split = [&](int width) {
      const Vectors vectors{kernel_.columns ? kRows : kElements, width};
      return std::ranges::any_of(kernel_.graph.nodes(),
                                 [&](const UOp& u) { return kernel_.splits_vectors(u, vectors); });
    };
    for (int narrower = lanes; narrower > 1; narrower /= 2) {
      if (!is_split(narrower)) return narrower;
    }
    return lanes;
  }

  /// Each thread transposes a small square in its registers, so that both sides move whole vectors.
  [[nodiscard]] std::optional<RegisterLayout> transposing() const {
    if (!kernel_.transposed || kernel_.communicates() || kernel_.columns) return std::nullopt;
    const int64_t vector = widest_vector();
    int rows =
        std::min<int>(limits_.vector_bytes / element_bytes(kernel_.transposed), chunks_in(2 * kThreadTile, vector));
    while (kernel_.rows % rows != 0 || kernel_.aligned_lanes(kernel_.transposed, {kRows, rows}) < rows) rows /= 2;
    if (vector == 1) return std::nullopt;
    // A warp reads whole cache lines. Where it cannot read vectors, it writes whole lines instead.
    const int64_t in_line = std::min<int64_t>(rows > 1 ? 4 : 8, ceil_pow2(kernel_.length / vector));
    const int64_t row_lanes = std::min(kWarpLanes / in_line, ceil_pow2(kernel_.rows / rows));
    const int64_t registers = rows > 1 ? 1 : std::min(usual_chunks(vector), ceil_div(kernel_.length, in_line * vector));
    const int64_t step = kWarpLanes / row_lanes * vector * registers;
    const int64_t warps =
        std::min({rows > 1 ? kSmallBlockWarps : 1, block_warps_, ceil_pow2(ceil_div(kernel_.length, step))});
    const int64_t row_warps =
        std::min({(rows > 1 && kernel_.length <= 4 * step * warps ? kSmallBlockWarps : kUsualWarps) / warps,
                  block_warps_ / warps, ceil_pow2(ceil_div(kernel_.rows, rows * row_lanes))});
    return RegisterLayout{{{rows, Level::Vector}, {row_lanes, Level::Lane}, {row_warps, Level::Warp}},
                          {{vector, Level::Vector},
                           {kWarpLanes / row_lanes, Level::Lane},
                           {registers, Level::Register},
                           {warps, Level::Warp},
                           {ceil_div(kernel_.length, step * warps), Level::Grid}}};
  }

  /// The chunks that fill a tile of `bytes`.
  [[nodiscard]] int64_t chunks_in(int64_t bytes, int64_t vector) const {
    const int64_t register_bytes = std::max<int64_t>(vector * element_bytes_, 4);
    return floor_pow2(
        std::min({bytes / register_bytes, kMostChunks, cost::kMostUnrolled / (vector * (kernel_.ops + 1))}));
  }

  /// A smaller tile where a full one would leave much of the machine without threads, where there is no ladder to pay
  /// for, or where random numbers take most of the instructions and registers.
  [[nodiscard]] int64_t usual_chunks(int64_t vector) const {
    const bool plenty = kernel_.communicates() && !kernel_.draws && bytes_per_processor_ >= kBusyThreads * kThreadTile;
    // In a single wave nothing hides the work between two passes, so all of a multiprocessor's threads share it.
    const int64_t share = bytes_per_processor_ / limits_.threads_per_multiprocessor;
    const bool is_one_wave = kernel_.passes > 1 && !kernel_.columns && kernel_.widest_element == 2 &&
                             share > kThreadTile / 8 && share <= kThreadTile / 4;
    const bool is_little = bytes_per_processor_ < kLittleWork || is_one_wave;
    return chunks_in(plenty ? kThreadTile : is_little ? kThreadTile / 4 : kThreadTile / 2, vector);
  }

  [[nodiscard]] Recipe along_rows() const {
    Recipe r{.vector = widest_vector()};
    const int64_t chunks = chunks_per_row(r.vector);
    // Whole vectors go side by side to fill a cache line, or half of one if nothing is written. Anything narrower is
    // bound by instructions rather than by memory, and a shuffle saved is worth more than a line.
    const int64_t chunk_bytes = r.vector * kernel_.widest_element;
    const bool writes = kernel_.main.is(Op::Store);
    const int64_t per_ladder = kernel_.reduced_bytes < kSmallState ? 8 : 16;  // The fewest chunks that pay for a rung.
    int64_t together =
        writes ? kSector / chunk_bytes : std::min({8 / chunk_bytes, int64_t{4}, ceil_div(chunks, per_ladder)});
    if (chunk_bytes == limits_.vector_bytes) together = kCacheLine / chunk_bytes / (writes ? 1 : 2);
    // A scan crosses the lanes for every chunk, so it saves no shuffles by taking fewer.
    // Half vectors waste the cache's bandwidth unless several lanes go side by side.
    const int64_t most = kernel_.scanned_bytes > 0 && r.vector > 1 ? 2
                         : chunk_bytes == 1                        ? kMostChunks
                         : chunk_bytes == limits_.vector_bytes / 2 ? 8
                                                                   : 16;
    const int64_t per_thread = std::min(usual_chunks(r.vector), most);
    const int64_t threads = std::max(ceil_div(chunks, per_thread), std::min(chunks, together));
    r.lanes = std::min<int64_t>(ceil_pow2(threads), kWarpLanes);
    // An access that runs across the rows needs enough of them in a warp to fill a sector.
    if (kernel_.transposed)
      r.lanes = std::min<int64_t>(r.lanes, std::max<int64_t>(kWarpLanes * kernel_.widest_element / kSector, 2));
    // Where short runs of several rows alternate in memory, so do the lanes.
    if (kernel_.run < kernel_.length && kernel_.run * kernel_.widest_element < kCacheLine / 2 &&
        kernel_.rows >= kWarpLanes) {
      r.lanes = std::min(r.lanes, floor_pow2(kernel_.run / r.vector));
    }
    return r;
  }

  [[nodiscard]] Recipe across_columns() const {
    Recipe r{.vector = widest_vector(), .lanes = 1};
    const auto halve_vector = [&](int64_t least, absl::FunctionRef<bool()> should) {
      while (r.vector > least && should()) r.vector /= 2;
    };
    const auto strip = [&] { return kWarpLanes / r.lanes * r.vector; };  // The columns of one warp.
    // A narrower strip lets a block hold more of their length, and gives more blocks.
    const auto too_wide = [&] {
      const int64_t bytes = strip() * kernel_.widest_element;
      return bytes > kCacheLine && (kernel_.length * bytes > block_warps_ * kWarpLanes * kThreadTile / 2 ||
                                    row_groups(r) < limits_.multiprocessors);
    };

    // A thread takes the whole of short columns. Their results are much of the traffic, and should go out in one piece.
    if (kernel_.length <= kMostChunks) {
      constexpr int64_t kFewElements = 8;
      halve_vector(ceil_div(4, kernel_.widest_element), [&] {
        const bool stores_pieces = r.vector * kernel_.result_bytes > limits_.vector_bytes;
        return kernel_.length * r.vector * element_bytes_ > 2 * kThreadTile ||
               (stores_pieces && kernel_.length < kFewElements);
      });
      halve_vector(
          1, [&] { return r.vector * kernel_.result_bytes > limits_.vector_bytes * ceil_div(kernel_.length - 1, 2); });
    }
    // Every column of a vector has a state of its own.
    halve_vector(4, [&] { return r.vector * (kernel_.reduced_bytes + kernel_.scanned_bytes) > kThreadTile / 2; });
    // A strip narrows by its vector first, since lanes cost shuffles: once for a reduction, in every chunk for a scan.
    halve_vector(kernel_.scanned_bytes > 0 ? 2 : std::max(4, 8 / kernel_.widest_element), too_wide);
    const auto overhangs = [&] { return strip() >= 2 * kernel_.run && r.lanes * 4 <= kernel_.length; };
    while (r.lanes < kWarpLanes && (too_wide() || overhangs())) r.lanes *= 2;
    return r;
  }

  /// Fills in what lies above the lanes.
  [[nodiscard]] Recipe spread(Recipe r) const {
    const int64_t chunks = chunks_per_lane(r);
    const int64_t usual = usual_chunks(r.vector);
    const int64_t full = chunks_in(kThreadTile, r.vector);
    const int64_t largest = chunks_in(2 * kThreadTile, r.vector);
    // Columns take many registers, so two blocks fit on a multiprocessor only if they are smaller.
    const int64_t most_warps = kernel_.columns && row_groups(r) >= kFullGridWaves * limits_.multiprocessors
                                   ? ceil_div(block_warps_, 2)
                                   : block_warps_;
    r.warps = most_warps;
    if (!kernel_.communicates()) {
      r.registers =
          only_streams(r.vector) ? chunks_in(kThreadTile / 4, r.vector) : std::max(usual, std::min<int64_t>(full, 2));
      r.warps = std::min(kSmallBlockWarps, block_warps_);
      r.grid = ceil_div(chunks, r.registers * r.warps);
      return r;
    }
    // Columns do without the ladder if they can: each of its rungs is repeated for every column of a vector. But a few
    // lone warps take as long as all the work of one thread.
    if (kernel_.columns && chunks <= std::max(largest, chunks_in(3 * kThreadTile, r.vector) * 3 / 4)) {
      const bool are_few = row_groups(r) <= kFullGridWaves * limits_.multiprocessors && kernel_.scanned_bytes == 0;
      r.registers = are_few && chunks > kUsualWarps ? ceil_div(chunks, kUsualWarps) : chunks;
      return r;
    }
    // A large state is better carried through a loop than up the ladder.
    if (kernel_.passes == 1 && kernel_.reduced_bytes >= kLargeState && usual == full &&
        row_groups(r) >= limits_.multiprocessors * (limits_.threads_per_multiprocessor / kWarpLanes)) {
      r.registers = full;
      r.warps = 1;
      return r;
    }
    const std::optional<Recipe> held = in_shared_memory(r, chunks);
    if (held && (is_busy() || chunks > full * most_warps / 2)) return *held;
    const int64_t most_blocks = floor_pow2(limits_.blocks_per_cluster);
    const int64_t to_fill = std::min(floor_pow2(limits_.multiprocessors / row_groups(r)), most_blocks);
    // Idle multiprocessors are worth the rung of a cluster once they take this many instructions from a thread. Bytes
    // are taken four at a time.
    constexpr int64_t kClusterRung = 400;
    const int64_t work = ceil_div(chunks, most_warps) * r.vector * kernel_.ops / (kernel_.widest_element == 1 ? 4 : 1);
    const bool is_long = !kernel_.columns && to_fill > 1 && work - work / to_fill >= kClusterRung;
    if (chunks <= full * most_warps && !is_long) {
      r.registers = std::max(kernel_.columns ? full : usual, ceil_div(chunks, most_warps));
      if (straddles() && kernel_.passes > 1 && 4 * ceil_div(chunks, r.registers) <= block_warps_) r.row_warps = 2;
      return r;
    }
    if (to_fill > 1 && chunks <= full * block_warps_ * to_fill) {
      r.cluster = to_fill;
      r.registers = std::max(usual, ceil_div(chunks, block_warps_ * r.cluster));
      return r;
    }
    // A row that is needed again stays in registers. Small blocks let a multiprocessor load one while it reduces
    // another.
    if (kernel_.passes > 1 && chunks <= largest * block_warps_ * most_blocks / 2 &&
        2 * row_groups(r) * most_blocks > limits_.multiprocessors) {
      r.registers = kernel_.scanned_bytes > 0 ? full : largest;
      r.cluster = std::min(ceil_pow2(ceil_div(chunks, (kernel_.columns ? 8 : 4) * r.registers)), most_blocks);
      r.warps = block_warps_;
      return r;
    }
    // The last blocks of long rows would leave most of the machine idle. Those of a cluster are soon done, if the
    // state that each sends up the ladder is small and the row has no edges.
    if (kernel_.passes == 1 && kernel_.scanned_bytes == 0 && !kernel_.columns && !is_busy() &&
        kernel_.length % r.vector == 0 && kernel_.reduced_bytes <= kSmallState &&
        row_groups(r) >= kFullGridWaves * limits_.multiprocessors && block_warps_ >= kUsualWarps &&
        chunks <= full * kUsualWarps * std::min(most_blocks, kPortableCluster)) {
      r.registers = full;
      r.warps = kUsualWarps;
      r.cluster = ceil_pow2(ceil_div(chunks, full * kUsualWarps));
      return r;
    }
    r = in_a_loop(r, chunks);
    return kernel_.columns && kernel_.passes == 1 && kernel_.scanned_bytes == 0 ? down_columns(r) : r;
  }

  /// A long reduction of columns does better with more threads and smaller tiles where it also writes, and in
  /// clusters rather than across the grid where those can fill the machine.
  [[nodiscard]] Recipe down_columns(Recipe r) const {
    const bool is_light = kernel_.reduced_bytes <= kSmallState;
    const int64_t places = (is_light ? 4 : 3) * int64_t{limits_.multiprocessors};  // For blocks that run at once.
    const bool writes =
        std::ranges::any_of(kernel_.kernel.stores, [&](const UOp& u) { return kernel_.graph.per_element(u); });
    const int64_t cluster = floor_pow2(std::min<int64_t>(places / row_groups(r), limits_.blocks_per_cluster));
    if (r.vector * kernel_.widest_element < limits_.vector_bytes / 2) return r;
    if (r.grid > 1 && cluster > 1 && 5 * cluster * row_groups(r) >= 4 * limits_.multiprocessors) {
      r.cluster = cluster;
      r.grid = 1;
      const bool are_few = 2 * cluster * row_groups(r) < 3 * int64_t{limits_.multiprocessors};
      r.warps = is_light && are_few ? block_warps_ : std::min(kUsualWarps, block_warps_);
      r.registers = chunks_in(kThreadTile / 2, r.vector);
    } else if (r.grid == 1 && writes) {
      r.warps = std::min<int64_t>(2 * r.warps, limits_.threads_per_block / kWarpLanes);
      r.registers = chunks_in(kThreadTile / 2, r.vector);
    }
    return r;
  }

  /// Strips that begin in the middle of a sector each write part of it, so neighbours should be in one block.
  [[nodiscard]] bool straddles() const {
    return kernel_.columns && kernel_.run * kernel_.widest_element % kSector != 0;
  }

  /// Whether instructions rather than memory may set the pace. More threads then help, and larger tiles do not.
  [[nodiscard]] bool is_busy() const { return kernel_.ops > cost::kOpsPerByte * element_bytes_; }

  /// Whether a thread has little to do but move whole vectors, so that a larger tile would share no work.
  [[nodiscard]] bool only_streams(int64_t vector) const {
    const Vectors vectors{kernel_.columns ? kRows : kElements, static_cast<int>(vector)};
    const auto moves_in_pieces = [&](const UOp& u) {
      if (!is_access(u) || !kernel_.graph.per_element(u) || !kernel_.is_streamed(u)) return false;
      return kernel_.aligned_lanes(u, vectors) < vector;
    };
    const auto is_of_row = [&](const UOp& u) { return u.is(Op::Load) && !kernel_.graph.per_element(u); };
    return !is_busy() && std::ranges::count_if(kernel_.graph.nodes(), is_of_row) <= 1 &&
           vector * kernel_.widest_element == limits_.vector_bytes &&
           std::ranges::none_of(kernel_.graph.nodes(), moves_in_pieces);
  }

  /// A long row that is needed again waits in the shared memory of a cluster, which holds twice what registers can.
  /// With three blocks or more on a multiprocessor, one computes while the others load, store or wait.
  [[nodiscard]] std::optional<Recipe> in_shared_memory(Recipe r, int64_t chunks) const {
    const int64_t bytes = chunks * kWarpLanes * r.vector * kernel_.loaded_bytes;
    const int64_t room = limits_.shared_bytes_on_request;
    const int64_t most_blocks = floor_pow2(limits_.blocks_per_cluster);
    r.cluster = std::min({ceil_pow2(ceil_div(bytes, room / 5)), kPortableCluster, most_blocks});
    if (bytes / r.cluster > room * 3 / 10) r.cluster = most_blocks;
    const Vectors vectors = kernel_.vectors(kernel_.columns ? kRows : kElements, static_cast<int>(r.vector), true);
    if (kernel_.passes == 1 || kernel_.columns || bytes < room / 16 || bytes / r.cluster > room * 9 / 20 ||
        row_groups(r) * r.cluster < kFullGridWaves * limits_.multiprocessors ||
        fetchable_loads(kernel_, vectors).empty())
      return std::nullopt;

    // A chunk that overhangs the row takes as many instructions as any other.
    const int64_t most = std::min<int64_t>(chunks_in(kThreadTile, r.vector), 4);
    constexpr int kManyOps = 64;  // Beyond these, the threads of several large blocks would spill their registers.
    std::optional<Recipe> best;
    int64_t least = INT64_MAX;
    for (int64_t warps = kernel_.ops > kManyOps ? kSmallBlockWarps : kUsualWarps; warps >= kSmallBlockWarps; --warps) {
      for (r.registers = most; r.registers >= std::min<int64_t>(most, 2); --r.registers) {
        r.warps = std::min(warps, block_warps_);
        const int64_t tile = r.registers * r.warps * r.cluster;
        const int64_t covered = ceil_div(chunks, tile) * tile;
        if (tile < chunks && covered + covered / 32 < least) std::tie(best, least) = std::pair(r, covered);
      }
    }
    return best;
  }

  /// Long blocks end together only if their number suits the machine: tries each size of block for the best fit.
  [[nodiscard]] Recipe in_a_loop(Recipe r, int64_t chunks) const {
    // With about one strip of columns for each multiprocessor, a scan's barrier on each trip is hidden only by long
    // trips. Strips of 16-bit floats go in pairs.
    const int64_t strips = row_groups(r) / limits_.multiprocessors;
    if (kernel_.columns && kernel_.scanned_bytes > 0 && r.lanes == 1 && strips >= 1 && strips < 4 &&
        block_warps_ >= 2 * kUsualWarps) {
      r.registers = chunks_in(kThreadTile, r.vector);
      r.warps = kUsualWarps;
      r.row_warps = kernel_.widest_element == 2 ? 2 : 1;
      return r;
    }
    const bool dividing = Index(kernel_.main.src(1)).terms().size() > 2;
    // A scan's tiles are fetched ahead, so smaller ones keep as many loads under way.
    const bool has_half_tile = kernel_.columns ? kernel_.scanned_bytes > 0 : dividing;
    r.registers = chunks_in(has_half_tile ? kThreadTile / 2 : kThreadTile, r.vector);
    // An exact division keeps each dividend beside its quotient, which takes the registers that other warps need.
    constexpr int64_t kBusyElements = 32;
    const auto divides = [&](const UOp& u) { return u.is(Op::Div) && !u.is_fast() && kernel_.graph.per_element(u); };
    if (!kernel_.columns && (is_busy() || std::ranges::any_of(kernel_.graph.nodes(), divides)))
      r.registers = std::min(r.registers, kBusyElements / r.vector);
    if (straddles() && kernel_.passes > 1 && r.lanes <= 2 && row_groups(r) >= 16 && block_warps_ >= 8) r.row_warps = 4;
    // Threads that hold a full tile beside a large state need twice the registers, and half as many of them will do.
    const bool wide = r.vector * kernel_.widest_element >= 4 &&
                      (kernel_.columns || (kernel_.scanned_bytes == 0 &&
                                           row_groups(r) < kFullGridWaves * limits_.multiprocessors && !dividing));
    const int64_t resident_warps =
        std::min<int64_t>(limits_.registers_per_multiprocessor / (wide ? 2 : 1) / cost::kThreadRegisters,
                          limits_.threads_per_multiprocessor) /
        kWarpLanes;
    // Every warp takes the state of each of its columns up the ladder.
    const bool climbs_slowly = kernel_.columns && kernel_.passes == 1 && kernel_.reduced_bytes > kSmallState;
    const int64_t waves = row_groups(r) / limits_.multiprocessors;
    const int64_t largest_block = std::min(block_warps_, climbs_slowly && waves > kFullGridWaves ? kSmallBlockWarps
                                                         : waves >= kFullGridWaves               ? kUsualWarps
                                                                                                 : block_warps_);
    const auto bytes = static_cast<double>(bytes_per_processor_);
    const double sharing = kernel_.scanned_bytes > 0 ? cost::kSharedScan
                                                     : std::min(bytes / (bytes + cost::kGridBarrier), cost::kSharedRow);
    Recipe best = r;
    double best_score = 0;
    for (int64_t block = largest_block; block >= std::min(kSmallBlockWarps, block_warps_); block /= 2) {
      const int64_t places = limits_.multiprocessors * std::max<int64_t>(resident_warps / block, 1);
      r.warps = block / r.row_warps;
      r.grid = std::clamp<int64_t>(places / row_groups(r), 1, ceil_div(chunks, r.registers * r.warps));
      const int64_t blocks = row_groups(r) * r.grid;
      const double busy = static_cast<double>(blocks) / static_cast<double>(ceil_div(blocks, places) * places);
      // Splitting a row across blocks adds a grid-wide barrier.
      const double score = cost::share_of_bandwidth(busy) * (r.grid == 1 ? 1.0 : sharing);
      if (score > best_score * cost::kNoise) std::tie(best, best_score) = std::pair(r, score);
    }
    if (best.grid == 2 && limits_.blocks_per_cluster >= 2) std::swap(best.grid, best.cluster);
    return best;
  }

  [[nodiscard]] RegisterLayout build(const Recipe& r) const {
    const int64_t chunks = ceil_div(chunks_per_lane(r), r.cluster * r.grid);
    const int64_t warps = std::min(r.warps, ceil_div(chunks, r.registers));
    const int64_t trips = ceil_div(chunks, warps * r.registers);
    const int64_t registers = ceil_div(chunks, warps * trips);

    // Short rows share a block, and a thread too if they leave it too few loads.
    const int64_t spare = r.cluster * r.grid > 1 ? 1 : row_groups(r) / (kFullGridWaves * limits_.multiprocessors);
    const int64_t row_warps =
        std::max(r.row_warps, floor_pow2(std::min(std::min(kSmallBlockWarps, block_warps_) / warps, spare)));
    const int64_t few = chunks_in(kThreadTile / 4, r.vector) * (kernel_.main.is(Op::Store) ? 1 : 2);
    const int64_t row_registers =
        warps > 1 ? 1 : floor_pow2(std::min({few / registers, spare / row_warps, int64_t{8}}));
    return {{{kernel_.columns ? r.vector : 1, Level::Vector},
             {kWarpLanes / r.lanes, Level::Lane},
             {row_registers, Level::Register},
             {row_warps, Level::Warp}},
            {{kernel_.columns ? 1 : r.vector, Level::Vector},
             {r.lanes, Level::Lane},
             {registers, Level::Register},
             {warps, Level::Warp},
             {r.cluster, Level::Cluster},
             {r.grid, Level::Grid}}};
  }

  /// Whether the rows are so few and short that a layout made to measure would gain less than its compile costs.
  /// One that fits them exactly is worth it sooner, because few lengths have one and those are the common ones.
  [[nodiscard]] bool is_too_small_to_tailor(const RegisterLayout& tailored) const {
    const bool plain = !kernel_.columns && !kernel_.transposed && Index(kernel_.main.src(1)).terms().size() <= 2;
    constexpr int64_t kFewRows = 8;  // For each multiprocessor, as is the next.
    constexpr int64_t kFewBytes = 32768;
    const bool small = kernel_.rows <= kFewRows * limits_.multiprocessors &&
                       kernel_.length * kernel_.widest_element <= 2 * limits_.vector_bytes * kWarpLanes * block_warps_;
    return plain && small && (bytes_per_processor_ <= kFewBytes || tailored.size(kElements) != kernel_.length);
  }

  /// A large combiner is bound by instructions, and each further element or rung would print it once more.
  [[nodiscard]] RegisterLayout one_element_at_a_time() const {
    constexpr int64_t kFewestTrips = 8;
    const int64_t sharers =
        floor_pow2(std::min(kBusyThreads * limits_.multiprocessors / kernel_.rows, kernel_.length / kFewestTrips));
    const int64_t lanes = std::min<int64_t>(sharers, kWarpLanes);
    const int64_t warps = std::min(sharers / lanes, block_warps_ / 2 + 1);
    const int64_t grid = std::clamp<int64_t>(limits_.multiprocessors / kernel_.rows, 1, sharers / lanes / warps);
    return {{{kWarpLanes / lanes, Level::Lane}},
            {{lanes, Level::Lane}, {floor_pow2(warps), Level::Warp}, {grid, Level::Grid}}};
  }

  /// One of a few layouts that serve all such small kernels, so that a new length seldom needs a compile.
  [[nodiscard]] RegisterLayout generic() const {
    if (kernel_.length <= int64_t{2} * kWarpLanes) return {{}, {{kWarpLanes, Level::Lane}, {2, Level::Register}}};
    const int64_t vector = limits_.vector_bytes / kernel_.widest_element;
    int64_t warps = 1;
    while (2 * warps * kWarpLanes < kernel_.length / vector) warps *= 4;
    return {{},
            {{vector, Level::Vector},
             {kWarpLanes, Level::Lane},
             {2, Level::Register},
             {std::min(warps, block_warps_), Level::Warp}}};
  }

  const Survey& kernel_;
  const DeviceLimits& limits_;
  int64_t element_bytes_;  ///< What one element takes in registers.
  int64_t block_warps_;
  int64_t bytes_per_processor_;
};

}  // namespace

std::vector<RegisterLayout> gpu_layouts(const Survey& kernel, const DeviceLimits& limits) {
  return GpuChooser(kernel, limits).layouts();
}

}  // namespace onepass
