#pragma once

#include "rewrite/lower/scope.h"

namespace onepass {

/// The first rung of a reduction: the states of what a thread holds of `axis` in a scope, each merged into its
/// `initial` if that is given. Of a vector along the axis, `kept_lanes` lanes keep a state of their own.
States fold_tile(Scope& scope, const UOp& reduction, int axis, const UOps& initial = {}, int kept_lanes = 1);

/// The states of what all lanes of a warp hold of a row, given a way to merge theirs. The whole of that is one tile
/// for `summarise`, whose simple folds cross the lanes more cheaply than the state would.
using AcrossLanes = std::function<UOps(const Combiner&, const UOps& state)>;
States fold_warp_tile(Scope& scope, const UOp& reduction, AcrossLanes across_lanes);

/// The identity of a reduction, for each state that `fold_tile` gives.
States empty_states(const Scope& scope, const UOp& reduction, int axis);

/// The same fold over all trips of a loop, from the identity or from `initial`. They can be read once it is closed.
class Carried {
 public:
  Carried(Scope& scope, const UOp& reduction, int axis, Loop& loop, const UOps& initial = {})
      : loop_(loop), states_(empty_states(scope, reduction, axis)) {
    const UOps carried = loop.repeats() ? loop.carry(initial.empty() ? states_.all : initial, scope.lanes()) : initial;
    const UOps next = fold_tile(scope, reduction, axis, carried).all;
    loop.update(carried, next);
    states_.all = loop.repeats() ? carried : next;
  }
  [[nodiscard]] States result() const { return {states_.counts, loop_.result(states_.all)}; }

 private:
  const Loop& loop_;
  States states_;
};

/// `states`, each merged into what `earlier` holds at its point where `has_earlier`.
States after_earlier(const UOp& reduction, const std::vector<Tile>& earlier, const UOp& has_earlier,
                     const States& states);

/// Merges the lanes of a state by halves.
UOps fold_lanes(const Combiner& combiner, UOps state, int lanes);

/// The combiner of all of these states side by side, so that they can climb the ladder together.
CombinerPtr combiner_for(const UOp& reduction, const States& states);

}  // namespace onepass
