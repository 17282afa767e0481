#include "rewrite/tensor/fix_groupings.h"

#include <bit>

#include "rewrite/layout/fixed_layouts.h"
#include "rewrite/rules.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/two_levels.h"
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

bool is_unfixed(const UOp& u) { return (u.is(Op::ReduceAxis) || u.is(Op::ScanAxis)) && !has_fixed_grouping(u); }

/// The last axis counts even if its size is 1, for it may be the batch.
Grouping grouping_for(const UOp& u) {
  const bool is_of_row = has_axis(u.arg<arg::Reduction>().axes, std::ssize(u.shape()) - 1);
  return is_of_row ? Grouping::OfRow : Grouping::OfColumn;
}

/// Whether it is too long for one cluster of a GPU.
bool needs_parts(const UOp& u, Grouping grouping, const DeviceLimits& limits) {
  const int64_t length = ir::reduced_size(u.src(0).shape(), u.arg<arg::Reduction>().axes);
  return limits.gpu && fixed_parts(grouping, length, limits) > 1;
}

UOp in_two_levels(const UOp& u, const DeviceLimits& limits) {
  if (!is_unfixed(u) || u.size() == 0 || std::ssize(u.shape()) >= kMaxRank) return u;
  const OriginScope origin(u.origin());
  const arg::Reduction& reduction = u.arg<arg::Reduction>();
  // Such a scan reads its input twice, so columns too take that way only at the length at which rows do.
  if (u.is(Op::ScanAxis)) {
    const int64_t block =
        ir::block_length(u.shape()[std::countr_zero(reduction.axes)], /*longest=*/8192, /*alignment=*/8);
    return needs_parts(u, Grouping::OfRow, limits) ? scan_in_blocks(u, block) : u;
  }
  const bool may_deal =
      grouping_for(u) == Grouping::OfColumn && std::has_single_bit(reduction.axes) && !reduction.combiner->is_ordered;
  return may_deal && needs_parts(u, Grouping::OfColumn, limits) ? reduce_in_columns(u) : u;
}

UOp fix_reduction(const UOp& u, const DeviceLimits& limits) {
  if (u.is(Op::Pin)) return ir::stored(u.src(0));
  if (!is_unfixed(u)) return u;
  const UOp fixed = with_grouping(u, grouping_for(u));
  // A kernel that is split can have no later pass.
  return u.is(Op::ReduceAxis) && needs_parts(u, grouping_for(u), limits) ? ir::stored(fixed) : fixed;
}

}  // namespace

UOps fix_groupings(std::span<const UOp> outputs, const DeviceLimits& limits) {
  const auto apply = [&](std::span<const UOp> graph, UOp (*step)(const UOp&, const DeviceLimits&)) {
    return transform(graph, [&](const UOp& u, UOps src) { return step(u.with_src(std::move(src)), limits); });
  };
  const UOps products =
      transform(outputs, [](const UOp& u, UOps src) { return fix_product(u.with_src(std::move(src))); });
  return apply(apply(expand_rules()(products), in_two_levels), fix_reduction);
}

}  // namespace onepass
