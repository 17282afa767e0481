#pragma once

#include "rewrite/lower/scope.h"
#include "uop/combiner.h"

namespace onepass {

/// The first rung of a reduction: the states of what a thread holds of `axis` in a scope, each merged into its
/// `initial` if that is given. Of a vector along the axis, `kept_lanes` lanes keep a state of their own.
States fold_tile(Scope& scope, const UOp& reduction, int axis, bool gpu, const UOps& initial = {}, int kept_lanes = 1);

/// The identity of a reduction, for each state that `fold_tile` gives.
States empty_states(const Scope& scope, const UOp& reduction, int axis);

/// Merges the lanes of a state by halves.
UOps fold_lanes(const Combiner& combiner, UOps state, int lanes);

/// The combiner of all of these states side by side, so that they can climb the ladder together.
CombinerPtr combiner_for(const UOp& reduction, const States& states);

}  // namespace onepass
