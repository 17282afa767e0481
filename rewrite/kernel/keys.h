#pragma once

#include "rewrite/kernel/frame.h"
#include "rewrite/kernel/kernel.h"

/// Kernels in which data says where an element goes, or how long a row is.
namespace onepass {

inline bool is_ragged(const UOp& u) { return std::holds_alternative<arg::Ragged>(u.arg()); }
/// Whether a tensor node reduces rows whose length is data. Its terms are mostly masked, and far too many to store.
inline bool reduces_ragged_rows(const UOp& u) {
  return u.is(Op::ReduceAxis) && u.src(0).is(Op::Where) && is_ragged(u.src(0).src(0));
}

/// The Store to `home` of the element `at` of the source of a node that `is_keyed`.
UOp keyed_store(const UOp& node, const UOp& home, const Index& at, ReadElement read);

/// The Tally or the ReduceByKey of a kernel; null if it has neither.
UOp find_keyed(const Dependence& graph);
/// The Clamp that is the key of such a node.
inline UOp key_of(const UOp& keyed) { return Index(keyed.src(keyed.is(Op::Tally) ? 0 : 1)).terms()[0].base; }
/// One of the comparisons that cut a kernel's rows short; null if it has none. See arg::Ragged.
UOp find_ragged(const Dependence& graph);
/// Such a kernel keeps the rows and the elements that it was fused with, and has layouts that take elements in order.
inline bool follows_keys(const Dependence& graph) { return find_keyed(graph) || find_ragged(graph); }

/// How much of a row of `length` there usually is.
int64_t usual_length(const Dependence& graph, int64_t length);
/// The lengths of a row, past the greatest of which the kernel has nothing to do. Empty if it needs the whole row.
UOps lengths_of_row(const Dependence& graph);

}  // namespace onepass
