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

Value less_a_reduction(Builder& program, const Value& x, const Shape& axes) {
  return emit_elementwise(program, CODE(x - y), subtract, x,
                          program.converted(emit_reduction(program, x, axes), x->dtype()));
}

/// A loss gathers from the scores that it reduces.
void reduce_pairs(Builder& program, const Value& pairs) {
  emit_fold(program, pairs);
  if (!program.choose().chance(30)) return;
  const Value last = program.any_with_axes();
  const Value& scores = last->shape() == pairs->shape() ? last : pairs;
  emit_gather(program, scores, program.any_axis(scores.array));
}

}  // namespace

void apply_product(Builder& program) {
  // A factor that is computed is not 0 past the edge of its tile, unless the kernel sees to it.
  const auto perhaps_shifted = [&](const Value& x) {
    if (!program.choose().chance(40)) return x;
    return emit_elementwise(program, CODE(x - y), subtract, x, program.operand(x.array, x->dtype(), true));
  };
  Choices& choose = program.choose();
  Value left = perhaps_shifted(left_factor(program));
  if (choose.chance(20)) left = less_a_reduction(program, left, {left->rank() - 1});
  const auto times_a_factor = [&] {
    const Value right = perhaps_shifted(right_factor(program, left.array));
    return perhaps_shifted(program.emit(CODE(matmul(a, b)), {left, right}, {}, product_of(left.array, right.array)));
  };
  Value product = times_a_factor();
  if (choose.chance(25)) {
    const Shape& sizes = product->shape();
    const Value right = new_matrix(program, {left->shape().back(), sizes.back()}, left->dtype());
    product =
        emit_elementwise(program, CODE(x - y), subtract, product,
                         program.emit(CODE(matmul(a, b)), {left, right}, {}, product_of(left.array, right.array)));
  }
  if (choose.chance(25)) {
    const Value turned = transposed(program, product);
    product = program.emit(CODE(a.clone()), {turned}, {}, turned->clone());
  }
  if (choose.chance(50)) reduce_pairs(program, product);
}

void apply_pairs(Builder& program) {
  Choices& choose = program.choose();
  if (choose.chance(40)) return apply_product(program);
  const int64_t depth = choose.one_of({2, 3, 3, 5, 8, 16, 17, 24});
  const int64_t batch = choose.one_of({1, 1, 2});
  const int64_t rows = choose.one_of({2, 3, 9, 16, 17, 33});
  const int64_t columns =
      std::min<int64_t>(choose.one_of({4, 7, 16, 24, 33, 130, 1000}), kMostElements / (batch * rows * depth));
  const DType dtype = choose.one_of({DType::Float32, DType::Float32, DType::BFloat16, DType::Float64, DType::Int32});
  const Value x = program.new_input({batch, rows, 1, depth}, dtype);
  const Value y = program.new_input({choose.chance(50) ? batch : 1, 1, columns, depth}, dtype);
  const Value terms = choose.chance(50) ? emit_elementwise(program, CODE(x - y), subtract, x, y)
                                        : emit_elementwise(program, CODE(x * y), multiply, x, y);
  const Value reduced = emit_reduction(program, terms, {3});
  const Shape shape = {batch, rows, columns};
  const Value pairs = program.emit(CODE(a.squeeze(3)), {reduced}, {}, reduced->reshape(shape));
  if (choose.chance(85)) reduce_pairs(program, pairs);
}

// Reductions along the rows and down the columns of one tensor, as in the backward pass of a norm.
void apply_crossing(Builder& program) {
  Choices& choose = program.choose();
  const std::optional<Value> earlier = choose.chance(40) ? program.find(is_matrix) : std::nullopt;
  const int64_t length = choose.one_of({3, 8, 33, 64, 130, 300, 1024});
  const int64_t rows = std::min<int64_t>(choose.one_of({2, 5, 16, 37, 200, 1000}), kMostElements / 2 / length);
  const Value x = earlier ? *earlier
                          : program.new_input({choose.between(1, 2), rows, length},
                                              choose.one_of({DType::Float32, DType::BFloat16, DType::Int32}));
  const Shape last = {x->rank() - 1};
  Shape leading(x->rank() - 1);
  std::iota(leading.begin(), leading.end(), 0);
  if (leading.size() > 1 && choose.chance(40)) leading.erase(leading.begin());  // A total for each batch.
  const Value terms = choose.chance(60) ? less_a_reduction(program, x, last) : x;
  if (choose.chance(50)) program.make_output(terms);
  program.make_output(emit_reduction(program, terms, last));
  do {
    program.make_output(emit_reduction(program, choose.chance(70) ? terms : x, leading));
  } while (choose.chance(30));
}

}  // namespace onepass::fuzz
