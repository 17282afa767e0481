#include "rewrite/tensor/scatter.h"

#include <algorithm>
#include <bit>

#include "rewrite/tensor/along.h"
#include "uop/fail.h"

namespace onepass::ir {
namespace {

/// A view's elements in the order in which they lie in what it reads, each once.
struct Sorted {
  Sorted(const UOp& x, const arg::Strides& viewed) : offset(viewed.offset) {
    AxisSet repeated = 0;
    AxisSet backward = 0;
    Dims order;
    for (size_t axis = 0; axis < x.shape().size(); ++axis) {
      const int64_t stride = viewed.strides[axis];
      if (x.shape()[axis] == 1) continue;
      if (stride == 0) repeated |= AxisSet{1} << axis;
      if (stride != 0) order.push_back(static_cast<int64_t>(axis));
      if (stride < 0) backward |= AxisSet{1} << axis;
      if (stride < 0) offset += stride * (x.shape()[axis] - 1);
    }
    std::ranges::sort(order, std::greater(), [&](int64_t axis) { return std::abs(viewed.strides[axis]); });

    elements = flipped(summed(x, repeated), backward);
    const Dims from = contiguous_strides(elements.shape());
    arg::Strides permutation;
    for (const int64_t axis : order) {
      sizes.push_back(x.shape()[axis]);
      strides.push_back(std::abs(viewed.strides[axis]));
      permutation.strides.push_back(from[axis]);
    }
    if (!std::ranges::is_sorted(order)) elements = view(elements, sizes, permutation);
  }

