#include "rewrite/tensor/scatter.h"

#include <algorithm>
#include <limits>

#include "uop/build.h"
#include "uop/fail.h"

namespace onepass::ir {
namespace {

UOp number_like(const UOp& like, int64_t value) { return scalar(encode(value, like.dtype()), like.dtype()); }

UOp is_within(const UOp& position, int64_t size) {
  return less_equal(constant_like(position, 0), position) & less(position, number_like(position, size));
}

/// 0, 1, ... along one axis of a shape that is otherwise all ones.
UOp positions(size_t rank, int axis, int64_t size) {
  Dims shape(rank, 1);
  shape[axis] = size;
  return iota(size <= std::numeric_limits<int32_t>::max() ? DType::Int32 : DType::Int64, shape);
}

/// The first `length` elements along an axis.
UOp head(const UOp& x, int axis, int64_t length) {
  Dims shape = x.shape();
  shape[axis] = std::min(shape[axis], length);
  return shape == x.shape() ? x : view(x, shape, {contiguous_strides(x.shape())});
}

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
  if (mark == 0 && length >= size) return head(x, axis, size);
  UOp from = positions(x.shape().size(), axis, size);
  if (mark != 0) from = from - number_like(from, mark);
  UOp shifted = where(is_within(from, std::min(length, size)), gather(x, from, axis), constant_like(x, fill));
  differentiate_as_shift(shifted, x, axis, mark);
  return shifted;
}

void differentiate_as_shift(const UOp& shifted, const UOp& x, int axis, int64_t mark) {
  if (!x.requires_grad()) return;
  const Dims& shape = shifted.shape();
  const Dims strides = contiguous_strides(shape);
  UOps sources = {expand(constant_like(x, 0), shape), head(x, axis, shape[axis] - mark)};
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
  if (x.shape().size() == kMaxRank) fail("grad: the limit of the rank of a gather is ", kMaxRank - 1);
  const auto with_new_axis = [axis](const UOp& u) {
    Dims shape = u.shape();
    shape.insert(shape.begin() + axis + 1, 1);
    return reshaped(u, shape);
  };
  const UOp place = positions(x.shape().size() + 1, axis + 1, size);
  const UOp wide = cast(index, DType::Int64);
  const UOp chosen = cast(min(max(wide, constant_like(wide, 0)), number_like(wide, size - 1)), place.dtype());
  const UOp terms = where(equal(with_new_axis(chosen), place), with_new_axis(x), constant_like(x, 0));
  Dims shape = x.shape();
  shape[axis] = size;
  return reshaped(summed(terms, AxisSet{1} << axis), shape);
}

}  // namespace onepass::ir
