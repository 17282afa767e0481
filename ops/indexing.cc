#include "ops/indexing.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "ops/elementwise.h"
#include "ops/internal/call.h"
#include "ops/internal/checked_index.h"
#include "ops/internal/promotion.h"
#include "ops/views.h"
#include "rewrite/tensor/coordinate.h"
#include "rewrite/tensor/scatter.h"

namespace onepass {

using api::Call;
using api::check_index_type;
using api::checked_index;
using api::describe;
using api::filled;
using api::integer;
using api::Window;
using api::with_an_axis;
using namespace ir;

namespace {

UOp checked_gather(const Call& call, const UOp& x, const UOp& index, int axis, arg::Fault fault) {
  check_index_type(call, index.dtype());
  Dims shape = x.shape();
  const int64_t size = std::exchange(shape[axis], index.shape()[axis]);
  call.check_shape(shape, x.dtype());
  if (product(shape) == 0) return filled(shape, constant(0, x.dtype()), {x});
  return ir::gather(x, checked_index(call, index, axis, size, fault), axis);
}

/// The positions along an axis that grows to `size`, for laying tensors out on it.
class Ruler {
 public:
  Ruler(size_t rank, int axis, int64_t size) : axis_(axis) {
    Dims shape(rank, 1);
    shape[axis] = size;
    position_ = iota(size <= std::numeric_limits<int32_t>::max() ? DType::Int32 : DType::Int64, shape);
  }

  [[nodiscard]] UOp before(int64_t mark) const { return less(position_, coordinate(mark, position_.dtype())); }
  /// `x`, which is not empty, starting at `mark`. Its two edges repeat over the rest of the axis, to be masked.
  [[nodiscard]] UOp place(const UOp& x, int64_t mark) const {
    UOp placed = ir::gather(x, mark == 0 ? position_ : position_ - coordinate(mark, position_.dtype()), axis_);
    differentiate_as_shift(placed, x, axis_, mark);
    return placed;
  }

 private:
  int axis_;
  UOp position_;
};

/// Joins by halves, so that the graph is shallow and an element is copied only a few times.
UOp join(std::span<const UOp> parts, int axis) {
  if (parts.size() == 1) return parts[0];
  const UOp left = join(parts.first(parts.size() / 2), axis);
  const UOp right = join(parts.subspan(parts.size() / 2), axis);
  const int64_t seam = left.shape()[axis];
  const Ruler ruler(left.shape().size(), axis, seam + right.shape()[axis]);
  return ir::where(ruler.before(seam), ruler.place(left, 0), ruler.place(right, seam));
}

Tensor concatenated(Call& call, const Tensors& tensors, int64_t dim) {
  // PyTorch lets a tensor of shape [0] join any others.
  const auto counts = [](const Tensor& x) { return x.rank() != 1 || x.numel() > 0; };
  DType dtype = DType::Bool;
  for (const Tensor& x : tensors) dtype = api::promote(dtype, call.take(x).dtype);
  const auto found = std::ranges::find_if(tensors, counts);
  const Tensor& first = found == tensors.end() ? tensors[0] : *found;
  if (first.rank() == 0) call.fail(describe(first), " has no axis to join along; use stack");
  const int axis = call.axis(first, dim);

  Dims shape = reduced_shape(first.impl().window.shape, api::axis_bit(axis));
  const Dims across = shape;
  shape[axis] = 0;
  UOps parts;
  UOps empty_parts;
  for (const Tensor& x : tensors) {
    const UOp part = call.value(x);
    (part.size() > 0 ? parts : empty_parts).push_back(cast(part, dtype));
    if (!counts(x)) continue;
    if (reduced_shape(part.shape(), api::axis_bit(axis)) != across) {
      call.fail("cannot join ", describe(first), " and ", describe(x), " along axis ", dim,
                "; the other sizes must match");
    }
    shape[axis] += part.shape()[axis];
    call.check_shape(shape, dtype);
  }
  return call.result(parts.empty() ? filled(shape, constant(0, dtype), empty_parts) : join(parts, axis));
}

}  // namespace

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  Call call("gather");
  Window from = with_an_axis(call.take(x).window);
  const Window at = with_an_axis(call.take(index).window);
  const int axis = call.axis(x, dim);
  if (index.numel() == 0) return call.result(filled(at.shape, constant(0, x.dtype()), {call.value(x)}));
  if (at.shape.size() != from.shape.size()) {
    call.fail("the index ", describe(index), " must have the rank of ", describe(x));
  }
  for (int other = 0; other < std::ssize(at.shape); ++other) {
    if (other == axis) continue;
    if (at.shape[other] > from.shape[other]) {
      call.fail("the index ", describe(index), " is larger than ", describe(x), " on axis ", other);
    }
    from.shape[other] = at.shape[other];
  }
  const UOp source = call.value(x, from);
  const UOp picked =
      checked_gather(call, source, call.value(index, api::without_repeats(at, axis)), axis, arg::Fault::Gather);
  return call.result(picked, index.impl().window.shape, x.dtype());
}

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  Call call("index_select");
  const Window from = with_an_axis(call.take(x).window);
  const Window list = with_an_axis(call.take(index).window);
  const int axis = call.axis(x, dim);
  if (index.rank() > 1) call.fail("the index ", describe(index), " must have at most one axis");
  if (x.rank() == 0 && index.numel() != 1) call.fail(describe(x), " takes one index, not ", index.numel());

  Window at{Dims(from.shape.size(), 1), Dims(from.shape.size(), 0), list.offset};
  at.shape[axis] = list.shape[0];
  at.strides[axis] = list.strides[0];
  const UOp source = call.value(x, from);
  const UOp selected = checked_gather(call, source, call.value(index, at), axis, arg::Fault::IndexSelect);
  return call.result(selected, x.rank() == 0 ? Dims{} : selected.shape(), x.dtype());
}

