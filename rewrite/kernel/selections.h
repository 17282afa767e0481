#pragma once

#include "rewrite/kernel/kernel.h"

namespace onepass {

/// The axis along which the source of a kernel's Sort varies, while its results lie along the elements. No layout has
/// it: what lies beneath the Sort is lowered as a kernel with these as its elements.
constexpr int kCandidates = kAxisCount;

/// A member of the kernel's one Sort; null if it has none.
UOp sort_in(const Dependence& graph);
UOps thresholds_in(const Dependence& graph);
inline bool selects(const Dependence& graph) { return sort_in(graph) || !thresholds_in(graph).empty(); }

/// Whether two reductions of a tensor graph may be in one kernel: a Sort shares it with no other selection, a
/// search of a softmax only with plain reductions, and a fixed grouping only with those that have the same layout and
/// ladder.
bool may_share_kernel(const UOp& a, const UOp& b);

/// The elements of its source that the element `at` of a tensor graph's Sort is chosen from.
Index candidate_for(const UOp& sort, const Index& at);

inline int64_t candidates_of(const UOp& sort) { return Index(sort.src(1)).span(); }
/// The kernel, merged, whose one store is of the elements that `sort` chooses from. It has no memory to go to.
Kernel kernel_beneath(const UOp& sort, int64_t rows);

}  // namespace onepass
