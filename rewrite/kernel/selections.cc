#include "rewrite/kernel/selections.h"

#include <algorithm>

#include "rewrite/kernel/frame.h"
#include "rewrite/kernel/join.h"
#include "rewrite/rules.h"
#include "rewrite/tensor/selection.h"
#include "uop/build.h"

namespace onepass {

UOp sort_in(const Dependence& graph) {
  const auto found = std::ranges::find(graph.nodes(), Op::Sort, &UOp::op);
  return found == graph.nodes().end() ? UOp() : *found;
}

UOps thresholds_in(const Dependence& graph) {
  return filter(graph.nodes(), [](const UOp& u) { return u.is(Op::Threshold); });
}

bool may_share_kernel(const UOp& a, const UOp& b) {
  if (has_fixed_grouping(a) || has_fixed_grouping(b))
    return grouping_of(a) == grouping_of(b) && a.op() == b.op() &&
           combiner_of(a).is_ordered == combiner_of(b).is_ordered;
  // A search reads its row in an order of its own, which a scan cannot follow.
  const auto disturbs = [](const UOp& search, const UOp& other) {
    return ir::searches_softmax(search) && !other.is(Op::ReduceAxis) && !ir::searches_softmax(other);
  };
  if (disturbs(a, b) || disturbs(b, a)) return false;
  if (!is_selection(a.op()) || !is_selection(b.op())) return true;
  return a.op() == b.op() && (a.is(Op::Threshold) || ir::members_of(a) == ir::members_of(b));
}

Index candidate_for(const UOp& sort, const Index& at) {
  const int axis = std::countr_zero(sort.arg<arg::Reduction>().axes);
  Dims strides = ir::contiguous_strides(sort.src(0).shape());
  const int64_t stride = std::exchange(strides[axis], 0);
  return at.restride(sort.shape(), strides) + Index::axis(kCandidates, sort.src(0).shape()[axis]) * stride;
}

Kernel kernel_beneath(const UOp& sort, int64_t rows) {
  Kernel kernel;
  kernel.extents[kRows] = rows;
  kernel.extents[kElements] = candidates_of(sort);
  std::vector<Index> axes(kCandidates + 1);
  axes[kRows] = kernel.axis(kRows);
  axes[kCandidates] = kernel.axis(kElements);
  const UOp x = transform(substitute_axes({&sort.src(0), 1}, axes), [](const UOp& u, UOps src) {
    if (!u.is(Op::Reduce)) return u.with_src(std::move(src));
    arg::Reduction along = u.arg<arg::Reduction>();
    along.axes = set_of(kElements);
    return UOp(Op::Reduce, u.dtype(), {}, std::move(src), std::move(along));
  })[0];
  const UOp nowhere(Op::DefineGlobal, x.dtype(), {}, {}, arg::Global{arg::Global::Use::Write, -1});
  kernel.stores = join(simplify_rules()(merge_rules()(UOps{store(nowhere, Index(), x)})));
  return kernel;
}

}  // namespace onepass
