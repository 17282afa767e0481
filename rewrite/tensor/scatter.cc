#include "rewrite/tensor/scatter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "rewrite/tensor/coordinate.h"
#include "uop/combiner.h"
#include "uop/fail.h"

namespace onepass::ir {
namespace {

UOp number_like(const UOp& like, int64_t value) { return scalar(encode(value, like.dtype()), like.dtype()); }

UOp is_within(const UOp& position, int64_t size) {
  return less_equal(coordinate(0, position.dtype()), position) & less(position, coordinate(size, position.dtype()));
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

/// `x`, in memory.
UOp stored(const UOp& x) { return {Op::Pin, x.dtype(), x.shape(), {x}, arg::Hint{}}; }

/// A bitonic sort, along an axis whose size is a power of two.
UOp sorted_along(UOp keys, int axis) {
  const int64_t size = keys.shape()[axis];
  const UOp position = cast(positions(keys.shape().size(), axis, size), DType::Int64);
  const auto has_bit = [&](int64_t bit) { return cast(position & number_like(position, bit), DType::Bool); };
  for (int64_t run = 2; run <= size; run *= 2) {
    for (int64_t distance = run / 2; distance > 0; distance /= 2) {
      const UOp other = gather(keys, elementwise(Op::Xor, {position, number_like(position, distance)}), axis);
      keys = stored(where(equal(has_bit(distance), has_bit(run)), min(keys, other), max(keys, other)));
    }
  }
  return keys;
}

/// The running sums of `x` along an axis, which begin anew wherever `starts` holds.
UOp segmented_sums(const UOp& x, const UOp& starts, int axis) {
  const CombinerPtr combiner =
      Combiner::make("segmented_sum", {boolean(false), constant(0, x.dtype())}, [](const UOps& l, const UOps& r) {
        return UOps{l[0] | r[0], where(r[0], r[1], l[1] + r[1])};
      });
  return scan_axis(combiner, {expand(starts, x.shape()), x}, AxisSet{1} << axis)[1];
}

/// For each of `wanted`, the element of `values` at the last of the sorted `keys` that equals it; 0 if none does.
UOp look_up(const UOp& keys, const UOp& values, const UOp& wanted, int axis) {
  Dims shape = keys.shape();
  const auto count = static_cast<uint64_t>(std::exchange(shape[axis], wanted.shape()[axis]));
  // A binary search. It may step past the end, where a Gather clamps.
  UOp found = expand(constant_like(wanted, 0), shape);
  for (auto step = static_cast<int64_t>(std::bit_ceil(count) / 2); step > 0; step /= 2) {
    const UOp next = found + number_like(found, step);
    found = where(less_equal(gather(keys, next, axis), wanted), next, found);
  }
  found = stored(found);
  return where(stored(equal(gather(keys, found, axis), wanted)), gather(values, found, axis), constant_like(values, 0));
}

/// `x` with that axis cut into blocks of `width`, along a new axis after it.
UOp in_blocks(const UOp& x, int axis, int64_t width) {
  Dims shape = x.shape();
  shape[axis] /= width;
  shape.insert(shape.begin() + axis + 1, width);
  return reshaped(x, shape);
}

UOp without_blocks(const UOp& x, int axis) {
  Dims shape = x.shape();
  shape[axis] *= shape[axis + 1];
  shape.erase(shape.begin() + axis + 1);
  return reshaped(x, shape);
}

// Two ways to add each element of `x` at its place in `chosen`, along an axis of `size`.

/// Each element of the result goes through all the places.
UOp scatter_by_comparing(const UOp& x, const UOp& chosen, int axis, int64_t size) {
  if (x.shape().size() == kMaxRank) fail("grad: the limit of the rank of a gather is ", kMaxRank - 1);
  const UOp place = positions(x.shape().size() + 1, axis + 1, size);
  const UOp hits = equal(in_blocks(cast(chosen, place.dtype()), axis, 1), place);
  return without_blocks(summed(where(hits, in_blocks(x, axis, 1), constant_like(x, 0)), AxisSet{1} << axis), axis);
}

/// The places are sorted and equal ones summed. The blocks of the result that hold any are then put together by
/// searching, and each block of the result searches among those.
UOp scatter_by_searching(const UOp& x, const UOp& chosen, int axis, int64_t size) {
  const size_t rank = x.shape().size();
  const auto up_to = [&](int64_t length) { return cast(positions(rank, axis, length), DType::Int64); };
  const int64_t count = x.shape()[axis];
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
  // A key is a place and then a position, which makes the sort stable.
  const UOp scale = number_like(chosen, padded);
  const UOp unsorted = shift(chosen, axis, 0, padded, static_cast<double>(size)) * scale + up_to(padded);
  const UOp keys = head(sorted_along(stored(unsorted), axis), axis, count);
  const UOp places = stored(keys / scale);
  const UOp terms = gather(cast(x, compute_type(x.dtype())), keys % scale, axis);
  const UOp starts = not_equal(places, shift(places, axis, 1, count, -1));
  const UOp sums = stored(cast(segmented_sums(terms, starts, axis), x.dtype()));

  // With this width, the two searches have about as much to do.
  const int64_t width = int64_t{1} << std::bit_width(static_cast<uint64_t>(size / count)) / 2;
  const UOp block = in_blocks(stored(places / number_like(places, width)), axis, 1);
  const UOp within = block * number_like(block, width) + cast(positions(rank + 1, axis + 1, width), DType::Int64);
  const UOp filled = stored(in_blocks(look_up(places, sums, without_blocks(within, axis), axis), axis, width));
  const UOp blocks = look_up(block, filled, in_blocks(up_to((size + width - 1) / width), axis, 1), axis);
  return head(without_blocks(blocks, axis), axis, size);
}

/// Their work, in comparisons. A load from a computed address takes as long as 16, and a launch as 2^18.
bool is_searching_cheaper(const UOp& x, const UOp& index, int axis, int64_t size) {
  const auto count = static_cast<double>(x.shape()[axis]);
  const auto indices = static_cast<double>(index.size());
  const double results = static_cast<double>(x.size()) / count * static_cast<double>(size);
  const double steps = std::ceil(std::log2(count));
  const double sorting = steps * (steps + 1) / 2 * (16 * indices + 0x1p18);
  const double searching = 2 * steps * 16 * indices * std::sqrt(static_cast<double>(size) / count);
  const bool keys_fit = static_cast<double>(size) * count < 0x1p52;
  return keys_fit && sorting + searching + 32 * (results + static_cast<double>(x.size())) < results * count;
}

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
  if (mark != 0) from = from - coordinate(mark, from.dtype());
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
  const UOp wide = cast(index, DType::Int64);
  const UOp chosen = min(max(wide, constant_like(wide, 0)), number_like(wide, size - 1));
  UOp compared = scatter_by_comparing(x, chosen, axis, size);
  if (!is_searching_cheaper(x, index, axis, size)) return compared;
  UOp searched = scatter_by_searching(x, chosen, axis, size);
  searched.differentiate_as(compared);
  return searched;
}

}  // namespace onepass::ir
