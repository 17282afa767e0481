#pragma once

#include "rewrite/lower/shared_tile.h"

/// Nested reductions whose operands are staged: the block copies a tile of each to shared memory, and its threads fold
/// those into the states that they hold. Each function serves one trip of `tiles`, which goes along the elements.
namespace onepass {

/// The shared memory that a GPU's block asks for, as factors.
inline UOp staging_memory(const Context& context) {
  const DType dtype = context.kernel.staging->factor_type;
  return ir::local(dtype, context.threads.launch.requested_shared_bytes / size_of(dtype), {kRequestedLocal});
}

/// Defines the nested reductions in `pairs`, a scope of the rows and elements that the layout gives this thread.
void fold_in_stages(Context& context, Scope& pairs, const Loop& tiles);

/// The states of the block's tile, left in shared memory for threads in another layout.
struct SharedStates {
  UOp memory;                     ///< Once they are there.
  std::vector<SharedTile> tiles;  ///< For each member of each nested reduction.
};
/// Only those of the current trip of `slabs`. See `SharedPlan`.
SharedStates share_states_on_gpu(Context& context, const Loop& tiles, const Loop& slabs);
SharedStates share_states_on_cpu(Context& context, const Loop& tiles);

/// A factor as shared memory holds it, for the chunks of a scope. Past the end of its sum it is 0.
inline Tile staged_factor(const Staging::Factor& factor, DType dtype, Scope& scope) {
  const Tile tile = scope.value(factor.value).to(dtype);
  return {scope.counts(factor.axes()), [&](const Point& point) {
            const UOp& v = tile[point];
            const UOp& mask = scope.chunk(factor.summed, point).mask;
            const bool zeroed = ir::is_constant(mask, 1) || (factor.value.is(Op::Load) && v.size() >= mask.size());
            return ir::widen(zeroed ? v : ir::where(mask, v, ir::constant_like(v, 0)),
                             scope.chunk(factor.along, point).lanes);
          }};
}

}  // namespace onepass
