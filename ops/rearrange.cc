#include "ops/rearrange.h"

#include <algorithm>

#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/internal/call.h"
#include "ops/internal/checked_index.h"

namespace onepass {

using api::Call;
using api::describe;

namespace {

int64_t length_along(Call& call, const Tensor& x, int64_t dim) {
  if (call.take(x).shape.empty()) call.fail<AxisError>(describe(x), " has no axes");
  return x.shape()[call.axis(x, dim)];
}

/// `x` so many times along `axis`: as a whole, or each slice in a row.
Tensor repeated(const Call& call, const Tensor& x, int axis, int64_t times, bool interleaved) {
  if (times < 0) call.fail("cannot repeat ", describe(x), " ", times, " times");
  const int new_axis = interleaved ? axis + 1 : axis;
  Shape shape = x.shape();
  shape.insert(shape.begin() + new_axis, times);
  return x.unsqueeze(new_axis).expand(shape).flatten(axis, axis + 1);
}

Tensor triangle(const char* name, const Tensor& x, int64_t diagonal, bool is_lower) {
  using namespace ir;
  Call call(name);
  const UOp value = call.value(x);
  if (x.rank() < 2) call.fail(describe(x), " must have two axes or more");
  const int64_t rows = x.size(-2);
  const int64_t columns = x.size(-1);
  const DType dtype = rows + columns <= INT32_MAX ? DType::Int32 : DType::Int64;
  const UOp column = iota(dtype, {columns});
  const UOp edge = iota(dtype, {rows, 1}) + api::integer(std::clamp(diagonal, -rows, columns), dtype);
  return call.result(
      ir::where(is_lower ? less_equal(column, edge) : less_equal(edge, column), value, constant_like(value, 0)));
}

/// `x` with a border along one axis. Neither width is negative.
Tensor bordered(const Call& call, const Tensor& x, int64_t axis, int64_t before, int64_t after, Padding mode) {
  const int64_t size = x.size(axis);
  const int64_t widest = mode == Padding::Reflect                 ? size - 1
                         : mode == Padding::Circular || size == 0 ? size
                                                                  : INT64_MAX;
  if (std::max(before, after) > std::max<int64_t>(widest, 0)) {
    call.fail("axis ", axis, " of ", describe(x), " is too short for the widths ", before, " and ", after);
  }
  if (before == 0 && after == 0) return x;
  switch (mode) {
    case Padding::Reflect:
      return cat({x.narrow(axis, 1, before).flip(axis), x, x.narrow(axis, size - 1 - after, after).flip(axis)}, axis);
    case Padding::Circular: return cat({x.narrow(axis, size - before, before), x, x.narrow(axis, 0, after)}, axis);
    default:
      return cat({repeat_interleave(x.narrow(axis, 0, 1), before, axis), x,
                  repeat_interleave(x.narrow(axis, -1, 1), after, axis)},
                 axis);
  }
}

}  // namespace

Tensors split_with_sizes(const Tensor& x, const Shape& sizes, int64_t dim) {
  Call call("split");
  const int64_t length = length_along(call, x, dim);
  const auto refuse = [&] {
    call.fail("the sizes ", describe(sizes), " do not divide up axis ", dim, " of ", describe(x));
  };
  Tensors pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > length - start) refuse();
    pieces.push_back(x.narrow(dim, start, size));
    start += size;
  }
  if (start != length) refuse();
  return pieces;
}

Tensors split(const Tensor& x, int64_t size, int64_t dim) {
  Call call("split");
  const int64_t length = length_along(call, x, dim);
  if (size < (length == 0 ? 0 : 1)) call.fail("cannot split ", describe(x), " into pieces of size ", size);
  if (length == 0) return {x};
  Shape sizes(length / size, size);
  if (length % size != 0) sizes.push_back(length % size);
  return split_with_sizes(x, sizes, dim);
}

Tensors chunk(const Tensor& x, int64_t chunks, int64_t dim) {
  Call call("chunk");
  const int64_t length = length_along(call, x, dim);
  if (chunks < 1) call.fail("cannot split ", describe(x), " into ", chunks, " chunks");
  return length == 0 ? Tensors(chunks, x) : split(x, (length - 1) / chunks + 1, dim);
}

