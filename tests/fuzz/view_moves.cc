#include "ops/subscript.h"
#include "tests/fuzz/builder.h"

namespace onepass::fuzz {
namespace {

Shape resized(Shape shape, int64_t axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

/// How long an axis may be, given the others.
int64_t room_on(const Shape& shape, int64_t axis) {
  return kMostElements / std::max<int64_t>(count_of(resized(shape, axis, 1)), 1);
}

Value permuted(Builder& program, const Value& x) {
  const Shape order = program.any_order(x->rank());
  return program.emit(CODE(a.permute(dims)), {x}, {.dims = order}, x->permute(order));
}

Value sliced(Builder& program, const Value& x) {
  Choices& choose = program.choose();
  const int64_t axis = choose.below(x->rank());
  const int64_t size = x->shape()[axis];
  const int64_t most_dropped = choose.chance(30) ? size / 2 : std::min<int64_t>(size / 2, 4);
  const int64_t start = choose.between(0, most_dropped);
  const int64_t end = size - choose.between(0, std::max<int64_t>(most_dropped - 1, 0));
  const int64_t step = choose.one_of({1, 1, 1, 2, 3});
  return program.emit(CODE(a.slice(i, j, k, n)), {x}, {.i = axis, .j = start, .k = end, .n = step},
                      x->view(resized(x->shape(), axis, (end - start + step - 1) / step), [&](Shape at) {
                        at[axis] = start + at[axis] * step;
                        return at;
                      }));
}

Value selected(Builder& program, const Value& x) {
  const int64_t axis = program.choose().below(x->rank());
  Shape shape = x->shape();
  if (shape[axis] == 0) return x;
  const int64_t index = program.choose().below(shape[axis]);
  shape.erase(shape.begin() + axis);
  return program.emit(CODE(a.select(i, j)), {x}, {.i = axis, .j = index}, x->view(shape, [&](Shape at) {
    at.insert(at.begin() + axis, index);
    return at;
  }));
}

Value flipped(Builder& program, const Value& x) {
  const int64_t axis = program.choose().below(x->rank());
  const Array mirror = x->view(x->shape(), [&](Shape at) {
    at[axis] = x->shape()[axis] - 1 - at[axis];
    return at;
  });
  return program.emit(CODE(a.flip(i)), {x}, {.i = axis}, mirror.clone());
}

/// Splits an axis at any of its divisors.
Shape split(Choices& choose, Shape shape, int64_t axis) {
  Shape divisors = {1};
  for (int64_t divisor = 2; divisor <= shape[axis]; ++divisor) {
    if (shape[axis] % divisor == 0) divisors.push_back(divisor);
  }
  const int64_t outer = choose.one_of(divisors);
  shape[axis] /= outer;
  shape.insert(shape.begin() + axis, outer);
  return shape;
}

// Unless `x` is contiguous, the strides decide whether a reshape is a view, which a later assign would see.
Value reshaped_to(Builder& program, const Value& x, const Shape& shape) {
  if (x->is_contiguous()) return program.emit(CODE(a.reshape(dims)), {x}, {.dims = shape}, x->reshape(shape));
  return program.emit(CODE(a.reshape(dims).clone()), {x}, {.dims = shape}, x->reshape(shape).clone());
}

/// Merges a run of axes, and may split it again.
Value reshaped(Builder& program, const Value& x) {
  Choices& choose = program.choose();
  Shape shape = x->shape();
  const int64_t first = choose.below(x->rank());
  const int64_t last = choose.between(first, x->rank() - 1);
  shape[last] = count_of({shape.begin() + first, shape.begin() + last + 1});
  shape.erase(shape.begin() + first, shape.begin() + last);
  return reshaped_to(program, x, shape.size() < 5 && choose.chance(75) ? split(choose, shape, first) : shape);
}

Value expanded(Builder& program, const Value& x) {
  Shape shape = x->shape();
  if (shape.size() < 4 && (std::ranges::count(shape, 1) == 0 || program.choose().chance(30)))
    shape.insert(shape.begin(), 1);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1)
      shape[axis] = std::clamp<int64_t>(room_on(shape, axis), 1, program.choose().one_of({2, 3, 8, 33}));
  }
  return program.emit(CODE(a.expand(dims)), {x}, {.dims = shape}, x->expand(shape));
}

/// What lies anywhere in the interval `index` along `axis`.
Cell looked_up(const Array& x, Shape at, int64_t axis, const Cell& index) {
  Cell found;
  for (at[axis] = std::lround(index.low); at[axis] <= std::lround(index.high); ++at[axis])
    found = hull(found, x.at(at));
  return found;
}

void gathered(Builder& program, const Value& x, int64_t axis) {
  const int64_t size = x->shape()[axis];
  if (size == 0) return;
  const auto is_index = [&](const Array& y) {
    if (y.rank() != x->rank() || y.dtype() != DType::Int64) return false;
    for (int64_t other = 0; other < y.rank(); ++other) {
      if (other != axis && y.shape()[other] > x->shape()[other]) return false;
    }
    for (int64_t i = 0; i < y.size(); ++i) {
      if (y[i].low < 0 || y[i].high >= size) return false;
    }
    return true;
  };
  std::optional<Value> index = program.choose().chance(70) ? program.find(is_index) : std::nullopt;
  if (!index)
    index = program.new_indices(resized(x->shape(), axis, program.choose().one_of({int64_t{1}, size, (size + 1) / 2})),
                                size);
  program.emit(CODE(a.gather(i, b)), {x, *index}, {.i = axis},
               Array::generate(x->dtype(), index->array.shape(),
                               [&](const Shape& at) { return looked_up(x.array, at, axis, index->array.at(at)); }));
}

void index_selected(Builder& program, const Value& x, int64_t axis) {
  if (x->shape()[axis] == 0) return;
  const int64_t count = std::clamp<int64_t>(room_on(x->shape(), axis), 1, program.choose().one_of({1, 3, 16, 100}));
  const bool is_number = count == 1 && program.choose().chance(70);
  const Value index = program.new_indices(is_number ? Shape{} : Shape{count}, x->shape()[axis]);
  program.emit(CODE(a.index_select(i, b)), {x, index}, {.i = axis},
               Array::generate(x->dtype(), resized(x->shape(), axis, count),
                               [&](const Shape& at) { return looked_up(x.array, at, axis, index.array[at[axis]]); }));
}

/// `x[i, :, j]`, where the indices are 0-d tensors.
void subscripted(Builder& program, const Value& x, int64_t /*axis*/) {
  if (x->rank() < 3 || x->size() == 0) return;
  const Value first = program.new_indices({}, x->shape()[0]);
  const Value third = program.new_indices({}, x->shape()[2]);
  Shape shape = x->shape();
  shape.erase(shape.begin() + 2);
  shape.erase(shape.begin());
  program.emit(CODE(subscript(a, {b, onepass::Slice{}, c}).clone()), {x, first, third}, {},
               Array::generate(x->dtype(), shape, [&](Shape at) {
                 at.insert(at.begin(), static_cast<int64_t>(first.array[0].low));
                 at.insert(at.begin() + 2, static_cast<int64_t>(third.array[0].low));
                 return x->at(at);
               }));
}

void joined(Builder& program, const Value& x, int64_t axis) {
  const int64_t size = x->shape()[axis];
  const int64_t room = std::max<int64_t>(room_on(x->shape(), axis) - size, 0);
  const auto fits = [&](const Array& y) {
    return y.rank() == x->rank() && resized(y.shape(), axis, size) == x->shape() && y.shape()[axis] <= room;
  };
  std::optional<Value> y = program.choose().chance(60) ? program.find(fits) : std::nullopt;
  if (!y)
    y = program.new_input(resized(x->shape(), axis, std::min<int64_t>(room, program.choose().one_of({1, 5, 16}))),
                          x->dtype());
  emit_cat(program, x, program.converted(*y, x->dtype()), axis);
}

void padded(Builder& program, const Value& x, int64_t axis) {
  const int64_t size = x->shape()[axis];
  const auto width = [&] {
    const int64_t room = std::max<int64_t>(room_on(x->shape(), axis) - size, 0);
    return std::clamp<int64_t>(program.choose().one_of({0, 1, 3, 8, -1}), -size / 2, room / 2);
  };
  Shape widths(2 * (x->rank() - 1 - axis), 0);
  const int64_t before = widths.emplace_back(width());
  const int64_t after = widths.emplace_back(width());
  const Value border = program.number(x->dtype());
  program.emit(CODE(a.pad(dims, number)), {x, border}, {.dims = widths},
               Array::generate(x->dtype(), resized(x->shape(), axis, before + size + after), [&](const Shape& at) {
                 const int64_t inside = at[axis] - before;
                 return inside >= 0 && inside < size ? x->at(resized(at, axis, inside)) : border.array[0];
               }));
}

/// Adds each element's position along the axis, or a lazy constant.
void numbered(Builder& program, const Value& x, int64_t axis) {
  const Shape shape = resized(Shape(x->rank(), 1), axis, x->shape()[axis]);
  if (program.choose().chance(30)) {
    const Value value = program.number(x->dtype());
    emit_elementwise(program, CODE(x + y), add, x,
                     program.emit(CODE(full_like(a, number)), {x, value}, {}, value->expand(x->shape()).clone()));
    return;
  }
  // The end of a very long range takes a kernel with 64-bit indices.
  const int64_t start = program.choose().chance(50) ? int64_t{1} << 40 : 0;
  const Value positions = program.emit(
      CODE((arange(n, DType::Int64, device).slice(0, i) - i).to(dtype).reshape(dims)), {},
      {.dims = shape, .i = start, .n = start + shape[axis], .dtype = x->dtype()},
      Array::generate(DType::Int64, shape, [&](const Shape& at) { return Cell::of(at[axis]); }).to(x->dtype()));
  emit_elementwise(program, CODE(x + y), add, x, positions);
}

void assigned(Builder& program, const Value& target, const Value& value) {
  target->assign(value.array);
  program.emit(CODE(a.assign(y)), {target, value}, {}, target.array);
}

/// Writes a tensor's elements over their neighbours.
void shift(Builder& program, const Value& x) {
  const int64_t axis = program.any_axis(x.array);
  const int64_t length = x->shape()[axis] - x->shape()[axis] / program.choose().one_of({2, 3, 16});
  const auto part = [&](int64_t start) {
    return program.emit(CODE(a.narrow(i, j, n)), {x}, {.i = axis, .j = start, .n = length},
                        x->view(resized(x->shape(), axis, length), [&](Shape at) {
                          at[axis] += start;
                          return at;
                        }));
  };
  std::array parts = {part(0), part(x->shape()[axis] - length)};
  if (program.choose().chance(50)) std::swap(parts[0], parts[1]);
  assigned(program, parts[0], parts[1]);
}

}  // namespace

