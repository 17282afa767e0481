#pragma once

#include "ops/internal/call.h"

namespace onepass::api {

/// `shape`, once it is known that a tensor of `dtype` can have it.
Dims checked_shape(const Call& call, const Shape& shape, DType dtype);
/// The shape of the node that holds a tensor.
Dims stored_shape(Dims shape, DType dtype);

/// How an array lies in the caller's memory.
struct Blob {
  /// Row-major if there are no strides.
  Blob(const Call& call, const Shape& shape, const std::optional<Shape>& strides, DType dtype);

  /// The shape of the node that holds all of its bytes.
  [[nodiscard]] Dims node_shape() const;
  /// Its lowest address, given that of its first element.
  [[nodiscard]] void* start(const Call& call, const void* first) const;

  DType dtype;
  Window window;  ///< Onto that node.
  size_t bytes;   ///< From its lowest element to its highest.
};

}  // namespace onepass::api
