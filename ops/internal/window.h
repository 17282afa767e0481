#pragma once

#include <optional>

#include "uop/build.h"

namespace onepass::api {

/// Which of a value's row-major elements a tensor shows, and in what arrangement.
struct Window {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  static Window row_major(const Dims& shape) { return {shape, ir::contiguous_strides(shape)}; }

  [[nodiscard]] int64_t size() const { return product(shape); }
  [[nodiscard]] bool is_contiguous() const;
  /// Whether it shows all of `value`, in order.
  [[nodiscard]] bool covers(const UOp& value) const { return offset == 0 && size() == value.size() && is_contiguous(); }
  /// False only if no element shows twice. Slices and permutations of a row-major tensor all give false.
  [[nodiscard]] bool may_overlap() const;

  /// The same elements in the same order with another shape, if strides can express that.
  [[nodiscard]] std::optional<Window> reshaped(const Dims& to) const;
  /// `to` is a shape that this one broadcasts to.
  [[nodiscard]] Window expanded(const Dims& to) const;
  [[nodiscard]] Window sliced(int axis, int64_t start, int64_t length, int64_t step = 1) const;
  [[nodiscard]] Window flipped(AxisSet axes) const;
  /// `axes` have size 1.
  [[nodiscard]] Window without(AxisSet axes) const;
  /// A window of complex elements as one of their floats, with a last axis for the two parts.
  [[nodiscard]] Window parts() const;

  /// What it shows of `value`: `value` itself where it changes nothing.
  [[nodiscard]] UOp apply(const UOp& value) const;
};

}  // namespace onepass::api