void apply_view(Builder& program) {
  const Value x = program.any_with_axes();
  program.choose().one_of({permuted, permuted, sliced, sliced, selected, flipped, reshaped, reshaped, expanded})(
      program, x);
}

// Reshapes of rearranged elements cut an index between its digits.
void apply_scramble(Builder& program) {
  Choices& choose = program.choose();
  const auto size = [&] { return choose.one_of<int64_t>({2, 3, 4, 6, 10, 12}); };
  Value x = choose.chance(60) ? program.new_input({size(), size(), size()}, program.any_dtype(), Data::Normal)
                              : program.any_with_axes();
  for (int64_t rounds = choose.between(2, choose.chance(20) && x->size() < 500 ? 40 : 5); rounds > 0; --rounds) {
    x = choose.one_of({permuted, permuted, permuted, flipped, sliced})(program, x);
    const Shape halves = split(choose, {x->size()}, 0);
    x = reshaped_to(program, x, split(choose, halves, halves[0] > halves[1] ? 0 : 1));
  }
}

void apply_indexing(Builder& program) {
  const Value x = program.any_with_axes();
  const int64_t axis = program.any_axis(x.array);
  program.choose().one_of({gathered, gathered, index_selected, subscripted, joined, padded, numbered})(program, x,
                                                                                                       axis);
}

