#include "rewrite/layout/fit_layout.h"

#include <algorithm>
#include <limits>

#include "rewrite/cost.h"
#include "rewrite/kernel/selections.h"
#include "rewrite/layout/staged.h"
#include "uop/fail.h"

namespace onepass {
namespace {

constexpr int64_t kMaxLanes = 16;
constexpr int64_t kMaxCpuLanes = 256;  // Their values live on the stack.
constexpr int64_t kMaxTile = 512;
constexpr int64_t kMaxResidentBlocks = 16;
/// So many on a multiprocessor have 128 registers each.
constexpr int kThreadsWithRoom = 512;
/// And so many have 80.
constexpr int kThreadsInOneWave = 768;

/// The digits of both axes at one level, multiplied. It saturates, since a pinned layout can hold anything.
int64_t across_axes(const RegisterLayout& layout, Level level) {
  constexpr int64_t kHuge = std::numeric_limits<int32_t>::max();
  return std::min(std::min(layout.extent(kRows, level), kHuge) * std::min(layout.extent(kElements, level), kHuge),
                  kHuge);
}

/// Whether blocks that share a row leave their states to a second kernel. They cannot wait for each other if their
/// number is fixed, since with many rows they would not all run at once.
bool splits_rows(const Survey& kernel, const DeviceLimits& limits) { return limits.gpu && kernel.has_fixed_grouping(); }

int64_t shared_bytes(const RegisterLayout& layout, const Survey& kernel) {
  const auto entries = [&](Level level, int axis = kElements) {
    return layout.extent(axis, level) > 1 ? layout.extent(axis, level) : 0;
  };
  // The warps meet again after the grid, or else may pass their result to other threads than worked it out.
  const bool mail = entries(Level::Grid) > 0 && !kernel.staging;
  const int64_t again = mail ? entries(Level::Warp) : std::min<int64_t>(entries(Level::Warp), 1);
  const int64_t per_state = entries(Level::Warp) + again + entries(Level::Cluster);
  // What is exchanged in a loop alternates between two buffers, and every pass may run a scan again.
  const int64_t scan_copies = entries(Level::Loop) > 0 ? 2 * kernel.passes : 1;
  const int64_t copies = entries(Level::Loop, kRows) > 0 || (kernel.is_ordered && entries(Level::Loop) > 0) ? 2 : 1;
  const int64_t per_column = entries(Level::Warp, kRows) + std::min<int64_t>(entries(Level::Warp, kRows), 1);
  return per_state * layout.step(kRows, Level::Cluster) *
             (copies * kernel.reduced_bytes + scan_copies * kernel.scanned_bytes) +
         per_column * layout.step(kElements, Level::Cluster) * kernel.crossing_bytes;
}

std::string refusal_of_axes(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  if (layout.extent(kRows, Level::Cluster) > 1 || (layout.extent(kRows, Level::Loop) > 1 && !kernel.crosses()))
    return "rows cannot be spread over a cluster or a loop";
  if (kernel.depth > 1 && layout.step(kDepth, Level::Loop) != layout.extent(kDepth, Level::Register))
    return "a depth that is not staged in shared memory can only be spread over registers and a loop";
  const bool takes_turns = layout.extent(kElements, Level::Grid) > 1 && layout.extent(kElements, Level::Loop) > 1;
  if (takes_turns && kernel.is_ordered && kernel.scanned_bytes > 0)
    return "blocks take turns along a row that they scan, so they cannot also reduce it in order";
  if (!kernel.crosses()) return "";
  if (layout.extent(kRows, Level::Vector) > 1 || (!limits.gpu && layout.extent(kRows, Level::Lane) > 1))
    return "totals of columns need vectors along the elements";
  const bool is_held =
      layout.extent(kElements, Level::Grid) == 1 && (!limits.gpu || layout.extent(kElements, Level::Loop) == 1);
  return is_held ? "" : "totals of columns need a block or a cluster to hold whole rows";
}

std::string refusal_on_cpu(const RegisterLayout& layout, const Survey& kernel) {
  if (layout.extent(kElements, Level::Lane) > 1 || across_axes(layout, Level::Warp) > 1 ||
      across_axes(layout, Level::Cluster) > 1) {
    return "a CPU has no warps or clusters, and lanes only across rows";
  }
  if (across_axes(layout, Level::Lane) > kMaxCpuLanes)
    return absl::StrCat("a CPU has at most ", kMaxCpuLanes, " lanes");
  return kernel.scanned_bytes > 0 && layout.extent(kElements, Level::Grid) > 1
             ? "a CPU cannot scan a row across its grid"
             : "";
}

/// The same tile in vectors that this CPU has. A C compiler takes a wider one apart lane by lane, and slowly.
RegisterLayout split_wide_vectors(RegisterLayout layout, const DeviceLimits& limits) {
  const int64_t most = limits.vector_bytes / 4;
  for (const auto& [axis, next] : {std::pair(kRows, Level::Lane), std::pair(kElements, Level::Register)}) {
    if (const int64_t pieces = layout.extent(axis, Level::Vector) / most; pieces > 1)
      layout = layout.with(axis, Level::Vector, most).with(axis, next, pieces * layout.extent(axis, next));
  }
  return layout;
}

std::string refusal_on_gpu(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  if (across_axes(layout, Level::Lane) != kWarpLanes) {
    return absl::StrCat("the lanes of its two axes multiply to ", across_axes(layout, Level::Lane), ", and a warp has ",
                        kWarpLanes);
  }
  if (across_axes(layout, Level::Warp) * kWarpLanes > limits.threads_per_block) {
    return absl::StrCat("it has ", across_axes(layout, Level::Warp), " warps, and a block has at most ",
                        limits.threads_per_block / kWarpLanes);
  }
  if (across_axes(layout, Level::Cluster) > limits.blocks_per_cluster) {
    return absl::StrCat("its cluster has ", across_axes(layout, Level::Cluster), " blocks, and this device's at most ",
                        limits.blocks_per_cluster);
  }
  const int64_t shared = shared_bytes(layout, kernel);
  if (shared > limits.shared_bytes_per_block) {
    return absl::StrCat("it needs ", shared, " bytes of shared memory, and a block has ",
                        limits.shared_bytes_per_block);
  }
  const LaunchShape launch = launch_shape(layout, kernel, limits);
  if (!launch.cooperative) return "";
  if (launch.cluster > 1) return "a row can be reduced across a cluster or across the grid, but not both";
  if (launch.resident_blocks > kMaxResidentBlocks ||
      launch.resident_blocks * launch.threads > limits.threads_per_multiprocessor ||
      launch.resident_blocks * shared > limits.shared_bytes_per_block) {
    return absl::StrCat("blocks that share a row across the grid must all run at once, and ",
                        block_count(layout, kernel), " do not fit");
  }
  return "";
}

}  // namespace

int64_t block_count(const RegisterLayout& layout, const Survey& kernel) {
  constexpr int64_t kHuge = std::numeric_limits<int32_t>::max();
  int64_t blocks = across_axes(layout, Level::Grid);
  for (const int64_t more : {across_axes(layout, Level::Cluster), kernel.kernel.extents[kBatch],
                             kernel.depth > 1 ? layout.extent(kDepth, Level::Grid) : 1})
    blocks = std::min(blocks * std::min(more, kHuge), kHuge);
  return blocks;
}

Vectors vectors_of(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  const int rows = kernel.staging ? 1 : static_cast<int>(layout.extent(kRows, Level::Vector));
  const int lanes = static_cast<int>(layout.extent(kElements, Level::Vector));
  if (rows > 1) return lanes == 1 ? Vectors{kRows, rows} : Vectors{kElements, lanes, std::nullopt, rows};
  // Where a row's first aligned vector lies differs from row to row, so a thread must have one row alone.
  const bool may_peel =
      limits.gpu && kernel.is_plain() && layout.extent(kRows, Level::Register) == 1 && !kernel.has_fixed_grouping();
  return kernel.vectors(kElements, lanes, may_peel);
}

RegisterLayout cover(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  RegisterLayout covering = layout;
  if (const std::optional<int> axis = kernel.kernel.split_axis)
    covering = covering.with(*axis, Level::Grid, kernel.kernel.extents[kPart]);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const bool by_blocks =
        axis == kRows ? !kernel.crosses() : axis == kElements && kernel.staging && !kernel.communicates();
    const Level level = by_blocks ? Level::Grid : Level::Loop;
    // A GPU takes what is left over after the last whole vector as single elements, beside the tile.
    const bool has_edges = limits.gpu && axis == kElements && kernel.is_plain();
    int64_t size = kernel.kernel.extents[axis] - (has_edges ? kernel.length % layout.extent(axis, Level::Vector) : 0);
    // The parts of a fixed grouping begin at the same terms, however deep a tile is.
    if (const int64_t parts = covering.extent(axis, Level::Grid);
        axis == kDepth && parts > 1 && kernel.has_fixed_grouping())
      size = ceil_div(size, parts * kLongestTile) * parts * kLongestTile;
    covering = covering.with(axis, level, std::max<int64_t>(size - 1, 0) / covering.step(axis, level) + 1);
  }
  return covering;
}