Tensor assign_at(const Tensor& x, int64_t dim, const Tensor& start, const Tensor& value) {
  Call call("assign_at");
  const Tensor::Impl& target = call.take_concrete(x);
  const Window whole = with_an_axis(target.window);
  const Window given = with_an_axis(call.take_concrete(value).window);
  const int axis = call.axis(x, dim);
  call.check_real(x);
  check_index_type(call, call.take_concrete(start).dtype);
  if (start.numel() != 1) call.fail("the start ", describe(start), " must have one element");
  call.check_writable(x);
  if (value.rank() != x.rank() || given.shape[axis] > whole.shape[axis]) {
    call.fail(describe(value), " must have the rank of ", describe(x), ", and be no longer on axis ", dim);
  }
  const Window first = whole.sliced(axis, 0, given.shape[axis]);
  call.check_expands(value, first.shape);
  if (first.size() == 0) return x;

  const int64_t room = whole.shape[axis] - first.shape[axis];
  const UOp last = integer(room, DType::Int64);
  const UOp asked = cast(call.value(start, Window{.offset = start.impl().window.offset}), DType::Int64);
  const UOp zero = constant_like(last, 0);
  const UOp nearest = min(max(checked_index(asked, zero, last, whole.shape[axis], arg::Fault::AssignAt), zero), last);
  const UOp elements = ir::expand(cast(call.value(value, given), x.dtype()), first.shape);
  target.base->assign(first, elements, nearest, room == 0 ? 1 : whole.strides[axis]);
  return x;
}

