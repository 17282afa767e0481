#include "rewrite/layout/staged.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/layout/pipelined_layouts.h"
#include "rewrite/layout/thin_layouts.h"
#include "uop/tensor_map.h"

namespace onepass {
namespace {

/// The lanes of a vector: of the factors on a GPU, and on a CPU of the widest type that is computed.
int64_t staged_lanes(const Survey& kernel, const DeviceLimits& limits) {
  const auto is_wide = [&](const UOp& u) {
    return (u.dtype() == DType::Float64 || u.dtype() == DType::Int64) &&
           ((kernel.graph.per_element(u) && !kernel.is_chain()) || kernel.graph.varies(u, kDepth));
  };
  if (limits.gpu) return limits.vector_bytes / size_of(kernel.staging->factor_type);
  return limits.vector_bytes / (std::ranges::any_of(kernel.graph.nodes(), is_wide) ? 8 : 4);
}

/// The widest vector that one instruction can store, so that neighbouring threads write neighbouring bytes.
int64_t stored_lanes(const Survey& kernel, int64_t held) {
  constexpr int64_t kWidest = 8;
  int lanes = static_cast<int>(std::min(held, kWidest));
  while (kernel.length % lanes != 0 || kernel.aligned_lanes(kernel.kernel.stores[0], {kElements, lanes}) < lanes)
    lanes /= 2;
  return lanes;
}

std::string chain_refusal(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kMostRegisters = 192;
  if (tile_extent(layout, kWidth) < kernel.width) return "a tile of a chain must have all of its width";
  if (!limits.gpu)
    return state_registers(layout, kernel, limits) > 8 * kMostStateRegisters ? "a thread has no room for its sums" : "";
  if (layout.extent(kElements, Level::Warp) > 1 || layout.extent(kWidth, Level::Warp) > 1 ||
      tile_extent(layout, kDepth) < kernel.depth)
    return "each warp of a chain must have all of a tile's elements, depth and width";
  const auto is_too_small = [&](const Staging::Factor& factor) {
    return tile_elements(layout, factor) < tile_threads(layout) * staged_lanes(kernel, limits);
  };
  if (std::ranges::any_of(kernel.staging->factors, is_too_small))
    return "its threads need a vector of each factor to load";
  const bool overflows = is_pipelined(layout, kernel, limits)
                             ? spare_registers(layout, kernel, limits, 1) < 0
                             : state_registers(layout, kernel, limits) > kMostRegisters;
  return overflows ? "a thread has no room for its sums" : "";
}

std::string tile_refusal(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  const int64_t room = kMostStateRegisters * (limits.gpu ? sweeps_of_depth(layout, kernel, limits) : 4);
  if (state_registers(layout, kernel, limits) > room) return "a thread has no room for its sums";
  if (const int64_t least = least_depth(layout, kernel, limits); limits.gpu && tile_extent(layout, kDepth) < least)
    return absl::StrCat("its threads need tiles at least ", least, " deep, to have a vector each to load");
  return "";
}

}  // namespace

RegisterLayout epilogue_layout(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  using enum Level;
  const int64_t rows = tile_extent(layout, kRows);
  const int64_t columns = limits.gpu ? SharedPlan(layout, kernel, limits).slab : tile_extent(layout, kElements);
  if (!limits.gpu) {
    const int64_t lanes = layout.extent(kElements, Vector);
    const int64_t registers = kernel.communicates() ? layout.extent(kElements, Register) : 1;
    return {{{rows, Loop}}, {{lanes, Vector}, {registers, Register}, {columns / lanes / registers, Loop}}};
  }
  constexpr int64_t kMostOps = 256;  // For each trip, in which all loads are in flight together.
  constexpr int64_t kMostVectors = 4;
  const int64_t warps = tile_threads(layout) / kWarpLanes;
  const int64_t vector = stored_lanes(kernel, rows * columns / tile_threads(layout));
  const int64_t lanes = std::min<int64_t>(columns / vector, kWarpLanes);
  const int64_t warps_along = std::min(columns / vector / lanes, warps);
  const int64_t registers = columns / vector / lanes / warps_along;
  const int64_t rounds = rows / (kWarpLanes / lanes) / (warps / warps_along);
  const int64_t affordable = std::min(kMostOps / std::ssize(kernel.graph.nodes()), kMostVectors);
  const int64_t together = std::min(floor_pow2(affordable / registers), rounds);
  return {{{kWarpLanes / lanes, Lane}, {together, Register}, {warps / warps_along, Warp}, {rounds / together, Loop}},
          {{vector, Vector}, {lanes, Lane}, {registers, Register}, {warps_along, Warp}}};
}

int64_t multiplied_extent(const RegisterLayout& layout, int axis, const Survey& kernel) {
  const int64_t held = layout.step(axis, Level::Warp);
  if (!kernel.is_chain() || axis < kDepth || kernel.staging->tensor_core == nullptr) return held;
  const int64_t step = kernel.staging->tensor_core->left.size(1);
  return std::min(held, ceil_div(kernel.kernel.extents[axis], step) * step);
}

size_t owner_of_tile(size_t factor, const RegisterLayout& layout, const Survey& kernel) {
  const std::optional<size_t> twin = kernel.staging->factors[factor].twin;
  return twin && tile_extent(layout, kDepth) == tile_extent(layout, kWidth) ? *twin : factor;
}

SharedPlan::SharedPlan(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kLargeStage = 24576;
  constexpr int64_t kLongestPipeline = 8;
  const Staging& staging = *kernel.staging;
  const bool pipelined = is_pipelined(layout, kernel, limits);
  const int64_t result_bytes = int64_t{staging.states} * size_of(staging.result_type);
  slab = pipelined ? floor_pow2(cost::kCacheLine / result_bytes) : tile_extent(layout, kElements);
  // With this much more than a row, the rows that a warp writes at once fall in different banks.
  state_pitch = slab + 8;
  const int64_t state_bytes = converts(kernel, limits) ? tile_extent(layout, kRows) * state_pitch * result_bytes : 0;

  if (sweeps_of_depth(layout, kernel, limits) > 1) {  // A stage holds the left and the right factor of either product.
    const int64_t left = tile_extent(layout, kRows) * tile_extent(layout, kDepth);
    stage_elements = left + tile_extent(layout, kElements) * tile_extent(layout, kDepth);
    for (const Staging::Factor& factor : staging.factors) starts.push_back(factor.side == kRows ? 0 : left);
  } else {
    for (const Staging::Factor& factor : staging.factors) {
      int64_t& end = is_fixed(factor, kernel) ? fixed_elements : stage_elements;
      const size_t owner = owner_of_tile(starts.size(), layout, kernel);
      const auto copied = [&](int axis) { return copied_extent(factor, axis, layout, kernel); };
      const int64_t size =
          pipelined ? copied(factor.side) * copied(factor.summed) : elements_in_stage(factor, layout, kernel);
      starts.push_back(owner < starts.size() ? starts[owner] : std::exchange(end, end + size));
    }
  }
  const int64_t stage_bytes = stage_elements * size_of(staging.factor_type);
  const int64_t fixed_bytes = fixed_elements * size_of(staging.factor_type);
  if (pipelined) {
    // A block loses one unit of alignment to its barriers, and one to the driver. The limit allows for one of those.
    const auto room = [&](int blocks) {
      return ((limits.shared_bytes_on_request + kPanelAlignment) / blocks - 2 * kPanelAlignment - fixed_bytes -
              state_bytes) /
             stage_bytes;
    };
    // The more warpgroups a chain has on a multiprocessor, the more often one multiplies while others work on weights.
    while (kernel.is_chain() && room(pipelines + 1) > 1 && spare_registers(layout, kernel, limits, pipelines + 1) >= 0)
      ++pipelines;
    stages = std::clamp<int64_t>(room(pipelines), 2, kLongestPipeline);
    state_start = stages * stage_bytes / size_of(staging.result_type);
    bytes = stages * stage_bytes + fixed_bytes + state_bytes;
    return;
  }
  // A stage of a chain lasts for two products, so fewer hide the same latency.
  const int64_t wanted = !staging.fetches() ? 2
                         : is_thin(kernel)  ? thin_stages(layout, kernel, limits)
                                            : (stage_bytes >= kLargeStage ? 3 : 4) - (kernel.is_chain() ? 1 : 0);
  stages = std::clamp<int64_t>((limits.shared_bytes_on_request - fixed_bytes) / stage_bytes, 2, wanted);
  bytes = std::max(stages * stage_bytes + fixed_bytes, state_bytes);
}

RegisterLayout unit_layout(const Survey& kernel, const DeviceLimits& limits) {
  using enum Level;
  const int64_t lanes = staged_lanes(kernel, limits);
  if (!limits.gpu && kernel.is_chain()) return {{}, {{lanes, Vector}}, {}, {{lanes, Vector}}};
  if (!limits.gpu) return {{}, {{lanes, Vector}}, {}};
  const TensorCore* core = kernel.staging->tensor_core;
  if (core == nullptr) return {{{lanes, Vector}, {8, Lane}}, {{lanes, Vector}, {4, Lane}}, {{lanes, Vector}}};
  // One Fragment holds the right factor for two instructions.
  const RegisterLayout& sums = core->sums;
  std::vector<std::vector<RegisterLayout::Digit>> axes = {
      {{sums.extent(0, Lane), Lane}, {sums.extent(0, Register), Register}},
      {{sums.extent(1, Vector), Vector}, {sums.extent(1, Lane), Lane}, {2, Register}},
      {{core->left.size(1), Vector}}};
  if (kernel.is_chain()) axes.push_back(axes[kElements]);
  return RegisterLayout(axes);
}

int64_t state_registers(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  const int64_t in_row = layout.step(kElements, Level::Warp) * kernel.staging->states +
                         (kernel.is_chain() ? multiplied_extent(layout, kWidth, kernel) * kernel.staging->products : 0);
  const int64_t states = layout.step(kRows, Level::Warp) * in_row;
  return states * size_of(kernel.staging->state_type) / 4 / (limits.gpu ? kWarpLanes : 1);
}

int64_t spare_registers(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits, int blocks) {
  constexpr int64_t kWorkingRegisters = 32;
  const LaunchShape launch{
      .threads = static_cast<int>(tile_threads(layout)), .resident_blocks = blocks, .has_producer = true};
  // The assembler wants room for the widest instruction among the registers that a block starts with.
  const int64_t widest = std::max(tile_extent(layout, kElements), multiplied_extent(layout, kWidth, kernel)) / 2;
  if (launch.launched_registers() < widest + kWorkingRegisters) return -1;
  int64_t loaded_bytes = 0;
  for (const UOp& u : kernel.loads_between_products()) {
    if (kernel.graph.varies(u.src(1), kRows)) loaded_bytes += element_bytes(u);
  }
  const int64_t pairs = tile_extent(layout, kRows) * tile_extent(layout, kElements) / launch.threads;
  return launch.consumer_registers() - kWorkingRegisters - state_registers(layout, kernel, limits) -
         pairs * loaded_bytes / 4;
}

int64_t fixed_registers(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kMostHeld = 160;
  const int64_t bytes = SharedPlan(layout, kernel, limits).fixed_elements * size_of(kernel.staging->factor_type);
  const int64_t registers = bytes / 4 / tile_threads(layout);
  return state_registers(layout, kernel, limits) + registers <= kMostHeld ? registers : 0;
}

int64_t least_depth(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  return tile_threads(layout) * staged_lanes(kernel, limits) /
         std::min(tile_extent(layout, kRows), tile_extent(layout, kElements));
}

std::string staged_refusal(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits,
                           int64_t ladder_bytes) {
  const RegisterLayout unit = unit_layout(kernel, limits);
  const bool pipelined = is_pipelined(layout, kernel, limits);
  RegisterLayout expected = pipelined ? unit.with(kRows, Level::Cluster, layout.extent(kRows, Level::Cluster)) : unit;
  for (int axis = 0; axis < unit.rank(); ++axis) {
    const int64_t tile = tile_extent(layout, axis);
    const int64_t shortest = limits.gpu ? tile_extent(unit, axis) : unit.size(kElements);
    const bool is_of_instruction = pipelined && axis == (kernel.is_chain() ? kRows : kElements);
    if (!is_of_instruction && (tile != ceil_pow2(std::min(tile, kLongestTile)) || tile < shortest))
      return absl::StrCat("axis ", axis, " of a tile must be a power of 2 from ", shortest, " to ", kLongestTile);
    expected = expected.with(axis, Level::Register,
                             std::max(layout.extent(axis, Level::Register), unit.extent(axis, Level::Register)));
    const int outermost = kernel.communicates() ? kElements : kDepth;
    for (const Level level : {Level::Warp, Level::Grid, Level::Loop}) {
      const bool is_free = level == Level::Loop ? axis >= outermost
                                                : axis < kDepth || (axis == kWidth && level == Level::Warp) ||
                                                      (level == Level::Grid && axis == outermost);
      if (is_free) expected = expected.with(axis, level, layout.extent(axis, level));
    }
  }
  if (expected != layout)
    return absl::StrCat("it must be ", unit.str(), ", with more registers, or warps on the first two axes");
  if (limits.gpu && tile_threads(layout) > limits.threads_per_block) return "it has more warps than a block can";
  std::string reason = (kernel.is_chain() ? chain_refusal : tile_refusal)(layout, kernel, limits);
  if (!reason.empty() || !limits.gpu) return reason;
  // A pipeline's barriers come before its stages, which are aligned.
  const int64_t bytes = SharedPlan(layout, kernel, limits).bytes + ladder_bytes + (pipelined ? kPanelAlignment : 0);
  if (bytes <= limits.shared_bytes_on_request && ladder_bytes <= limits.shared_bytes_per_block) return "";
  return absl::StrCat("it needs ", bytes, " bytes of shared memory, and a block has ", limits.shared_bytes_on_request);
}

LaunchShape staged_launch(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits) {
  if (!limits.gpu) return {};
  // Unless it holds the most states, a thread needs about 128 registers: a few more should not cost a second block.
  constexpr int64_t kMostThreadsOfTwo = 256;
  const bool holds_most = kernel.staging->holds_most_states();
  LaunchShape launch{.threads = static_cast<int>(tile_threads(layout)),
                     .resident_blocks = !holds_most && tile_threads(layout) <= kMostThreadsOfTwo ? 2 : 1,
                     .requested_shared_bytes = static_cast<int>(SharedPlan(layout, kernel, limits).bytes)};
  if (is_pipelined(layout, kernel, limits)) {
    launch.cluster = static_cast<int>(layout.extent(kRows, Level::Cluster));
    launch.resident_blocks = SharedPlan(layout, kernel, limits).pipelines;
    launch.has_producer = true;
    return launch;
  }
  if (!kernel.is_chain()) return launch;
  // As many blocks of a chain as fit, so that one multiplies while another works on its weights.
  constexpr int64_t kWorkingRegisters = 56;
  const int64_t registers = state_registers(layout, kernel, limits) + fixed_registers(layout, kernel, limits) +
                            kWorkingRegisters * (holds_most ? 1 : 2);
  const int64_t fitting = std::min<int64_t>(limits.registers_per_multiprocessor / (registers * launch.threads),
                                            limits.shared_bytes_on_request / launch.requested_shared_bytes);
  launch.resident_blocks = static_cast<int>(std::clamp<int64_t>(fitting, 1, 8));
  return launch;
}

}  // namespace onepass
