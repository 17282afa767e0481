#include <numeric>

#include "tests/fuzz/builder.h"
#include "tests/fuzz/folds.h"

namespace onepass::fuzz {
namespace {

/// Mostly sizes that are tiled.
int64_t any_side(Builder& program) { return program.choose().one_of({1, 3, 16, 16, 17, 24, 32, 40, 72}); }

bool is_matrix(const Array& x) {
  return x.rank() >= 2 && x.dtype() != DType::Bool && x.size() > 0 && x.size() <= kMostElements / 3;
}

Value transposed(Builder& program, const Value& x) {
  Shape order(x->rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order.end()[-2]);
  return program.emit(CODE(a.permute(dims)), {x}, {.dims = order}, x->permute(order));
}

Value new_matrix(Builder& program, Shape shape, DType dtype) {
  if (program.choose().chance(50)) return program.new_input(shape, dtype);
  std::swap(shape.back(), shape.end()[-2]);
  return transposed(program, program.new_input(shape, dtype));
}

Value left_factor(Builder& program) {
  Choices& choose = program.choose();
  if (const std::optional<Value> earlier = choose.chance(50) ? program.find(is_matrix) : std::nullopt) return *earlier;
  const DType dtype = program.any_dtype();
  return new_matrix(program, {choose.between(1, 2), any_side(program), any_side(program)},
                    dtype == DType::Bool ? DType::BFloat16 : dtype);
}

Value right_factor(Builder& program, const Array& left) {
  Choices& choose = program.choose();
  const int64_t depth = left.shape().back();
  const auto fits = [&](int64_t columns) { return columns * std::max(left.size() / depth, depth) <= kMostElements; };
  const auto is_partner = [&](const Array& x) {
    return is_matrix(x) && x.rank() == 2 && x.shape()[0] == depth && fits(x.shape()[1]);
  };
  if (const std::optional<Value> earlier = choose.chance(50) ? program.find(is_partner) : std::nullopt)
    return program.converted(*earlier, left.dtype());
  const int64_t wanted = any_side(program);
  Shape shape = {depth, fits(wanted) ? wanted : 2};
  if (left.rank() == 3 && left.shape()[0] <= 2 && choose.chance(50)) shape.insert(shape.begin(), left.shape()[0]);
  return new_matrix(program, shape, left.dtype());
}

Array product_of(const Array& a, const Array& b) {
  const DType wide = is_float(a.dtype()) ? compute_type(a.dtype()) : DType::Int64;
  const std::vector<folds::Slice> rows = a.to(wide).slices({a.rank() - 1});
  const std::vector<folds::Slice> columns = b.to(wide).slices({b.rank() - 2});
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  Array::Cells cells;
  folds::Slice terms(a.shape().back());
  for (int64_t i = 0; i < count_of(shape); ++i) {
    const int64_t matrix = b.rank() == 3 ? i / (shape[1] * shape[2]) : 0;
    std::ranges::transform(rows[i / shape.back()], columns[matrix * shape.back() + i % shape.back()], terms.begin(),
                           [&](const Cell& x, const Cell& y) { return multiply(x, y, wide); });
    cells.push_back(folds::sum(terms, wide));
  }
  return Array(wide, shape, std::move(cells)).to(a.dtype());
}

}  // namespace

void apply_product(Builder& program) {
  // A factor that is computed is not 0 past the edge of its tile, unless the kernel sees to it.
  const auto perhaps_shifted = [&](const Value& x) {
    if (!program.choose().chance(40)) return x;
    return emit_elementwise(program, CODE(x - y), subtract, x, program.operand(x.array, x->dtype(), true));
  };
  const Value left = perhaps_shifted(left_factor(program));
  const Value right = perhaps_shifted(right_factor(program, left.array));
  const Value product =
      perhaps_shifted(program.emit(CODE(matmul(a, b)), {left, right}, {}, product_of(left.array, right.array)));
  if (!program.choose().chance(25)) return;
  const Value turned = transposed(program, product);
  program.emit(CODE(a.clone()), {turned}, {}, turned->clone());
}

}  // namespace onepass::fuzz