Value emit_cat(Builder& program, const Value& x, const Value& y, int64_t axis) {
  const int64_t size = x->shape()[axis];
  return program.emit(
      CODE(cat({a, b}, i)), {x, y}, {.i = axis},
      Array::generate(x->dtype(), resized(x->shape(), axis, size + y->shape()[axis]), [&](const Shape& at) {
        return at[axis] < size ? x->at(at) : y->at(resized(at, axis, at[axis] - size));
      }));
}

void emit_gather(Builder& program, const Value& x, int64_t axis) { gathered(program, x, axis); }

void apply_assign(Builder& program) {
  Choices& choose = program.choose();
  const std::optional<Value> whole = program.find([](const Array& x) { return x.rank() > 0 && !x.repeats_elements(); });
  if (!whole) return;
  program.make_output(*whole);
  if (choose.chance(15)) return shift(program, *whole);
  const Value target = choose.chance(50) ? choose.one_of({sliced, selected, permuted})(program, *whole) : *whole;
  Value value = program.operand(target.array, target->dtype(), true);
  if (choose.chance(50)) {
    const Value old = target->rank() > 0 && choose.chance(30) ? flipped(program, target) : target;
    value = emit_elementwise(program, CODE(x + y), add, old, value);
  }
  assigned(program, target, value);
}

}  // namespace onepass::fuzz