Tensors unbind(const Tensor& x, int64_t dim) {
  Call call("unbind");
  Tensors slices(length_along(call, x, dim));
  for (int64_t i = 0; i < std::ssize(slices); ++i) slices[i] = x.select(dim, i);
  return slices;
}

Tensor repeat(const Tensor& x, const Shape& repeats) {
  Call call("repeat");
  if (repeats.size() < call.take(x).shape.size())
    call.fail(describe(repeats), " must have a count for each axis of ", describe(x));
  Tensor y = x;
  while (y.rank() < std::ssize(repeats)) y = y.unsqueeze(0);
  for (int axis = 0; axis < y.rank(); ++axis) y = repeated(call, y, axis, repeats[axis], /*interleaved=*/false);
  return y.clone();
}

Tensor repeat_interleave(const Tensor& x, int64_t repeats, std::optional<int64_t> dim) {
  Call call("repeat_interleave");
  call.take(x);
  const Tensor source = dim && x.rank() > 0 ? x : x.flatten();
  return repeated(call, source, call.axis(source, dim.value_or(0)), repeats, /*interleaved=*/true).clone();
}

Tensor repeat_interleave(const Tensor& x, const Tensor& repeats, std::optional<int64_t> dim,
                         std::optional<int64_t> output_size) {
  Call call("repeat_interleave");
  call.take(x);
  if (!is_integer(call.take(repeats).dtype))
    call.fail<DTypeError>("repeats is ", describe(repeats), "; it must hold integers");
  const Tensor source = dim && x.rank() > 0 ? x : x.flatten();
  const int axis = call.axis(source, dim.value_or(0));
  if (repeats.rank() > 1 || (repeats.numel() != 1 && repeats.numel() != source.size(axis))) {
    call.fail("repeats is ", describe(repeats), "; give one count, or one for each of the ", source.size(axis),
              " slices");
  }
  const Tensor counts = repeats.expand({source.size(axis)});
  const Tensor is_natural = (counts >= 0).all();
  const int64_t total = output_size ? *output_size : where(is_natural, counts.sum(), -1).item<int64_t>();
  if (total < 0) call.fail("a count, or output_size, is negative");
  const Tensor owners = searchsorted(counts.cumsum(0), arange(total, DType::Int64, x.device()), {.right = true});
  return source.index_select(axis, output_size ? where(is_natural & (counts.sum() == total), owners, -1) : owners);
}

Tensor roll(const Tensor& x, const Shape& shifts, const Shape& dims) {
  Call call("roll");
  call.take(x);
  if (dims.empty() && shifts.size() == 1) return roll(x.flatten(), shifts, {0}).reshape(x.shape());
  if (shifts.empty() || shifts.size() != dims.size())
    call.fail("give one shift for each of the axes ", describe(dims), ", not ", describe(shifts));
  Tensor y = x;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t length = length_along(call, x, dims[i]);
    const int64_t seam = length == 0 ? 0 : (length - shifts[i] % length) % length;
    y = cat({y.slice(dims[i], seam), y.slice(dims[i], 0, seam)}, dims[i]);
  }
  return y;
}

Tensor tril(const Tensor& x, int64_t diagonal) { return triangle("tril", x, diagonal, /*is_lower=*/true); }
Tensor triu(const Tensor& x, int64_t diagonal) { return triangle("triu", x, diagonal, /*is_lower=*/false); }

// As in PyTorch, a circular border comes from what cropping leaves, and the others from all of `x`.
Tensor pad(const Tensor& x, const Shape& widths, Padding mode) {
  Call call("pad");
  call.take(x);
  call.check_widths(x, widths);
  Shape crops = widths;
  for (int64_t& width : crops) width = std::min<int64_t>(width, 0);
  Tensor y = mode == Padding::Circular ? pad(x, crops) : x;
  for (size_t i = 0; i < widths.size(); i += 2) {
    y = bordered(call, y, -1 - static_cast<int64_t>(i / 2), widths[i] - crops[i], widths[i + 1] - crops[i + 1], mode);
  }
  return mode == Padding::Circular ? y : pad(y, crops);
}

}  // namespace onepass
