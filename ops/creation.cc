#include "ops/creation.h"

#include <bit>
#include <cmath>

#include "device/runtime.h"
#include "ops/internal/convert.h"

namespace onepass {

using api::Call;
using api::describe;
using api::Window;
using namespace ir;

namespace {

Dims checked_shape(const Call& call, const Shape& shape, DType dtype) {
  Dims dims = api::dims_of(shape);
  call.check_dtype(dtype);
  call.check_shape(dims, dtype);
  return dims;
}

/// The shape of the node that holds a tensor.
Dims stored_shape(Dims shape, DType dtype) {
  if (is_complex(dtype)) shape.push_back(2);
  return shape;
}

Tensor over(const Call& call, std::shared_ptr<Memory> memory, const Dims& shape, DType dtype) {
  return call.result(buffer(std::move(memory), api::stored_type(dtype), stored_shape(shape, dtype)), shape, dtype);
}

Tensor filled(const Call& call, const Shape& shape, const Scalar& value, DType dtype) {
  const Dims dims = checked_shape(call, shape, dtype);
  call.check_fits(value, dtype);
  const UOp element = api::stored_scalar(value, dtype);
  const Dims stored = stored_shape(dims, dtype);
  return call.result(ir::view(element, stored, {broadcast_strides(element.shape(), stored)}), dims, dtype);
}

Tensor filled_like(Call call, const Tensor& x, const Scalar& value) {
  const Tensor::Impl& like = call.take(x);
  return filled(call, like.shape, value, like.dtype);
}

/// Sets the window's offset so that the lowest element it shows is at 0, and returns how many elements it spans.
int64_t fit_to_span(const Call& call, Window& window) {
  if (window.size() == 0) return 0;
  int64_t span = 1;
  for (size_t axis = 0; axis < window.shape.size(); ++axis) {
    int64_t reach = 0;
    const int64_t room = api::kMaxElements - span;
    if (__builtin_mul_overflow(window.shape[axis] - 1, window.strides[axis], &reach) || reach > room || reach < -room) {
      call.fail("the shape ", describe(window.shape), " with strides ", describe(window.strides),
                " spans too many elements; the limit is 2^58");
    }
    span += std::abs(reach);
    if (reach < 0) window.offset -= reach;
  }
  return span;
}

/// How many of start, start + step, ... come before `end`.
int64_t count_steps(const Call& call, const Scalar& start, const Scalar& end, const Scalar& step, bool whole) {
  const auto refuse = [&](const char* reason) {
    call.fail("cannot go from ", start.real(), " to ", end.real(), " in steps of ", step.real(), ": ", reason);
  };
  if (!std::isfinite(start.real()) || !std::isfinite(end.real()) || !std::isfinite(step.real())) {
    refuse("all three must be finite");
  }
  if (step.real() == 0) refuse("the step must not be zero");
  // A long double holds the difference of any two int64 exactly; floats must round as they do in PyTorch.
  const long double steps = whole ? (static_cast<long double>(end.integer()) - start.integer()) / step.integer()
                                  : (end.real() - start.real()) / step.real();
  if (steps < 0) refuse("the step has the wrong sign");
  if (steps > api::kMaxElements) refuse("that is too many elements; the limit is 2^58");
  return static_cast<int64_t>(std::ceil(steps));
}

}  // namespace

Tensor from_blob(void* data, const Shape& shape, DType dtype, Device device, BlobOptions options) {
  const Call call("from_blob", device);
  Window window = Window::row_major(checked_shape(call, shape, dtype));
  if (options.strides && options.strides->size() != shape.size()) {
    call.fail("the strides ", describe(*options.strides), " do not match the shape ", describe(shape),
              "; give one for each axis");
  }
  // Producers put any stride on an axis that is never stepped along.
  for (size_t axis = 0; options.strides && window.size() > 0 && axis < shape.size(); ++axis) {
    if (shape[axis] > 1) window.strides[axis] = (*options.strides)[axis];
  }
  const int64_t span = fit_to_span(call, window);
  const DType stored = api::stored_type(dtype);
  if (span > 0 && data == nullptr) call.fail("the address of a tensor of shape ", describe(shape), " is null");
  if (const auto address = std::bit_cast<uintptr_t>(data); span > 0 && address % size_of(stored) != 0) {
    call.fail("the address 0x", absl::Hex(address), " is not aligned to the ", size_of(stored), " bytes that ",
              name_of(dtype), " needs");
  }

  void* lowest = static_cast<std::byte*>(data) - window.offset * size_of(dtype);
  auto memory = runtime_of(device).borrow(lowest, span * size_of(dtype), std::move(options.owner));
  UOp value =
      buffer(std::move(memory), stored, stored_shape(window.is_contiguous() ? window.shape : Dims{span}, dtype));
  return api::make_tensor({device}, std::move(value), dtype, std::move(window), options.read_only);
}

Tensor from_blob(const void* data, const Shape& shape, DType dtype, Device device, BlobOptions options) {
  options.read_only = true;
  return from_blob(const_cast<void*>(data), shape, dtype, device, std::move(options));
}

Tensor from_host(const void* data, const Shape& shape, DType dtype, Device device) {
  return from_host(data, product(checked_shape(Call("tensor"), shape, dtype)), dtype, shape, dtype, device);
}

Tensor from_host(const void* data, size_t count, DType from, const Shape& shape, DType dtype, Device device) {
  const Call call("tensor", device);
  const Dims dims = checked_shape(call, shape, dtype);
  const int64_t size = product(dims);
  api::check_convertible(call, from, dtype);
  if (!std::cmp_equal(count, size)) call.fail("the shape ", describe(shape), " needs ", size, " values, not ", count);
  if (size > 0 && data == nullptr) call.fail("the address of ", size, " values is null");

  Runtime& runtime = runtime_of(device);
  std::shared_ptr<Memory> memory = runtime.allocate(count * size_of(dtype));
  std::vector<std::byte> converted;
  if (from != dtype) {
    converted.resize(count * size_of(dtype));
    api::convert(data, from, converted.data(), dtype, size);
    data = converted.data();
  }
  if (size > 0) runtime.upload(*memory, data);
  return over(call, std::move(memory), dims, dtype);
}

Tensor empty(const Shape& shape, DType dtype, Device device) {
  const Call call("empty", device);
  const Dims dims = checked_shape(call, shape, dtype);
  return over(call, runtime_of(device).allocate(product(dims) * size_of(dtype)), dims, dtype);
}

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype, Device device) {
  return filled(Call("full", device), shape, value, dtype.value_or(value.dtype()));
}
Tensor zeros(const Shape& shape, DType dtype, Device device) { return filled(Call("zeros", device), shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype, Device device) { return filled(Call("ones", device), shape, 1, dtype); }

Tensor full_like(const Tensor& x, Scalar value) { return filled_like(Call("full_like"), x, value); }
Tensor zeros_like(const Tensor& x) { return filled_like(Call("zeros_like"), x, 0); }
Tensor ones_like(const Tensor& x) { return filled_like(Call("ones_like"), x, 1); }

Tensor arange(Scalar start, Scalar end, Scalar step, std::optional<DType> dtype, Device device) {
  const Call call("arange", device);
  const bool whole = !is_float(start.dtype()) && !is_float(end.dtype()) && !is_float(step.dtype());
  const DType result = dtype.value_or(whole ? DType::Int64 : DType::Float32);
  call.check_dtype(result);
  if (!is_integer(result) && !is_float(result))
    call.fail("cannot count in ", name_of(result), "; use a real number type");

  // Each value is worked out in the widest type and rounded once. Integers wrap alike at every width.
  const DType wide = !whole ? DType::Float64 : result == DType::Int32 ? DType::Int32 : DType::Int64;
  UOp value = ir::cast(iota(whole ? wide : DType::Int64, {count_steps(call, start, end, step, whole)}), wide);
  if (step.real() != 1) value = value * api::stored_scalar(step, wide);
  if (start.real() != 0) value = value + api::stored_scalar(start, wide);
  return call.result(ir::cast(value, result));
}

Tensor arange(Scalar end, std::optional<DType> dtype, Device device) { return arange(0, end, 1, dtype, device); }

}  // namespace onepass
