#pragma once

#include "rewrite/kernel/chain.h"

namespace onepass {

/// A comparison of integers, `left < right + slack`, without which an element adds nothing to a running state. One side
/// moves by 1 from each element to the next, and the other is any value of the row: a causal mask, the edge of a
/// window, or a length that is data.
struct Bound {
  UOp left;
  UOp right;
  int slack;
  bool is_end;  ///< It holds up to some element, rather than from one on.
  UOp proviso;  ///< It counts only if this is true in the row, or else at every element.
};

/// Bad data is an error even where it is masked, so these must also run for the elements that bounds leave out. There
/// are bounds only if each is the same for all rows, as those of a table of pages are.
UOps checks_of_elements(const Dependence& graph);

/// An element that a bound leaves out has a weight of 0. Its values are not read, so a NaN among them may not show.
std::vector<Bound> bounds_of(const RunningState& state, const Dependence& graph);

/// Whether the elements of a row at which `test` has this value follow each other with no gap.
bool holds_in_one_run(const UOp& test, bool value, const Dependence& graph);

}  // namespace onepass
