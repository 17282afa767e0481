#include "rewrite/tensor/two_levels.h"

#include <bit>

#include "rewrite/kernel/index.h"
#include "rewrite/tensor/along.h"
#include "uop/combiner.h"
#include "uop/limits.h"

namespace onepass {
namespace two_levels {
namespace {

UOps map(UOps members, absl::FunctionRef<UOp(const UOp&)> function) {
  for (UOp& member : members) member = function(member);
  return members;
}

}  // namespace
}  // namespace two_levels

UOp scan_in_blocks(const UOp& u) {
  using namespace ir;
  using namespace two_levels;
  const auto& [combiner, axes, member, exclusive] = u.arg<arg::Reduction>();
  const int axis = std::countr_zero(axes);
  const int64_t length = u.shape()[axis];
  const int64_t block = block_length(length, /*longest=*/8192, /*alignment=*/8);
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
