#pragma once

#include "rewrite/layout/register_tensor.h"
#include "rewrite/lower/placement.h"
#include "uop/combiner.h"

namespace onepass {

/// The first rung of a reduction: the state of the elements that one thread holds, or the identity if it has none.
UOps fold_tile(const Placement& threads, const std::vector<Chunk>& chunks, const Combiner& combiner,
               const std::vector<RegisterTensor>& sources);

/// In a loop, a CPU keeps one state for each lane of a vector, and leaves them to `fold_lanes`. Otherwise this is 1.
int lanes_of_state(const Placement& threads);

/// Merges the lanes of a state by halves.
UOps fold_lanes(const Combiner& combiner, UOps state, int lanes);

/// `u`'s elementwise op on tiles.
RegisterTensor map_elementwise(const UOp& u, const std::vector<RegisterTensor>& operands);

}  // namespace onepass
