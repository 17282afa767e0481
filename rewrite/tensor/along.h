#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "rewrite/tensor/coordinate.h"

/// Small pieces of tensor graphs that work along one axis. They serve before and after a graph is captured.
namespace onepass::ir {

/// An integer that depends on a size, and so is an argument of the kernel, in the dtype of `like`.
inline UOp size_like(const UOp& like, int64_t value) {
  return value == 0 ? constant_like(like, 0)
                    : variable(arg::Var::Role::Extent, encode(value, like.dtype()), like.dtype());
}

inline UOp is_within(const UOp& position, int64_t size) {
  return less_equal(coordinate(0, position.dtype()), position) & less(position, coordinate(size, position.dtype()));
}

inline UOp shift_left(const UOp& x, int bits) { return bits == 0 ? x : elementwise(Op::Shl, {x, size_like(x, bits)}); }
inline UOp shift_right(const UOp& x, int bits) { return bits == 0 ? x : elementwise(Op::Shr, {x, size_like(x, bits)}); }

/// A dtype for positions along an axis of `size`, with room to step past its end.
inline DType position_type(int64_t size) {
  return size <= std::numeric_limits<int32_t>::max() / 2 ? DType::Int32 : DType::Int64;
}

/// The nearest position to `index` along an axis of `size`.
inline UOp clamped(const UOp& index, int64_t size) {
  const UOp wide = position_type(size) == DType::Int64 ? cast(index, DType::Int64) : index;
  return cast(min(max(wide, constant_like(wide, 0)), size_like(wide, size - 1)), position_type(size));
}

inline Dims resized(Dims shape, int axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

/// 0, 1, ... along one axis of a shape that is otherwise all ones.
inline UOp positions(size_t rank, int axis, int64_t size) {
  return iota(position_type(size), resized(Dims(rank, 1), axis, size));
}

/// `length` elements along an axis, from `first` on and `step` apart.
inline UOp sliced(const UOp& x, int axis, int64_t first, int64_t length, int64_t step = 1) {
  if (length == x.shape()[axis] && step == 1) return x;
  Dims strides = contiguous_strides(x.shape());
  const int64_t stride = std::exchange(strides[axis], strides[axis] * step);
  return view(x, resized(x.shape(), axis, length), {strides, first * stride});
}

/// A length for blocks of an axis: an aligned one that leaves no rest, if there is one not much shorter than `longest`.
inline int64_t block_length(int64_t length, int64_t longest, int64_t alignment) {
  for (int64_t block = longest; block >= longest / 4; block -= alignment) {
    if (length % block == 0) return block;
  }
  return longest;
}

/// `x` with that axis cut into blocks of `width`, along a new axis after it.
inline UOp in_blocks(const UOp& x, int axis, int64_t width) {
  Dims shape = resized(x.shape(), axis, x.shape()[axis] / width);
  shape.insert(shape.begin() + axis + 1, width);
  return reshaped(x, shape);
}

inline UOp without_blocks(const UOp& x, int axis) {
  Dims shape = resized(x.shape(), axis, x.shape()[axis] * x.shape()[axis + 1]);
  shape.erase(shape.begin() + axis + 1);
  return reshaped(x, shape);
}

/// `x` with `fill` after its end, up to `size`.
inline UOp padded(const UOp& x, int axis, int64_t size, const UOp& fill) {
  if (size == x.shape()[axis]) return x;
  const UOp position = positions(x.shape().size(), axis, size);
  return where(less(position, coordinate(x.shape()[axis], position.dtype())), gather(x, position, axis), fill);
}

/// `x` as a matrix whose rows run along `axis`.
inline UOp as_rows(const UOp& x, int axis) {
  Dims shape = x.shape();
  Dims strides = contiguous_strides(shape);
  const int64_t length = shape[axis];
  for (Dims* dims : {&shape, &strides}) std::rotate(dims->begin() + axis, dims->begin() + axis + 1, dims->end());
  return reshaped(strides.back() == 1 ? x : view(x, shape, {strides}), {x.size() / length, length});
}

/// Undoes `as_rows` of a tensor of `shape`, for rows that may have another length.
inline UOp from_rows(const UOp& rows, const Dims& shape, int axis) {
  Dims strides = contiguous_strides(resized(shape, axis, 1));
  for (int64_t& stride : strides) stride *= rows.shape()[1];
  strides[axis] = 1;
  return view(rows, resized(shape, axis, rows.shape()[1]), {strides});
}

/// Whether a view with these strides shows all elements of `whole` in their order.
inline bool shows_all(const Dims& shape, const arg::Strides& window, const UOp& whole) {
  return product(shape) == whole.size() && window.offset == 0 && window.strides.size() == shape.size() &&
         std::ranges::equal(broadcast_strides(shape, shape), window.strides,
                            [](int64_t dense, int64_t stride) { return dense == 0 || dense == stride; });
}

/// Where each row of a View begins in the same row of its source, if it is a run of that.
inline std::optional<int64_t> start_of_rows(const UOp& view) {
  const auto& [strides, offset] = view.arg<arg::Strides>();
  if (view.shape().empty() || view.src(0).shape().empty()) return std::nullopt;
  Dims whole = view.shape();
  whole.back() = view.src(0).shape().back();
  const Dims dense = contiguous_strides(whole);
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (view.shape()[axis] > 1 && strides[axis] != dense[axis]) return std::nullopt;
  }
  const bool is_run = product(whole) == view.src(0).size() && offset + view.shape().back() <= whole.back();
  return is_run ? std::optional(offset) : std::nullopt;
}

/// The node whose row-major elements `u` repeats. For a user's node it needs the graph's lock.
inline const UOp& beneath_copies(const UOp& u) {
  const UOp* node = &u;
  while (node->is(Op::View) && shows_all(node->shape(), node->arg<arg::Strides>(), node->src(0))) node = &node->src(0);
  return *node;
}

/// `x`, in memory.
inline UOp stored(const UOp& x) { return {Op::Pin, x.dtype(), x.shape(), {x}, arg::Hint{}}; }

}  // namespace onepass::ir
