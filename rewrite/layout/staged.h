#pragma once

#include "rewrite/kernel/survey.h"
#include "uop/program.h"

/// The layout of a kernel that stages the operands of its nested reductions. On the rows and the elements it says who
/// holds each state; a block has one tile of them at a time. On the depth it says how much of the operands a block
/// keeps in shared memory. A CPU's warps take turns. A chain has a fourth axis, the width; on a GPU, each of its warps
/// holds whole rows of a tile, and all of the depth and the width.
namespace onepass {

/// How far a block's tile reaches along an axis.
inline int64_t tile_extent(const RegisterLayout& layout, int axis) { return layout.step(axis, Level::Cluster); }

/// The threads of a GPU's block.
inline int64_t tile_threads(const RegisterLayout& layout) {
  return kWarpLanes * layout.extent(kRows, Level::Warp) * layout.extent(kElements, Level::Warp);
}

/// Whether the states pass through memory into another layout, `epilogue_layout`, for the rest of the kernel.
inline bool converts(const Survey& kernel, const DeviceLimits& limits) {
  return kernel.staging && !kernel.is_chain() && (!limits.gpu || !kernel.communicates());
}
/// It covers one tile, or on a GPU one slab of it. A GPU stores whole cache lines in it, and a CPU takes a row at a
/// time.
RegisterLayout epilogue_layout(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);

/// The axis along which a block moves from one stage of its factors to the next.
inline int staged_axis(const Survey& kernel) { return kernel.is_chain() ? kElements : kDepth; }
/// Whether a factor is the same in all stages.
inline bool is_fixed(const Staging::Factor& factor, const Survey& kernel) {
  return !has_axis(factor.axes(), staged_axis(kernel));
}
/// How much of an axis a warp multiplies. A chain leaves out the instructions past the end of its depth and its width.
int64_t multiplied_extent(const RegisterLayout& layout, int axis, const Survey& kernel);
inline int64_t tile_elements(const RegisterLayout& layout, const Staging::Factor& factor) {
  return tile_extent(layout, factor.side) * tile_extent(layout, factor.summed);
}

/// The number of the first factor that has the same tile as this one. The values of a chain may also be a factor of a
/// nested product, as keys are for the gradient of queries.
size_t owner_of_tile(size_t factor, const RegisterLayout& layout, const Survey& kernel);

/// What a GPU's block keeps in shared memory: first tiles of the factors, in `stages` sets, and perhaps then its
/// states. A producer does not wait for those to leave, so in a pipeline they have a place of their own, through which
/// they pass a slab of columns at a time.
struct SharedPlan {
  SharedPlan(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);

  absl::InlinedVector<int64_t, 6> starts;  ///< Of each factor's tile, in a stage or else among the fixed ones.
  int64_t stage_elements = 0;
  int64_t stages;
  int64_t fixed_elements = 0;  ///< After the stages, for the factors that are the same in all of them.
  int64_t slab;
  int64_t state_pitch;
  int64_t state_start = 0;  ///< In elements of `Staging::result_type`.
  int64_t bytes;
  int pipelines = 1;  ///< How many pipelined blocks share a multiprocessor.
};

/// What every layout is a multiple of.
RegisterLayout unit_layout(const Survey& kernel, const DeviceLimits& limits);
/// The 32-bit registers that the states of one thread take.
int64_t state_registers(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);
/// What a thread of a pipeline has left beside those and its work on them, with so many blocks on a multiprocessor.
int64_t spare_registers(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits, int blocks);
/// Those of the fragments of factors that are the same in all stages; 0 if a thread has no room to keep them.
int64_t fixed_registers(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);
/// The depth at which each thread of a GPU has a vector of each factor to load.
int64_t least_depth(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);

/// A tile adds its terms one after another. A long chain of them loses accuracy, and with few tiles most of the machine
/// would be idle meanwhile: so a great depth is split.
int64_t parts_of_depth(const Survey& kernel);

constexpr int64_t kLongestTile = 256;
constexpr int64_t kMostStateRegisters = 128;  ///< For one thread of a GPU.

/// As `refusal` and `launch_shape`. The ladder needs `ladder_bytes` of shared memory as well.
std::string staged_refusal(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits,
                           int64_t ladder_bytes);
LaunchShape staged_launch(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);

}  // namespace onepass
