#pragma once

#include "rewrite/lower/loop.h"
#include "rewrite/lower/placement.h"

namespace onepass {

/// Splits each of a CPU's loops over a row in two: the trips whose tiles lie wholly inside it, which need no masks, and
/// then the rest. A mask costs a CPU more than the load that it guards.
UOp peel_masked_trips(const UOp& sink, const Placement& threads, Ids& ids);

}  // namespace onepass
