#pragma once

#include "rewrite/lower/loop.h"
#include "rewrite/lower/placement.h"
#include "uop/combiner.h"

namespace onepass {

/// The scan of a tile, given as one state for each chunk, where one thread has the whole row; `loop` carries what came
/// before it. Only the end of a row is ever masked, so what lies there reaches no element that exists.
std::vector<UOps> scan_on_cpu(const Placement& threads, const Combiner& combiner, std::vector<UOps> tile, Loop& loop,
                              bool exclusive);

}  // namespace onepass
