#pragma once

#include "rewrite/lower/ladder.h"
#include "rewrite/lower/scope.h"

namespace onepass {

/// The one pass of a chain along its rows, inside `outer`. It defines in `rows` the members that have no width, and
/// carries out `stores`, which have one.
void run_chain_on_gpu(Context& context, Scope& rows, const Loop& outer, Ladder& ladder, const UOps& stores);

/// All the effects of a chain's block.
UOp run_chain_on_cpu(Context& context);

}  // namespace onepass
