#pragma once

#include "rewrite/lower/ladder.h"
#include "rewrite/lower/scope.h"

namespace onepass {

/// A Threshold of logits, found by the block that has their row. Its warps read the row once, and leave a maximum and a
/// total for each tile. A scan of those finds the tile, and a scan of that tile the position.
UOp search_softmax(Context& context, Scope& rows, Ladder& ladder, const UOp& threshold);

}  // namespace onepass
