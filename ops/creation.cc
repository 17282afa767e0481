#include "ops/creation.h"

#include <cmath>

#include "device/runtime.h"
#include "ops/internal/convert.h"
#include "ops/interop/blob.h"

namespace onepass {

using api::Call;
using api::checked_shape;
using api::describe;
using api::stored_shape;
using namespace ir;

namespace {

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
  const api::Blob blob(call, shape, options.strides, dtype);
  auto memory = runtime_of(device).borrow(blob.start(call, data), blob.bytes, std::move(options.owner));
  memory->is_borrowed = true;
  UOp value = buffer(std::move(memory), api::stored_type(dtype), blob.node_shape());
  return api::make_tensor({device}, std::move(value), dtype, blob.window, options.read_only);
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
    call.fail<DTypeError>("cannot count in ", name_of(result), "; use a real number type");
  const int64_t count = count_steps(call, start, end, step, whole);

  // Each value is worked out in the widest type and rounded once. Integers wrap alike at every width, and as in
  // PyTorch they drop the fractions of the start and the step first.
  const DType counter = result == DType::Int32 ? DType::Int32 : DType::Int64;
  const DType wide = whole || is_integer(result) ? counter : DType::Float64;
  UOp value = ir::cast(iota(counter, {count}), wide);
  if (step.real() != 1) value = value * api::stored_scalar(step, wide);
  if (start.real() != 0) value = value + api::stored_scalar(start, wide);
  return call.result(ir::cast(value, result));
}

Tensor arange(Scalar end, std::optional<DType> dtype, Device device) { return arange(0, end, 1, dtype, device); }

}  // namespace onepass
