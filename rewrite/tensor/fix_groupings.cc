#include "rewrite/tensor/fix_groupings.h"

#include "rewrite/layout/fixed_layouts.h"
#include "rewrite/rules.h"
#include "rewrite/tensor/along.h"
#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {
namespace {

UOp with_grouping(const UOp& u, Grouping grouping) {
  const OriginScope origin(u.origin());
  arg::Reduction reduction = u.arg<arg::Reduction>();
  reduction.combiner = reduction.combiner->grouped(grouping);
  return {u.op(), u.dtype(), u.shape(), u.src(), std::move(reduction)};
}

/// A product is known by its op, since one of a single row has the graph of a plain reduction.
UOp fix_product(const UOp& u) {
  const OriginScope origin(u.origin());
  return u.is(Op::Matmul) ? expand_product(u, Grouping::OfProduct) : u;
}

/// The last axis counts even if its size is 1, for it may be the batch.
UOp fix_reduction(const UOp& u, const DeviceLimits& limits) {
  if (u.is(Op::Pin)) return ir::stored(u.src(0));
  if ((!u.is(Op::ReduceAxis) && !u.is(Op::ScanAxis)) || has_fixed_grouping(u)) return u;
  const Dims& shape = u.src(0).shape();
  const AxisSet axes = u.arg<arg::Reduction>().axes;
  const Grouping grouping = has_axis(axes, std::ssize(shape) - 1) ? Grouping::OfRow : Grouping::OfColumn;
  const UOp fixed = with_grouping(u, grouping);
  // A kernel that is split can have no later pass.
  const bool is_split =
      u.is(Op::ReduceAxis) && limits.gpu && fixed_parts(grouping, ir::reduced_size(shape, axes), limits) > 1;
  return is_split ? ir::stored(fixed) : fixed;
}

}  // namespace

UOps fix_groupings(std::span<const UOp> outputs, const DeviceLimits& limits) {
  const UOps products =
      transform(outputs, [](const UOp& u, UOps src) { return fix_product(u.with_src(std::move(src))); });
  return transform(expand_rules()(products),
                   [&](const UOp& u, UOps src) { return fix_reduction(u.with_src(std::move(src)), limits); });
}

}  // namespace onepass
