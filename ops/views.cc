#include "ops/views.h"

#include <algorithm>

#include "ops/internal/call.h"

namespace onepass {

using api::axis_bit;
using api::Call;
using api::describe;
using api::Window;

namespace {

Tensor copied(Call& call, const Tensor& x) {
  return call.result(call.stored_value(x), x.impl().window.shape, x.dtype());
}

/// `shape` with its -1 worked out, checked to hold the elements of `x`.
Dims resolved_shape(const Call& call, const Tensor& x, const Shape& shape) {
  Dims dims = api::dims_of(shape);
  auto* const unknown = std::ranges::find(dims, -1);
  if (std::ranges::count(dims, -1) > 1) call.fail("only one size in ", describe(shape), " may be -1");
  if (unknown != dims.end()) *unknown = 1;
  call.check_shape(dims, x.dtype());
  if (unknown != dims.end()) {
    if (product(dims) == 0) call.fail("the -1 in ", describe(shape), " could be any size, because another is 0");
    *unknown = x.numel() / product(dims);
  }
  if (product(dims) != x.numel()) {
    call.fail("the ", x.numel(), " elements of ", describe(x), " do not fill the shape ", describe(shape));
  }
  return dims;
}

Tensor reshaped(Call& call, const Tensor& x, const Dims& shape) {
  if (std::optional<Window> window = x.impl().window.reshaped(shape)) return call.view(x, *std::move(window));
  return call.result(call.stored_value(x), shape, x.dtype());
}

/// An axis for the ops that a 0-d tensor has none for.
int real_axis(Call& call, const Tensor& x, int64_t dim) {
  if (call.take(x).shape.empty()) call.fail<AxisError>(describe(x), " has no axes");
  return call.axis(x, dim);
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  Call call("reshape");
  call.take(x);
  return reshaped(call, x, resolved_shape(call, x, shape));
}

Tensor view(const Tensor& x, const Shape& shape) {
  Call call("view");
  const Window& from = call.take(x).window;
  const Dims dims = resolved_shape(call, x, shape);
  std::optional<Window> window = from.reshaped(dims);
  // A trace may serve arguments of any strides. The copy is read-only, since a write to it would not reach them.
  if (const api::Base& base = *x.impl().base;
      !window && api::TraceScope::current() != 0 && (base.is_argument() || base.read_only())) {
    const Tensor copy = reshaped(call, x, dims);
    return api::make_tensor(copy.impl().base->place(), copy.impl().base->value(), x.dtype(), copy.impl().window, true);
  }
  if (!window) {
    call.fail(describe(x), " with strides ", describe(from.strides), " cannot become ", describe(shape),
              " without a copy; use reshape");
  }
  return call.view(x, *std::move(window));
}

Tensor flatten(const Tensor& x, int64_t start_dim, int64_t end_dim) {
  Call call("flatten");
  Dims shape = call.take(x).window.shape;
  const int first = call.axis(x, start_dim);
  const int last = call.axis(x, end_dim);
  if (first > last) call.fail("start_dim ", start_dim, " comes after end_dim ", end_dim, " in ", describe(x));
  if (shape.empty()) shape = {1};
  shape[last] = product(std::span(shape).subspan(first, last - first + 1));
  shape.erase(shape.begin() + first, shape.begin() + last);
  return reshaped(call, x, shape);
}

Tensor permute(const Tensor& x, const Shape& dims) {
  Call call("permute");
  const Window& from = call.take(x).window;
  if (std::ssize(dims) != x.rank() || call.named_axes(x, dims) != api::every_axis(x.rank())) {
    call.fail(describe(dims), " must name each axis of ", describe(x), " once");
  }
  Window window{.offset = from.offset};
  for (const int64_t dim : dims) {
    const int axis = call.axis(x, dim);
    window.shape.push_back(from.shape[axis]);
    window.strides.push_back(from.strides[axis]);
  }
  return call.view(x, std::move(window));
}

Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1) {
  Call call("transpose");
  Window window = call.take(x).window;
  const int a = call.axis(x, dim0);
  const int b = call.axis(x, dim1);
  if (a == b) return x;
  std::swap(window.shape[a], window.shape[b]);
  std::swap(window.strides[a], window.strides[b]);
  return call.view(x, std::move(window));
}

Tensor expand(const Tensor& x, const Shape& shape) {
  Call call("expand");
  const Window& from = call.take(x).window;
  Dims dims = api::dims_of(shape);
  for (size_t back = 1; back <= std::min(dims.size(), from.shape.size()); ++back) {
    if (int64_t& size = dims[dims.size() - back]; size == -1) size = from.shape[from.shape.size() - back];
  }
  call.check_expands(x, dims);
  return call.view(x, from.expanded(dims));
}

Tensor squeeze(const Tensor& x, const Axes& dim) {
  Call call("squeeze");
  const Window& from = call.take(x).window;
  AxisSet axes = dim.form() == Axes::Form::None ? api::every_axis(x.rank()) : call.named_axes(x, dim);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (from.shape[axis] != 1) axes &= ~axis_bit(axis);
  }
  return call.view(x, from.without(axes));
}

Tensor unsqueeze(const Tensor& x, int64_t dim) {
  Call call("unsqueeze");
  Window window = call.take(x).window;
  const int axis = call.axis(x, dim, x.rank() + 1);
  const int64_t stride = axis == x.rank() ? 1 : window.shape[axis] * window.strides[axis];
  window.shape.insert(window.shape.begin() + axis, 1);
  window.strides.insert(window.strides.begin() + axis, stride);
  return call.view(x, std::move(window));
}

Tensor slice(const Tensor& x, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) {
  Call call("slice");
  const int axis = real_axis(call, x, dim);
  if (step <= 0) call.fail("the step is ", step, ", but must be positive; reverse an axis with flip");
  const int64_t size = x.shape()[axis];
  const auto clipped = [size](int64_t bound) { return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size); };
  const int64_t first = clipped(start.value_or(0));
  const int64_t reach = clipped(end.value_or(size)) - first;
  return call.view(x, x.impl().window.sliced(axis, first, reach <= 0 ? 0 : (reach - 1) / step + 1, step));
}

Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length) {
  Call call("narrow");
  const int axis = real_axis(call, x, dim);
  const int64_t size = x.shape()[axis];
  const int64_t first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    call.fail<IndexError>("axis ", dim, " of ", describe(x), " does not have ", length, " elements from position ",
                          start);
  }
  return call.view(x, x.impl().window.sliced(axis, first, length));
}

Tensor select(const Tensor& x, int64_t dim, int64_t index) {
  Call call("select");
  const int axis = real_axis(call, x, dim);
  const int64_t size = x.shape()[axis];
  if (index < -size || index >= size)
    call.fail<IndexError>("index ", index, " is outside axis ", dim, " of ", describe(x));
  return call.view(x, x.impl().window.sliced(axis, index < 0 ? index + size : index, 1).without(axis_bit(axis)));
}

Tensor clone(const Tensor& x) {
  Call call("clone");
  call.take(x);
  return copied(call, x);
}

Tensor contiguous(const Tensor& x) {
  Call call("contiguous");
  return call.take(x).window.is_contiguous() ? x : copied(call, x);
}

Tensor flip(const Tensor& x, const Axes& dims) {
  Call call("flip");
  const Window& from = call.take(x).window;
  if (dims.form() == Axes::Form::None) call.fail("dims cannot be None; name the axes of ", describe(x), " to reverse");
  return copied(call, call.view(x, from.flipped(call.named_axes(x, dims))));
}

}  // namespace onepass