std::optional<int> axis_to_split(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  if (kernel.crosses()) return kRows;
  if (!kernel.staging && !splits_rows(kernel, limits)) return std::nullopt;
  if (!kernel.communicates()) return layout.extent(kDepth, Level::Grid) > 1 ? std::optional<int>(kDepth) : std::nullopt;
  // A CPU takes the rows of a tile in turn, so from tile to tile their states wait in memory.
  const int64_t parts = layout.extent(kElements, Level::Grid) *
                        (limits.gpu || kernel.is_chain() ? 1 : layout.extent(kElements, Level::Loop));
  return parts > 1 ? std::optional<int>(kElements) : std::nullopt;
}

std::string refusal(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  if (block_count(layout, kernel) >= std::numeric_limits<int32_t>::max()) return "it needs 2^31 blocks or more";
  if (kernel.staging) return staged_refusal(layout, kernel, limits, limits.gpu ? shared_bytes(layout, kernel) : 0);
  if (std::string reason = refusal_of_axes(layout, kernel, limits); !reason.empty()) return reason;
  const int64_t lanes = across_axes(layout, Level::Vector);
  for (const int axis : {kRows, kElements}) {
    if (const int64_t own = layout.extent(axis, Level::Vector); own != floor_pow2(std::min(own, kMaxLanes)))
      return absl::StrCat("a vector has 1, 2, 4, 8 or 16 elements, not ", own);
  }
  if (layout.extent(kElements, Level::Vector) > 1 && layout.extent(kRows, Level::Vector) > 1 &&
      (kernel.communicates() || kernel.depth > 1 || layout.extent(kRows, Level::Vector) > kernel.rows))
    return "vectors along both axes need an elementwise kernel, with a vector of rows at least";
  if (lanes * across_axes(layout, Level::Register) > kMaxTile) {
    return absl::StrCat("a thread would hold ", lanes * across_axes(layout, Level::Register),
                        " elements, and it has room for ", kMaxTile);
  }
  if (kernel.depth > 1 && layout.extent(kDepth, Level::Register) > cost::kDeepestUnstaged)
    return absl::StrCat("a thread takes at most ", cost::kDeepestUnstaged, " steps of the depth at a time");
  return limits.gpu ? refusal_on_gpu(layout, kernel, limits) : refusal_on_cpu(layout, kernel);
}