Tensor searchsorted(const Tensor& sorted, const Operand& values, const SearchOptions& options) {
  Call call("searchsorted");
  if (call.take(sorted).shape.empty()) call.fail(describe(sorted), " has no axis to search along");
  const Dims shape = values.tensor() != nullptr ? call.take(*values.tensor()).window.shape : Dims{};
  const Shape& rows = sorted.shape();
  if (rows.size() > 1 && (shape.size() != rows.size() || !std::equal(rows.begin(), rows.end() - 1, shape.begin()))) {
    call.fail("the values have the shape ", describe(shape), "; all but its last size must be those of ",
              describe(sorted));
  }
  if (options.sorter && call.take(*options.sorter).shape != rows) {
    call.fail("the sorter ", describe(*options.sorter), " must have the shape of ", describe(sorted));
  }
  const int64_t length = rows.back();
  const DType counter = length <= std::numeric_limits<int32_t>::max() ? DType::Int32 : DType::Int64;
  if (options.out_int32 && counter != DType::Int32) call.fail("int32 cannot hold the positions in ", describe(sorted));

  // Integers are compared in full, so that a value outside the dtype of `sorted` goes to an end.
  const DType common = result_type(sorted, values);
  const DType dtype = is_integer(common) && values.is_number() ? DType::Int64 : common;
  const UOp row = call.value(options.sorter ? sorted.gather(-1, *options.sorter) : sorted);
  const UOp value = reshaped(call.value(values, dtype), rows.size() == 1 ? Dims{product(shape)} : shape);
  const UOp one = constant(1, counter);
  UOp low = ir::expand(constant(0, counter), value.shape());
  UOp high = ir::expand(integer(length, counter), value.shape());
  for (auto steps = value.size() == 0 ? 0 : std::bit_width(static_cast<uint64_t>(length)); steps > 0; --steps) {
    const UOp middle = low + elementwise(Op::Shr, {high - low, one});
    const UOp probe = cast(ir::gather(row, middle, static_cast<int>(rows.size()) - 1), dtype);
    const UOp stops = (options.right ? less(value, probe) : less_equal(value, probe)) | equal(low, high);
    low = ir::where(stops, low, middle + one);
    high = ir::where(stops, middle, high);
  }
  const DType result = options.out_int32 ? DType::Int32 : DType::Int64;
  return call.result(cast(low, result), shape, result);
}

Tensor pad(const Tensor& x, const Shape& widths, Scalar value) {
  Call call("pad");
  Window kept = call.take(x).window;
  call.check_widths(x, widths);
  call.check_fits(value, x.dtype());

  Dims shape = kept.shape;
  Dims start(shape.size(), 0);
  for (size_t pair = 0; pair < widths.size() / 2; ++pair) {
    const int axis = static_cast<int>(shape.size() - 1 - pair);
    const auto [before, after] = std::pair(widths[2 * pair], widths[2 * pair + 1]);
    const int64_t size = shape[axis];
    if (std::min(before, after) < -size || std::max(before, after) > api::kMaxElements || before + size < -after) {
      call.fail("the widths ", before, " and ", after, " do not fit axis ", axis, " of ", describe(x));
    }
    const int64_t cropped = std::max<int64_t>(-before, 0);
    kept = kept.sliced(axis, cropped, size - cropped - std::max<int64_t>(-after, 0));
    start[axis] = before + cropped;
    shape[axis] = before + size + after;
  }
  call.check_shape(shape, x.dtype());

  UOp padded = call.value(x, kept);
  const UOp border = api::stored_scalar(value, x.dtype());
  if (kept.size() == 0) return call.result(filled(shape, border, {padded}));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] == kept.shape[axis]) continue;
    const Ruler ruler(shape.size(), axis, shape[axis]);
    const UOp inside = ~ruler.before(start[axis]) & ruler.before(start[axis] + kept.shape[axis]);
    padded = ir::where(inside, ruler.place(padded, start[axis]), border);
  }
  return call.result(padded);
}

Tensor cat(const Tensors& tensors, int64_t dim) {
  Call call("cat");
  if (tensors.empty()) call.fail("the list is empty; give at least one tensor");
  return concatenated(call, tensors, dim);
}

Tensor stack(const Tensors& tensors, int64_t dim) {
  Call call("stack");
  if (tensors.empty()) call.fail("the list is empty; give at least one tensor");
  Tensors slices;
  for (const Tensor& x : tensors) {
    if (const Shape& shape = call.take(x).shape; shape != tensors[0].shape()) {
      call.fail(describe(tensors[0]), " and ", describe(x), " must have the same shape");
    }
    slices.push_back(unsqueeze(x, call.axis(x, dim, x.rank() + 1)));
  }
  return concatenated(call, slices, dim);
}

}  // namespace onepass
