#include <numeric>

#include "tests/fuzz/builder.h"
#include "tests/fuzz/folds.h"

namespace onepass::fuzz {
namespace {

/// Mostly sizes that are tiled.
int64_t any_side(Builder& program) { return program.choose().one_of({1, 3, 16, 16, 17, 24, 32, 40, 72}); }

/// One that keeps rows of 16-bit floats aligned, and is long enough for a pipeline.
int64_t pipelined_side(Builder& program) { return program.choose().one_of({40, 40, 64, 72, 136}); }

bool is_matrix(const Array& x) {
  return x.rank() >= 2 && x.dtype() != DType::Bool && x.size() > 0 && x.size() <= kMostElements / 3;
}

Value transposed(Builder& program, const Value& x) {
  Shape order(x->rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order.end()[-2]);
  return program.emit(CODE(a.permute(dims)), {x}, {.dims = order}, x->permute(order));
}

Value new_matrix(Builder& program, Shape shape, DType dtype, std::optional<Data> data = std::nullopt) {
  if (program.choose().chance(10)) {
    Shape stored = shape;
    stored.end()[program.choose().one_of({-1, -2})] = 1;
    const Value x = program.new_input(stored, dtype, data);
    return program.emit(CODE(a.expand(dims)), {x}, {.dims = shape}, x->expand(shape));
  }
  if (program.choose().chance(50)) return program.new_input(shape, dtype, data);
  std::swap(shape.back(), shape.end()[-2]);
  return transposed(program, program.new_input(shape, dtype, data));
}

Value left_factor(Builder& program) {
  Choices& choose = program.choose();
  if (const std::optional<Value> earlier = choose.chance(50) ? program.find(is_matrix) : std::nullopt) return *earlier;
  if (choose.chance(40)) {
    const int64_t depth = pipelined_side(program);
    const int64_t rows = depth > 72 ? 40 : pipelined_side(program);
    return new_matrix(program, {rows * depth < kMostElements / 3 ? choose.between(1, 2) : 1, rows, depth},
                      choose.one_of({DType::BFloat16, DType::Float16}));
  }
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
  const int64_t wanted = depth >= 40 && choose.chance(70) ? pipelined_side(program) : any_side(program);
  Shape shape = {depth, fits(wanted) ? wanted : 2};
  if (left.rank() == 3 && left.shape()[0] <= 2 && choose.chance(50)) shape.insert(shape.begin(), left.shape()[0]);
  return new_matrix(program, shape, left.dtype());
}

/// A factor in the dtype of the sums. A weight may have been rounded before it was normalised, rather than after.
Array widened_factor(const Array& x, DType wide) {
  if (!is_half(x.dtype())) return x.to(wide);
  const Format narrow(x.dtype());
  return Array::map(wide, {x}, [&](std::span<const Cell> v) {
    const Cell cell = cast(v[0], x.dtype(), wide);
    return cell.is_weight ? blurred(cell, wide, 2 * narrow.unit(), 2 * narrow.unit() * narrow.smallest_normal) : cell;
  });
}

Array product_of(const Array& a, const Array& b) {
  const DType wide = is_float(a.dtype()) ? compute_type(a.dtype()) : DType::Int64;
  const std::vector<folds::Slice> rows = widened_factor(a, wide).slices({a.rank() - 1});
  const std::vector<folds::Slice> columns = widened_factor(b, wide).slices({b.rank() - 2});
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

/// `scores`, with `fill` in place of those that lie past a diagonal, or before it.
Value banded(Builder& program, const Value& scores, Real fill) {
  Choices& choose = program.choose();
  const int64_t length = scores->shape()[2];
  const int64_t offset = choose.between(0, length + 8) - 8;
  const bool is_upper = choose.chance(30);
  const Array masked = Array::generate(scores->dtype(), scores->shape(), [&](const Shape& at) {
    return (at[2] <= at[1] + offset) != is_upper ? scores->at(at) : Cell::of(fill);
  });
  const Value number = {Array(scores->dtype(), {}, {Cell::of(fill)})};
  return program.emit(is_upper
                          ? CODE(a.masked_fill(arange(j, {}, device) <= arange(i, {}, device).unsqueeze(1) + k, number))
                          : CODE(where(arange(j, {}, device) - arange(i, {}, device).unsqueeze(1) <= k, a, number)),
                      {scores, number}, {.i = scores->shape()[1], .j = length, .k = offset}, masked);
}

Value softmax_of_rows(Builder& program, const Value& x) {
  const DType wide = compute_type(x->dtype());
  std::vector<folds::Slice> rows = x->to(wide).slices({2});
  for (folds::Slice& row : rows) row = folds::softmax(row, wide);
  return program.emit(CODE(a.softmax(2)), {x}, {}, x->with_slices(wide, 2, rows).to(x->dtype()));
}

}  // namespace

// A product whose left factor comes from another, as in attention.
void apply_weighted_product(Builder& program) {
  using enum Data;
  Choices& choose = program.choose();
  const DType dtype = choose.one_of({DType::BFloat16, DType::BFloat16, DType::Float16, DType::Float16, DType::Float32});
  const bool suits_pipeline = choose.chance(20);
  const int64_t batch = suits_pipeline ? 1 : choose.between(1, 2);
  const int64_t length = suits_pipeline ? choose.one_of({256, 264}) : choose.one_of({24, 32, 33, 64, 72, 136, 200});
  const int64_t rows =
      suits_pipeline ? 40
                     : std::min<int64_t>(choose.one_of({1, 3, 16, 17, 40, 40, 72}), kMostElements / 2 / batch / length);
  const int64_t depth = suits_pipeline ? 40 : choose.one_of({16, 16, 20, 24});
  const auto factor = [&](int64_t height, int64_t width, std::optional<Data> data) {
    return new_matrix(program, {choose.chance(70) ? batch : 1, height, width}, dtype, data);
  };
  const auto times = [&](const Value& a, const Value& b) {
    const Array right = b->expand({batch, b->shape()[1], b->shape()[2]});
    return program.emit(CODE(matmul(a, b)), {a, b}, {}, product_of(a.array, right));
  };

  const auto bias_for = [&](const Value& x) {
    return choose.chance(30) ? program.number(x->dtype())
                             : program.new_input({choose.chance(50) ? rows : 1, length}, x->dtype(),
                                                 choose.one_of({Whole, Normal, Masked, Least}));
  };

  const Value queries =
      program.new_input({batch, rows, depth}, dtype, choose.one_of({Whole, Factors, Sparse, Normal, Spiked}));
  Value weights = times(queries, factor(depth, length, choose.one_of({Factors, Sparse, Normal})));
  if (choose.chance(20)) {
    const int64_t own = choose.chance(50) ? depth : choose.one_of({16, 18, 24, 40});
    const Value others = program.new_input({batch, rows, own}, dtype, choose.one_of({Whole, Normal}));
    weights = emit_elementwise(program, CODE(x - y), subtract, weights, times(others, factor(own, length, Normal)));
  }
  if (choose.chance(60)) weights = program.converted(weights, DType::Float32);
  if (choose.chance(40)) weights = emit_elementwise(program, CODE(x - y), subtract, weights, bias_for(weights));
  if (choose.chance(30))
    weights = emit_elementwise(program, CODE(x / y), divide, weights, program.number(weights->dtype()));
  const bool is_softmax = choose.chance(75);
  const int64_t masks = choose.one_of({0, 1, 1, 2});
  for (int64_t i = 0; i < masks; ++i)
    weights = banded(program, weights,
                     !is_softmax         ? 0
                     : choose.chance(80) ? -INFINITY
                                         : Format(weights->dtype()).lowest);
  if (choose.chance(25))
    weights = emit_elementwise(program, CODE(x * y), multiply, weights, program.number(weights->dtype()));
  const int64_t sinks = is_softmax ? choose.one_of({0, 0, 0, 0, 1, 1, 3}) : 0;
  const int64_t first = choose.chance(50) ? sinks : 0;
  if (sinks > 0) {
    const Value others = program.new_input({batch, rows, sinks}, weights->dtype());
    weights = first > 0 ? emit_cat(program, others, weights, 2) : emit_cat(program, weights, others, 2);
  }
  if (choose.chance(15)) weights = less_a_reduction(program, weights, {2});
  if (is_softmax) weights = softmax_of_rows(program, weights);
  if (sinks > 0) {
    const Array kept = Array::generate(weights->dtype(), {batch, rows, length}, [&](const Shape& at) {
      return weights->at({at[0], at[1], at[2] + first});
    });
    weights = program.emit(CODE(a.narrow(2, i, j)), {weights}, {.i = first, .j = length}, kept);
  }
  weights = program.converted(weights, dtype);
  // Masked values may be skipped, so they are finite.
  const std::optional<Data> data =
      masks > 0 || choose.chance(50) ? std::optional(choose.one_of({Whole, Normal, Negative})) : std::nullopt;
  // As in a backward pass, a second product takes the weights transposed.
  if (choose.chance(30))
    program.make_output(times(transposed(program, weights), factor(rows, suits_pipeline ? 40 : 16, data)));
  times(weights, factor(length, suits_pipeline ? 40 : choose.one_of({16, 17, 24, 40}), data));
}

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
