// Moves that write or reduce at indices.

#include <algorithm>

#include "onepass.h"
#include "tests/fuzz/builder.h"
#include "tests/fuzz/folds.h"

namespace onepass::fuzz {
namespace {

using folds::Slice;
using Fold = Cell (*)(const Slice&, DType);

Shape with_size(Shape shape, int64_t axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

/// A size for that axis which leaves the result small enough.
int64_t any_size(Builder& program, const Array& x, int64_t axis) {
  const int64_t room = kMostElements / std::max<int64_t>(count_of(with_size(x.shape(), axis, 1)), 1);
  return std::min(program.choose().one_of<int64_t>({1, 2, 7, 40, 300, 5000}), room);
}

/// The elements of `source` in order, grouped by the place that `index` gives them in a result of `shape`.
class Arrivals {
 public:
  Arrivals(const Array& source, const Array& index, const Shape& shape, int64_t axis)
      : shape_(shape), groups_(count_of(shape)) {
    const Array spread = index.expand(source.shape());
    Array::generate(source.dtype(), source.shape(), [&](const Shape& at) {
      return groups_[place(with_size(at, axis, std::lround(spread.at(at).low)))].emplace_back(source.at(at));
    });
  }

  [[nodiscard]] const Slice& at(const Shape& at) const { return groups_[place(at)]; }

 private:
  [[nodiscard]] size_t place(const Shape& at) const {
    int64_t flat = 0;
    for (size_t axis = 0; axis < at.size(); ++axis) flat = flat * shape_[axis] + at[axis];
    return flat;
  }

  Shape shape_;
  std::vector<Slice> groups_;
};

Cell folded(Fold fold, const Slice& terms, DType dtype) {
  const DType wide = is_float(dtype) ? compute_type(dtype) : DType::Int64;
  return cast(fold(terms, wide), wide, dtype);
}

/// Indices along `axis` for the elements of `source`: one for each, or shared along some other axes. They may crowd.
Value indices_for(Builder& program, const Array& source, int64_t axis, int64_t size, bool one_vector) {
  Shape shape = source.shape();
  for (int64_t other = 0; other < source.rank(); ++other) {
    if (other != axis && (one_vector || program.choose().chance(30))) shape[other] = 1;
  }
  return program.new_indices(shape, program.choose().chance(30) ? std::min<int64_t>(size, 3) : size);
}

struct Operation {
  Value base;
  Value index;
  Arrivals arrivals;
};

Operation operation_on(Builder& program, const Value& source, int64_t axis, bool one_vector) {
  const Shape shape = with_size(source->shape(), axis, any_size(program, source.array, axis));
  const Value base = program.new_input(shape, source->dtype());
  const Value index = indices_for(program, source.array, axis, shape[axis], one_vector);
  return {base, index, {source.array, index.array, shape, axis}};
}

Array last_written(const Operation& operation) {
  return Array::generate(operation.base->dtype(), operation.base->shape(), [&](const Shape& at) {
    return operation.arrivals.at(at).empty() ? operation.base->at(at) : operation.arrivals.at(at).back();
  });
}

Array merged_by(Fold fold, const Operation& operation, bool include_self) {
  return Array::generate(operation.base->dtype(), operation.base->shape(), [&](const Shape& at) {
    Slice terms = operation.arrivals.at(at);
    if (terms.empty() && !include_self) return operation.base->at(at);
    if (include_self) terms.push_back(operation.base->at(at));
    return folded(fold, terms, operation.base->dtype());
  });
}

void write_scattered(Builder& program, const Value& source, int64_t axis) {
  const Operation operation = operation_on(program, source, axis, false);
  program.emit(CODE(a.scatter(i, b.expand(c.shape()), c)), {operation.base, operation.index, source}, {.i = axis},
               last_written(operation));
}

void write_in_place(Builder& program, const Value& source, int64_t axis) {
  const Operation operation = operation_on(program, source, axis, true);
  const Value& target = operation.base;
  if (target->repeats_elements()) return;
  target->assign(last_written(operation));
  program.make_output(target);
  program.emit(CODE((assign_subscript(a.transpose(0, i), {b.flatten()}, c.transpose(0, i)), a)),
               {target, operation.index, source}, {.i = axis}, target.array);
}

void reduce_scattered(Builder& program, const Value& source, int64_t axis) {
  const auto [code, fold] = program.choose().one_of<std::pair<Code, Fold>>(
      {{CODE(a.scatter_reduce(i, b.expand(c.shape()), c, "sum", p)), folds::sum},
       {CODE(a.scatter_reduce(i, b.expand(c.shape()), c, "amax", p)), folds::amax},
       {CODE(a.scatter_reduce(i, b.expand(c.shape()), c, "amin", p)), folds::amin},
       {CODE(a.scatter_reduce(i, b.expand(c.shape()), c, "prod", p)), folds::prod}});
  const Operation operation = operation_on(program, source, axis, false);
  const bool include_self = program.choose().chance(60);
  program.emit(code, {operation.base, operation.index, source}, {.i = axis, .p = include_self},
               merged_by(fold, operation, include_self));
}

void add_scattered(Builder& program, const Value& source, int64_t axis) {
  const bool one_vector = program.choose().chance(60);
  const Operation operation = operation_on(program, source, axis, one_vector);
  program.emit(one_vector ? CODE(a.index_add(i, b.flatten(), c)) : CODE(a.scatter_add(i, b.expand(c.shape()), c)),
               {operation.base, operation.index, source}, {.i = axis}, merged_by(folds::sum, operation, true));
}

void count_values(Builder& program, const Value& source, int64_t /*axis*/) {
  const auto size = program.choose().one_of<int64_t>({1, 5, 256, 3000});
  const Value values = program.new_indices({source->size()}, size);
  const Arrivals arrivals(values.array, values.array, {size}, 0);
  program.emit(
      CODE(a.bincount(std::nullopt, n)), {values}, {.n = size},
      Array::generate(DType::Int64, {size}, [&](const Shape& at) { return Cell::of(arrivals.at(at).size()); }));
}

void reduce_by_segment(Builder& program, const Value& source, int64_t axis) {
  // The offsets are the running sums of random lengths, up to the end of the axis.
  const int64_t count = std::min<int64_t>(any_size(program, source.array, axis), 300);
  const int64_t length = source->shape()[axis];
  const Value lengths = program.new_indices({count + 1}, 2 + length / count * program.choose().one_of({1, 2, 8}));
  Shape offsets;
  for (int64_t i = 0; i <= count; ++i)
    offsets.push_back(std::min<int64_t>((i > 0 ? offsets.back() : 0) + std::lround(lengths.array[i].low), length));

  // The last element that is not zero shows the order of merging. A -0 is replaced, since 0 is no identity for it.
  const Fold last = [](const Slice& x, DType t) {
    Cell found = Cell::of(0);
    for (const Cell& cell : x) found = select(cast(cell, t, DType::Bool), cell, found);
    return found;
  };
  const auto [code, fold] = program.choose().one_of<std::pair<Code, Fold>>(
      {{CODE(segment_reduce(a, "sum", b.cumsum(0).clamp(0, n), i)), folds::sum},
       {CODE(segment_reduce({masked_fill(a, a == 0, 0)},
                            Reducer("last", {0}, [](auto f, auto g) { return Tensors{where(g[0] != 0, g[0], f[0])}; }),
                            b.cumsum(0).clamp(0, n), i)[0]),
        last}});
  program.emit(
      code, {source, lengths}, {.i = axis, .n = length},
      Array::generate(source->dtype(), with_size(source->shape(), axis, count), [&, f = fold](const Shape& at) {
        Slice terms;
        for (int64_t i = offsets[at[axis]]; i < offsets[at[axis] + 1]; ++i)
          terms.push_back(source->at(with_size(at, axis, i)));
        return folded(f, terms, source->dtype());
      }));
}

}  // namespace

void apply_scatter(Builder& program) {
  Choices& choose = program.choose();
  // Only many keys are worth a table or a sort.
  const bool has_many = choose.chance(40);
  const Value source =
      has_many ? program.new_input({choose.one_of({100, 700, 1499}), choose.one_of({1, 3, 8})}, program.any_dtype())
               : program.any_with_axes();
  if (source->size() == 0) return;
  choose.one_of({write_scattered, write_in_place, reduce_scattered, add_scattered, add_scattered, count_values,
                 reduce_by_segment})(program, source, has_many ? 0 : program.any_axis(source.array));
}

}  // namespace onepass::fuzz
