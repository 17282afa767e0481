#include "tests/fuzz/array.h"

#include <algorithm>
#include <numeric>

namespace onepass::fuzz {
namespace {

void for_each_element(const Shape& shape, absl::FunctionRef<void(const Shape&)> visit) {
  Shape at(shape.size(), 0);
  for (int64_t left = count_of(shape); left > 0; --left) {
    visit(at);
    for (size_t axis = shape.size(); axis-- > 0 && ++at[axis] == shape[axis];) at[axis] = 0;
  }
}

}  // namespace

int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

std::optional<Shape> broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == 1) a[axis] = b[axis];
    if (b[axis] != 1 && b[axis] != a[axis]) return std::nullopt;
  }
  return a;
}

Array::Array(DType dtype, Shape shape, Cells cells)
    : dtype_(dtype),
      shape_(std::move(shape)),
      shared_(std::make_shared<Cells>(std::move(cells))),
      places_(shared_->size()) {
  std::iota(places_.begin(), places_.end(), 0);
}

Array Array::generate(DType dtype, const Shape& shape, absl::FunctionRef<Cell(const Shape&)> cell) {
  Cells cells;
  for_each_element(shape, [&](const Shape& at) { cells.push_back(cell(at)); });
  return {dtype, shape, std::move(cells)};
}

Array Array::map(DType dtype, std::vector<Array> operands, absl::FunctionRef<Cell(std::span<const Cell>)> cell) {
  Shape shape;
  for (const Array& operand : operands) shape = broadcast(shape, operand.shape()).value();
  for (Array& operand : operands) operand = operand.expand(shape);
  Cells cells(count_of(shape));
  Cells arguments(operands.size());
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    std::ranges::transform(operands, arguments.begin(), [i](const Array& operand) { return operand[i]; });
    cells[i] = cell(arguments);
  }
  return {dtype, shape, std::move(cells)};
}

int64_t Array::flat(const Shape& coordinates) const {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape_.size(); ++axis) position = position * shape_[axis] + coordinates[axis];
  return position;
}

bool Array::is_contiguous() const {
  return std::ranges::adjacent_find(places_, [](int64_t a, int64_t b) { return b != a + 1; }) == places_.end();
}

bool Array::repeats_elements() const {
  std::vector<int64_t> sorted = places_;
  std::ranges::sort(sorted);
  return std::ranges::adjacent_find(sorted) != sorted.end();
}

Array Array::view(const Shape& shape, absl::FunctionRef<Shape(Shape)> source) const {
  Array result = reshape(shape);
  result.places_.clear();
  for_each_element(shape, [&](const Shape& at) { result.places_.push_back(places_.at(flat(source(at)))); });
  return result;
}

Array Array::reshape(const Shape& shape) const {
  Array result = *this;
  result.shape_ = shape;
  return result;
}

Array Array::expand(const Shape& shape) const {
  if (shape == shape_) return *this;
  return view(shape, [&](Shape at) {
    at.erase(at.begin(), at.end() - rank());
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] %= shape_[axis];
    return at;
  });
}

Array Array::permute(const Shape& axes) const {
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(shape_[axis]);
  return view(shape, [&](const Shape& at) {
    Shape source(at.size());
    for (size_t i = 0; i < at.size(); ++i) source[axes[i]] = at[i];
    return source;
  });
}

Array Array::clone() const {
  return map(dtype_, {*this}, [](std::span<const Cell> x) { return x[0]; });
}

Array Array::to(DType dtype) const {
  if (dtype == dtype_) return *this;
  return map(dtype, {*this}, [&](std::span<const Cell> x) { return cast(x[0], dtype_, dtype); });
}

void Array::assign(const Array& value) const {
  const Array copy = value.to(dtype_).expand(shape_).clone();
  for (int64_t i = 0; i < size(); ++i) (*shared_)[places_[i]] = copy[i];
}

Array Array::with_last(const Shape& axes) const {
  Shape order(shape_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(), [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  return permute(order);
}

std::vector<Array::Cells> Array::slices(const Shape& axes) const {
  const Array ordered = with_last(axes);
  const auto split = ordered.shape_.end() - std::ssize(axes);
  const int64_t length = count_of({split, ordered.shape_.end()});
  std::vector<Cells> all(count_of({ordered.shape_.begin(), split}));
  for (int64_t i = 0; i < size(); ++i) all[i / length].push_back(ordered[i]);
  return all;
}

Array Array::reduced(DType dtype, const Shape& axes, bool keepdim, Cells cells) const {
  Shape shape;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    const bool kept = std::ranges::count(axes, axis) == 0;
    if (kept || keepdim) shape.push_back(kept ? shape_[axis] : 1);
  }
  return {dtype, shape, std::move(cells)};
}

Array Array::with_slices(DType dtype, int64_t axis, const std::vector<Cells>& slices) const {
  Array result(dtype, shape_, Cells(size()));
  Cells cells;
  for (const Cells& slice : slices) cells.insert(cells.end(), slice.begin(), slice.end());
  const Array ordered = result.with_last({axis});
  ordered.assign({dtype, ordered.shape_, std::move(cells)});
  return result;
}

}  // namespace onepass::fuzz