RegisterLayout fit_pinned(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  if (layout.rank() != (kernel.is_chain() ? 4 : kernel.depth > 1 ? 3 : 2)) {
    fail<ValueError>("pin: the layout ", layout.str(),
                     kernel.is_chain()  ? " needs four axes: rows, elements, depth and width"
                     : kernel.depth > 1 ? " needs three axes: rows, elements and depth"
                                        : " needs two axes, rows and their elements: this kernel is no matrix product");
  }
  RegisterLayout covering = cover(layout, kernel, limits);
  if (const std::string reason = refusal(covering, kernel, limits); !reason.empty()) {
    fail<ValueError>("pin: the layout ", layout.str(), " cannot run ", kernel.rows, " rows of ", kernel.length,
                     kernel.staging ? absl::StrCat(" with tiles of ", name_of(kernel.staging->factor_type)) : "", ": ",
                     reason);
  }
  return limits.gpu || kernel.staging ? covering : split_wide_vectors(covering, limits);
}

static LaunchShape plain_launch(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  LaunchShape launch{.threads = static_cast<int>(across_axes(layout, Level::Lane) * across_axes(layout, Level::Warp)),
                     .cluster = static_cast<int>(across_axes(layout, Level::Cluster))};
  // Left to itself, the assembler would rather fit more threads than keep a whole tile of columns in flight.
  if (limits.gpu && kernel.columns && layout.extent(kElements, Level::Loop) > 1) {
    const bool narrow = layout.extent(kRows, Level::Vector) * kernel.widest_element < 4;
    launch.resident_blocks = std::max((narrow ? 2 : 1) * kThreadsWithRoom / launch.threads, 1);
    // Clusters are counted so that all run at once. A few registers too many would leave some for a second wave.
    const auto blocks = static_cast<int>(ceil_div(block_count(layout, kernel), limits.multiprocessors));
    if (launch.cluster > 1 && kernel.passes == 1 && blocks <= kThreadsInOneWave / launch.threads)
      launch.resident_blocks = std::max(launch.resident_blocks, blocks);
  }
  if (limits.gpu && kernel.crosses()) launch.resident_blocks = std::max(kThreadsWithRoom / launch.threads, 1);
  if (!kernel.communicates() || layout.extent(kElements, Level::Grid) == 1 || splits_rows(kernel, limits))
    return launch;
  if (limits.gpu) {
    launch.cooperative = true;
    launch.resident_blocks = static_cast<int>(ceil_div(block_count(layout, kernel), limits.multiprocessors));
  } else {
    for (const UOp& u : kernel.graph.nodes()) launch.phases = std::max(launch.phases, kernel.graph.pass(u) + 1);
  }
  return launch;
}

std::optional<Prefetch> prefetch_of(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  // A Sort needs the shared memory, and what lies beneath it, which stores nothing, has no launch of its own.
  if (kernel.staging || sort_in(kernel.graph) || kernel.kernel.stores.empty()) return std::nullopt;
  const int64_t taken = selects(kernel.graph) ? limits.shared_bytes_per_block : shared_bytes(layout, kernel);
  return Prefetch::of(layout, kernel, limits, plain_launch(layout, kernel, limits), taken);
}

LaunchShape launch_shape(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  if (kernel.staging) return staged_launch(layout, kernel, limits);
  LaunchShape launch = plain_launch(layout, kernel, limits);
  if (const std::optional<Prefetch> prefetch = prefetch_of(layout, kernel, limits))
    launch.requested_shared_bytes = static_cast<int>(prefetch->bytes());
  return launch;
}

}  // namespace onepass
