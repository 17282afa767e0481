#include "rewrite/tensor/two_levels.h"

#include <bit>

#include "rewrite/cost.h"
#include "rewrite/kernel/index.h"
#include "rewrite/tensor/along.h"
#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {
namespace two_levels {
namespace {

UOps map(UOps members, absl::FunctionRef<UOp(const UOp&)> function) {
  for (UOp& member : members) member = function(member);
  return members;
}

}  // namespace
}  // namespace two_levels

UOp scan_in_blocks(const UOp& u, int64_t block) {
  using namespace ir;
  using namespace two_levels;
  const auto& [combiner, axes, member, exclusive] = u.arg<arg::Reduction>();
  const int axis = std::countr_zero(axes);
  const int64_t length = u.shape()[axis];
  UOps blocks;
  for (size_t i = 0; i < combiner->size(); ++i)
    blocks.push_back(
        in_blocks(padded(u.src(i), axis, ceil_div(length, block) * block, combiner->identity[i]), axis, block));

  // A scan's combiner need not say whether it commutes.
  const UOps totals = reduce_axes(combiner->single_op() ? combiner : combiner->in_order(), blocks, axes << 1);
  const UOps before = scan_axis(combiner, map(totals, [&](const UOp& x) { return without_blocks(x, axis); }), axes,
                                /*exclusive=*/true);
  const UOps all = (*combiner)(map(before, [&](const UOp& x) { return in_blocks(x, axis, 1); }),
                               scan_axis(combiner, blocks, axes << 1, exclusive));
  return sliced(without_blocks(expand(all[member], blocks[0].shape()), axis), axis, 0, length);
}

UOps shorten_column_scans(const UOps& outputs, const DeviceLimits& limits) {
  constexpr int64_t kFewestNeighbours = 8;
  constexpr int64_t kColumnsPerProcessor = 4;
  const auto shortened = [&](const UOp& u) {
    const int axis = std::countr_zero(u.arg<arg::Reduction>().axes);
    const int64_t length = u.shape()[axis];
    const int64_t block = ir::block_length(length, /*longest=*/256, /*alignment=*/1);
    const bool is_tall = product(std::span(u.shape()).subspan(axis + 1)) >= kFewestNeighbours &&
                         u.size() >= 4 * cost::elements_for_kernel(limits) &&
                         u.size() / length <= kColumnsPerProcessor * limits.multiprocessors;
    // With padding, the blocks' own scans would have to be stored.
    return is_tall && length % block == 0 && std::ssize(u.shape()) < kMaxRank ? scan_in_blocks(u, block) : u;
  };
  if (std::ranges::count(toposort(outputs), Op::Pin, &UOp::op) > 0) return outputs;
  return transform(outputs, [&](const UOp& old, UOps src) {
    const OriginScope origin(old.origin());
    const UOp u = old.with_src(std::move(src));
    return u.is(Op::ScanAxis) ? shortened(u) : u;
  });
}

UOp reduce_in_columns(const UOp& u) {
  using namespace ir;
  using namespace two_levels;
  const auto& [combiner, axes, member, exclusive] = u.arg<arg::Reduction>();
  const int axis = std::countr_zero(axes);
  const int64_t length = u.src(0).shape()[axis];
  // What is left over is never a lone element, which would not pass through the combiner's `summarise`.
  const int64_t rest = length % kWarpLanes == 1 ? kWarpLanes + 1 : length % kWarpLanes;
  const UOps dealt =
      map(u.src(), [&](const UOp& x) { return in_blocks(sliced(x, axis, 0, length - rest), axis, kWarpLanes); });
  const UOps columns = map(reduce_axes(combiner, dealt, axes), [&](const UOp& x) { return without_blocks(x, axis); });
  const UOps total = reduce_axes(combiner->for_states(), columns, axes);
  if (rest == 0) return total[member];
  const UOps last = map(u.src(), [&](const UOp& x) { return sliced(x, axis, length - rest, rest); });
  return expand((*combiner)(total, reduce_axes(combiner, last, axes))[member], u.shape());
}

}  // namespace onepass