  UOp elements;  ///< Row-major in `sizes`, whatever its own shape.
  Dims sizes;
  Dims strides;  ///< Positive, and descending.
  int64_t offset;
};

}  // namespace

UOp flipped(const UOp& x, AxisSet axes) {
  arg::Strides backward{contiguous_strides(x.shape())};
  for (size_t axis = 0; axis < x.shape().size(); ++axis) {
    if (!has_axis(axes, axis)) continue;
    backward.offset += backward.strides[axis] * (x.shape()[axis] - 1);
    backward.strides[axis] *= -1;
  }
  return backward.offset == 0 ? x : view(x, x.shape(), backward);
}

UOp summed(const UOp& x, AxisSet axes) { return axes == 0 ? x : composite(Op::Sum, x, axes, x.dtype()); }

UOp shift(const UOp& x, int axis, int64_t mark, int64_t size, double fill) {
  const int64_t length = x.shape()[axis];
  if (mark == 0 && length >= size) return sliced(x, axis, 0, size);
  UOp from = positions(x.shape().size(), axis, size);
  if (mark != 0) from = from - coordinate(mark, from.dtype());
  UOp shifted = where(is_within(from, std::min(length, size)), gather(x, from, axis), constant_like(x, fill));
  differentiate_as_shift(shifted, x, axis, mark);
  return shifted;
}

void differentiate_as_shift(const UOp& shifted, const UOp& x, int axis, int64_t mark) {
  if (!x.requires_grad()) return;
  const Dims& shape = shifted.shape();
  const Dims strides = contiguous_strides(shape);
  UOps sources = {expand(constant_like(x, 0), shape),
                  sliced(x, axis, 0, std::min(x.shape()[axis], shape[axis] - mark))};
  shifted.differentiate_as(
      {Op::Assign, x.dtype(), shape, std::move(sources), arg::Strides{strides, mark * strides[axis]}});
}

UOp ahead(const UOp& x, const UOp& distance) {
  const UOp from = iota(DType::Int64, {x.size()}) + distance;
  const UOp found = gather(reshaped(x, from.shape()), from, 0);
  return reshaped(where(is_within(from, x.size()), found, constant_like(x, 0)), x.shape());
}

// From the innermost axis out, each block of elements is padded to the stride at which it repeats.
UOp scatter(const UOp& x, const Dims& shape, const arg::Strides& strides) {
  const int64_t total = product(shape);
  Sorted sorted(x, strides);
  UOp blocks = sorted.elements;
  int64_t length = 1;  // Of a block,
  int64_t reach = 1;   // and of what is left of it without the zeros at its end.
  int64_t offset = sorted.offset;
  const auto pad = [&](int64_t mark, int64_t size) {
    if (mark != 0 || size != length) blocks = shift(reshaped(blocks, {blocks.size() / length, length}), 1, mark, size);
  };
  for (size_t axis = sorted.sizes.size(); axis-- > 0;) {
    const int64_t stride = sorted.strides[axis];
    if (stride < reach) {  // The blocks overlap, which only a user's own strides can make them do.
      const UOp index = view(iota(DType::Int64, {total}), x.shape(), strides);
      return reshaped(scatter(reshaped(x, {x.size()}), reshaped(index, {x.size()}), 0, total), shape);
    }
    // The part of the offset that fits in a block needs no padding of its own.
    const auto is_multiple = [stride](int64_t outer) { return outer % stride == 0; };
    const bool fits =
        offset % stride + reach <= stride && std::all_of(&sorted.strides[0], &sorted.strides[axis], is_multiple);
    const int64_t mark = fits ? offset % stride : 0;
    pad(mark, stride);
    offset -= mark;
    reach += mark + (sorted.sizes[axis] - 1) * stride;
    length = sorted.sizes[axis] * stride;
  }
  pad(offset, total);
  return reshaped(blocks, shape);
}

UOp scatter(const UOp& x, const UOp& index, int axis, int64_t size) {
  // With one index for each row there is nothing to add up, and the mask fuses wherever the result is read.
  if (x.shape()[axis] == 1)
    return where(equal(clamped(index, size), positions(x.shape().size(), axis, size)), x, constant_like(x, 0));
  const UOp terms = cast(x, compute_type(x.dtype()));
  return cast(reduce_by_key(Combiner::of(Op::Add, terms.dtype()), {terms}, index, axis, size)[0], x.dtype());
}

UOps reduce_by_key(const CombinerPtr& combiner, UOps sources, const UOp& key, int axis, int64_t size) {
  if (sources[0].shape().size() == kMaxRank) fail("scatter: the limit of the rank is ", kMaxRank - 1);
  const Dims shape = resized(sources[0].shape(), axis, size);
  sources.push_back(key);
  UOps members;
  for (const UOp& member : combiner->identity) {
    const arg::Reduction reduction{combiner, AxisSet{1} << axis, static_cast<int>(members.size())};
    members.emplace_back(Op::ReduceByKey, member.dtype(), shape, sources, reduction);
  }
  return members;
}

UOp scattered(const UOp& base, const UOp& x, const UOp& index, int axis) {
  if (base.shape().size() == kMaxRank) fail("scatter: the limit of the rank is ", kMaxRank - 1);
  return {Op::Scatter, base.dtype(), base.shape(), {base, x, index}, arg::Id{axis}};
}

UOp gradient_of_keyed(const UOp& u, size_t source, const UOp& g) {
  if (u.is(Op::Scatter)) {
    const auto axis = static_cast<int>(u.arg<arg::Id>().value);
    // As in PyTorch, an element that a later one overwrites gets a gradient too.
    if (source == 1) return gather(g, u.src(2), axis);
    return scattered(g, expand(constant_like(g, 0), u.src(1).shape()), u.src(2), axis);
  }
  const auto& reduction = u.arg<arg::Reduction>();
  const int axis = std::countr_zero(reduction.axes);
  const UOp& x = u.src(0);
  const UOp& key = u.src(1);
  if (reduction.combiner->single_op() == Op::Add) return gather(g, key, axis);

  // The product of the others is that of their nonzero factors, times their zeros. One zero keeps its own derivative.
  const auto of_group = [&](Op op, const UOp& terms) {
    return gather(reduce_by_key(Combiner::of(op, terms.dtype()), {terms}, key, axis, u.shape()[axis])[0], key, axis);
  };
  const UOp is_zero = equal(x, constant_like(x, 0));
  const UOp factor = where(is_zero, constant_like(x, 1), x);
  const auto sum_of_others = [&](const UOp& terms) { return of_group(Op::Add, terms) - terms; };
  const UOp zeros = sum_of_others(cast(is_zero, DType::Int32));
  const UOp one_zero = sum_of_others(where(is_zero, x, constant_like(x, 0)));
  const UOp rest = where(equal(zeros, constant_like(zeros, 1)), one_zero, cast(~cast(zeros, DType::Bool), x.dtype()));
  return gather(g, key, axis) * (of_group(Op::Mul, factor) / factor * rest);
}

}  // namespace onepass::ir
