#include "ops/interop/blob.h"

#include <bit>

namespace onepass::api {
namespace {

/// Sets the window's offset so that the lowest element it shows is at 0, and returns how many elements it spans.
int64_t fit_to_span(const Call& call, Window& window) {
  if (window.size() == 0) return 0;
  int64_t span = 1;
  for (size_t axis = 0; axis < window.shape.size(); ++axis) {
    int64_t reach = 0;
    const int64_t room = kMaxElements - span;
    if (__builtin_mul_overflow(window.shape[axis] - 1, window.strides[axis], &reach) || reach > room || reach < -room) {
      call.fail("the shape ", describe(window.shape), " with strides ", describe(window.strides),
                " spans too many elements; the limit is 2^58");
    }
    span += std::abs(reach);
    if (reach < 0) window.offset -= reach;
  }
  return span;
}

}  // namespace

Dims checked_shape(const Call& call, const Shape& shape, DType dtype) {
  Dims dims = dims_of(shape);
  call.check_dtype(dtype);
  call.check_shape(dims, dtype);
  return dims;
}

Dims stored_shape(Dims shape, DType dtype) {
  if (is_complex(dtype)) shape.push_back(2);
  return shape;
}

Blob::Blob(const Call& call, const Shape& shape, const std::optional<Shape>& strides, DType dtype)
    : dtype(dtype), window(Window::row_major(checked_shape(call, shape, dtype))) {
  if (strides && strides->size() != shape.size()) {
    call.fail("the strides ", describe(*strides), " do not match the shape ", describe(shape),
              "; give one for each axis");
  }
  // Producers put any stride on an axis that is never stepped along.
  for (size_t axis = 0; strides && window.size() > 0 && axis < shape.size(); ++axis) {
    if (shape[axis] > 1) window.strides[axis] = (*strides)[axis];
  }
  bytes = fit_to_span(call, window) * size_of(dtype);
}

Dims Blob::node_shape() const {
  return stored_shape(window.is_contiguous() ? window.shape : Dims{static_cast<int64_t>(bytes) / size_of(dtype)},
                      dtype);
}

void* Blob::start(const Call& call, const void* first) const {
  const auto address = std::bit_cast<uintptr_t>(first);
  const int alignment = size_of(stored_type(dtype));
  if (bytes > 0 && address == 0) call.fail("the address of a tensor of shape ", describe(window.shape), " is null");
  if (bytes > 0 && address % alignment != 0) {
    call.fail("the address 0x", absl::Hex(address), " is not aligned to the ", alignment, " bytes that ",
              name_of(dtype), " needs");
  }
  return std::bit_cast<void*>(address - window.offset * size_of(dtype));
}

}  // namespace onepass::api
