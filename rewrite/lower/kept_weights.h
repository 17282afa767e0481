#pragma once

#include "rewrite/lower/scope.h"

namespace onepass {

/// A softmax's weights are summed as measured from the maximum of a warp's tile, and then needed as measured from that
/// of the row. A thread with a small tile keeps the first, and scales them, rather than take each exponential twice.
///
/// `in_warp` are the states of `reduction` before they climbed the ladder. It returns the nodes that it has so worked
/// out.
UOpMap<Tile> rescaled_weights(Scope& elements, const Dependence& graph, const UOp& reduction, const States& in_warp);

}  // namespace onepass
