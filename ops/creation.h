#pragma once

#include "run.h"
#include "tensor.h"

namespace onepass {

struct BlobOptions {
  /// In elements, and row-major if absent. They may be zero or negative.
  std::optional<Shape> strides = std::nullopt;
  /// Kept until onepass no longer needs the memory. Without one, the caller keeps the memory alive until the work that
  /// uses it has finished.
  std::shared_ptr<void> owner = nullptr;
  bool read_only = false;  ///< `assign` then throws.
};

/// A tensor over the caller's memory on `device`, with no copy. `data` is the address of the first element. The memory
/// is read when a result that depends on it is realized, and never moves.
Tensor from_blob(void* data, const Shape& shape, DType dtype, Device device, BlobOptions options = {});
/// The same, read-only.
Tensor from_blob(const void* data, const Shape& shape, DType dtype, Device device, BlobOptions options = {});

/// A copy of row-major host memory that holds elements of `dtype`.
Tensor from_host(const void* data, const Shape& shape, DType dtype, Device device = default_device());
/// A copy of `count` host elements of type `from`, converted to `dtype`.
Tensor from_host(const void* data, size_t count, DType from, const Shape& shape, DType dtype, Device device);

/// A copy of `values` with the given shape, converted to `dtype` if that is given.
template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape, std::optional<DType> dtype = std::nullopt,
              Device device = default_device()) {
  if constexpr (std::is_same_v<T, bool>) {
    return tensor(std::vector<uint8_t>(values.begin(), values.end()), shape, dtype.value_or(DType::Bool), device);
  } else {
    return from_host(values.data(), values.size(), dtype_of<T>(), shape, dtype.value_or(dtype_of<T>()), device);
  }
}
/// A copy of `values` with one axis.
template <class T>
Tensor tensor(const std::vector<T>& values, std::optional<DType> dtype = std::nullopt,
              Device device = default_device()) {
  return tensor(values, Shape{static_cast<int64_t>(values.size())}, dtype, device);
}
template <class T>
Tensor tensor(std::initializer_list<T> values, std::optional<DType> dtype = std::nullopt,
              Device device = default_device()) {
  return tensor(std::vector<T>(values), dtype, device);
}

/// Uninitialised memory, allocated now.
Tensor empty(const Shape& shape, DType dtype = DType::Float32, Device device = default_device());

// The rest are lazy, and take no memory unless they are realized themselves.

/// The dtype is by default bool, int64 or float32, like `value`.
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = std::nullopt,
            Device device = default_device());
Tensor zeros(const Shape& shape, DType dtype = DType::Float32, Device device = default_device());
Tensor ones(const Shape& shape, DType dtype = DType::Float32, Device device = default_device());
/// These take `x`'s shape, dtype and device. They also work inside a Reducer's functions.
Tensor full_like(const Tensor& x, Scalar value);
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);

/// start, start + step, ..., up to but without `end`. The dtype is by default float32 if any of the three is a float,
/// else int64. An integer dtype drops the fractions of `start` and `step` once the elements are counted.
Tensor arange(Scalar start, Scalar end, Scalar step = 1, std::optional<DType> dtype = std::nullopt,
              Device device = default_device());
Tensor arange(Scalar end, std::optional<DType> dtype = std::nullopt, Device device = default_device());

}  // namespace onepass
