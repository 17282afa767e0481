#pragma once

#include "rewrite/kernel/survey.h"

/// On sm_90, a kernel whose factors are boxes may be pipelined: a producer fills the stages by TMA, and warpgroups
/// multiply them where they lie. The blocks of a cluster have neighbouring rows, and each copies its share of the right
/// factor to all of them.
namespace onepass {

/// Whether the kernel can be pipelined, and the layout holds its sums as a warpgroup's instructions do.
bool is_pipelined(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);
/// Whether several pipelines of a chain fit on a multiprocessor.
inline bool has_small_heads(const Survey& chain) { return chain.depth + chain.width <= 128; }
/// The instruction for the sums whose columns lie along this axis; or null.
const TensorCore* warpgroup_core(const RegisterLayout& layout, int columns, const Survey& kernel);
/// How often a block goes along the depth for one tile. Two products whose sums do not fit together take a sweep each,
/// and the first waits in 16 bits: a large tile copies less for each term than two small ones.
int sweeps_of_depth(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);
/// Whether only as many blocks are launched as run at once, each of which then takes one tile after another.
bool is_persistent(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);

/// For a product that is no chain: the best of those layouts, the fastest first.
std::vector<RegisterLayout> pipelined_layouts(const Survey& kernel, const DeviceLimits& limits);
/// Whether those beat a ring.
bool gains_from_pipeline(const Survey& kernel, const DeviceLimits& limits);

/// How much of one axis of a factor's tile a pipeline copies. A chain leaves out the lines past its depth or its width.
int64_t copied_extent(const Staging::Factor& factor, int axis, const RegisterLayout& layout, const Survey& kernel);

}  // namespace onepass
