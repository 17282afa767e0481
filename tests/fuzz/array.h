#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ops/arguments.h"
#include "tests/fuzz/cell.h"

namespace onepass::fuzz {

int64_t count_of(const Shape& shape);
/// Empty unless the shapes broadcast.
std::optional<Shape> broadcast(Shape a, Shape b);

/// What a tensor should hold. A view lists where each of its elements is among those that it shares.
class Array {
 public:
  using Cells = std::vector<Cell>;

  Array(DType dtype, Shape shape, Cells cells);
  /// `cell` gets the coordinates of each element.
  static Array generate(DType dtype, const Shape& shape, absl::FunctionRef<Cell(const Shape&)> cell);
  /// `cell` gets the matching elements of the operands, which broadcast.
  static Array map(DType dtype, std::vector<Array> operands, absl::FunctionRef<Cell(std::span<const Cell>)> cell);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] int64_t rank() const { return std::ssize(shape_); }
  [[nodiscard]] int64_t size() const { return std::ssize(places_); }
  [[nodiscard]] const Cell& operator[](int64_t i) const { return (*shared_)[places_[i]]; }
  [[nodiscard]] const Cell& at(const Shape& coordinates) const { return (*this)[flat(coordinates)]; }
  [[nodiscard]] bool is_contiguous() const;
  [[nodiscard]] bool repeats_elements() const;

  /// The view whose element at some coordinates is this array's at `source(coordinates)`.
  [[nodiscard]] Array view(const Shape& shape, absl::FunctionRef<Shape(Shape)> source) const;
  [[nodiscard]] Array reshape(const Shape& shape) const;
  [[nodiscard]] Array expand(const Shape& shape) const;
  [[nodiscard]] Array permute(const Shape& axes) const;
  [[nodiscard]] Array clone() const;
  [[nodiscard]] Array to(DType dtype) const;
  void assign(const Array& value) const;

  /// The slices over `axes`, which are in increasing order.
  [[nodiscard]] std::vector<Cells> slices(const Shape& axes) const;
  /// An array of one cell for each of those slices.
  [[nodiscard]] Array reduced(DType dtype, const Shape& axes, bool keepdim, Cells cells) const;
  /// An array of this shape with these slices along `axis`.
  [[nodiscard]] Array with_slices(DType dtype, int64_t axis, const std::vector<Cells>& slices) const;

 private:
  [[nodiscard]] int64_t flat(const Shape& coordinates) const;
  [[nodiscard]] Array with_last(const Shape& axes) const;

  DType dtype_;
  Shape shape_;
  std::shared_ptr<Cells> shared_;
  std::vector<int64_t> places_;
};

}  // namespace onepass::fuzz
