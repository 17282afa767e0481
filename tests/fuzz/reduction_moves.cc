#include <numbers>
#include <numeric>

#include "tests/fuzz/builder.h"
#include "tests/fuzz/folds.h"

namespace onepass::fuzz {
namespace {

using folds::Slice;

/// The dtype of a result, and so which inputs an operator takes.
enum class Gives : uint8_t { Same, Float, Total, Position, Truth };

struct Reduction {
  Code code;
  Gives gives;
  Cell (*fold)(const Slice&, DType);
  bool one_axis = false;
  bool needs_elements = false;
};

struct Transform {
  Code code;
  Gives gives;
  Slice (*fold)(const Slice&, DType);
};

template <int kCorrection>
Cell variance(const Slice& x, DType t) {
  return folds::var(x, t, kCorrection);
}

Cell deviation(const Slice& x, DType t) { return square_root(variance<1>(x, t), {}, t); }

using enum Gives;

const Reduction kSum = {CODE(a.sum(dims, p)), Total, folds::sum};
const Reduction kMean = {CODE(a.mean(dims, p)), Float, folds::mean};
const Reduction kProd = {CODE(a.prod(i, p)), Total, folds::prod, true};
const std::vector<Reduction> kReductions = {
    kSum,
    kSum,
    kSum,
    {CODE(a.amax(dims, p)), Same, folds::amax, false, true},
    {CODE(a.amin(dims, p)), Same, folds::amin, false, true},
    kMean,
    kProd,
    {CODE(a.argmax(i, p)), Position, folds::argmax, true, true},
    {CODE(a.argmin(i, p)), Position, folds::argmin, true, true},
    {CODE(a.var(dims, 0, p)), Float, variance<0>},
    {CODE(a.var_mean(dims, 1, p).first), Float, variance<1>},
    {CODE(a.std(dims, 1, p)), Float, deviation},
    {CODE(a.logsumexp(dims, p)), Float, folds::logsumexp},
    {CODE(a.l1_norm(dims, p)), Float, folds::l1_norm},
    {CODE(a.l2_norm(dims, p)), Float, folds::l2_norm},
    {CODE(a.inf_norm(dims, p)), Float, folds::inf_norm, false, true},
    {CODE(a.all(dims, p)), Truth, folds::all},
    {CODE(a.any(dims, p)), Truth, folds::any},
    {CODE(a.count_nonzero(dims).reshape(sizes)), Position, folds::count_nonzero},
};
const Reduction kFlatArgmax = {CODE(a.argmax(std::nullopt, p)), Position, folds::argmax};

const Transform kSoftmax = {CODE(a.softmax(i)), Float, folds::softmax};
const Transform kLogSoftmax = {CODE(a.log_softmax(i)), Float, folds::log_softmax};
const Transform kCumsum = {CODE(a.cumsum(i)), Total, folds::cumsum};
const Transform kCumprod = {CODE(a.cumprod(i)), Total, folds::cumprod};

// Spelled out by hand. Each is one step, since a sum over it may see it less accurately than its ops would allow.
const Transform kWeights = {CODE(exp(a - a.amax(i, true))), Float,
                            [](const Slice& x, DType t) { return folds::weights(x, t); }};
const Transform kBinaryWeights = {CODE(exp2(a - a.amax(i, true))), Float,
                                  [](const Slice& x, DType t) { return folds::weights(x, t, std::numbers::ln2); }};
const Transform kTemperedWeights = {CODE(exp((a - a.amax(i, true)) / 0.375)), Float,
                                    [](const Slice& x, DType t) { return folds::weights(x, t, 1 / 0.375L); }};
const Transform kSpelledSoftmax = {CODE(exp(a - a.amax(i, true)) / exp(a - a.amax(i, true)).sum(i, true)), Float,
                                   folds::softmax};
const Transform kSpelledLogSoftmax = {CODE(a - a.amax(i, true) - exp(a - a.amax(i, true)).sum(i, true).log()), Float,
                                      folds::log_softmax};
const Transform kExpOfLogSoftmax = {CODE(a.log_softmax(i).exp()), Float, [](const Slice& x, DType t) {
                                      Slice p = folds::log_softmax(x, t);
                                      const Real flushed = 2 * Format(t).smallest_normal;
                                      for (Cell& cell : p) {
                                        const bool vanishes = !cell.nan && cell.high < folds::kVanishingExponent;
                                        cell =
                                            vanishes ? Cell::of(0) : blurred(exponential(cell, cell, t), t, 0, flushed);
                                      }
                                      return p;
                                    }};
const Reduction kSpelledMean = {CODE(a.sum(i, p) / a.size(i)), Float, folds::mean};

DType result_of(Gives gives, DType t) {
  if (gives == Truth) return DType::Bool;
  return gives == Position || (gives == Total && !is_float(t)) ? DType::Int64 : t;
}

DType accumulator_of(Gives gives, DType t) { return compute_type(gives == Total ? result_of(gives, t) : t); }

Value emit(Builder& program, const Reduction& reduction, const Value& x, const Shape& axes, bool keepdim) {
  const DType wide = accumulator_of(reduction.gives, x->dtype());
  const DType result = result_of(reduction.gives, x->dtype());
  Array::Cells cells;
  for (const Slice& slice : x->slices(axes)) cells.push_back(reduction.fold(slice, wide));
  const Array expected = x->reduced(compute_type(result), axes, keepdim, std::move(cells)).to(result);
  return program.emit(reduction.code, {x}, {.dims = axes, .sizes = expected.shape(), .i = axes[0], .p = keepdim},
                      expected);
}

Value emit(Builder& program, const Transform& transform, const Value& x, int64_t axis) {
  const DType wide = accumulator_of(transform.gives, x->dtype());
  std::vector<Slice> slices = x->slices({axis});
  for (Slice& slice : slices) slice = transform.fold(slice, wide);
  return program.emit(transform.code, {x}, {.i = axis},
                      x->with_slices(wide, axis, slices).to(result_of(transform.gives, x->dtype())));
}

Shape any_axes(Builder& program, const Array& x, bool only_one) {
  const int64_t chosen = program.any_axis(x);
  const bool several = !only_one && program.choose().chance(25);
  Shape axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis == chosen || (several && program.choose().chance(65))) axes.push_back(axis);
  }
  return axes;
}

/// Most long products are out of range or zero, so their factors are often made for them.
Value factors(Builder& program, const Value& x) {
  return program.choose().chance(60) ? program.new_input(x->shape(), x->dtype(), Data::Factors) : x;
}

/// Brings a value of each row back to its elements.
void maybe_use_again(Builder& program, const Value& x, const Value& reduced) {
  if (reduced->rank() != x->rank() || x->dtype() == DType::Bool || !program.choose().chance(40)) return;
  emit_elementwise(program, CODE(x - y), subtract, x, program.converted(reduced, x->dtype()));
}

// Users' reducers, on states of two members.

using State = std::array<Cell, 2>;

struct Combination {
  State identity;
  State (*combine)(const State& a, const State& b, DType t);
};

Cell extreme_of(DType t, int sign) {
  return Cell::of(is_float(t) ? round_to(t, sign * INFINITY) : sign < 0 ? Format(t).lowest : Format(t).highest);
}

Combination top_two_of(DType dtype) {
  return {{extreme_of(dtype, -1), extreme_of(dtype, -1)}, [](const State& a, const State& b, DType t) -> State {
            return {larger(a[0], b[0], t), larger(smaller(a[0], b[0], t), larger(a[1], b[1], t), t)};
          }};
}

Combination extremes_of(DType dtype) {
  return {{extreme_of(dtype, 1), extreme_of(dtype, -1)}, [](const State& a, const State& b, DType t) -> State {
            return {smaller(a[0], b[0], t), larger(a[1], b[1], t)};
          }};
}

const Combination kRecurrence = {{Cell::of(1), Cell::of(0)}, [](const State& a, const State& b, DType t) -> State {
                                   return {multiply(a[0], b[0], t), add(multiply(a[1], b[0], t), b[1], t)};
                                 }};

const Combination kLatest = {{Cell::of(0), Cell::of(0)}, [](const State& a, const State& b, DType t) -> State {
                               return {select(b[1], b[0], a[0]), larger(a[1], b[1], t)};
                             }};

/// The elements of a reduction or a scan, and the state that it starts from.
struct Sources {
  Combination combination;
  std::array<Array, 2> members;
  std::optional<State> init = std::nullopt;

  /// For each slice, one member of the state before its first element and after each.
  [[nodiscard]] std::vector<Slice> states(const Shape& axes, int64_t member, bool reverse = false) const {
    const std::array slices = {members[0].slices(axes), members[1].slices(axes)};
    std::vector<Slice> all;
    for (size_t s = 0; s < slices[0].size(); ++s) {
      State state = init.value_or(combination.identity);
      Slice& seen = all.emplace_back(Slice{state.at(member)});
      for (size_t i = 0, length = slices[0][s].size(); i < length; ++i) {
        const size_t at = reverse ? length - 1 - i : i;
        const State element = {slices[0][s][at], slices[1][s][at]};
        state = combination.combine(state, element, members[0].dtype());
        // A lone element need not be merged with the identity, which would spread a NaN to the other member.
        seen.push_back(i == 0 && !init ? hull(state.at(member), element.at(member)) : state.at(member));
      }
    }
    return all;
  }
};

Array filled(const Array& like, const Cell& cell) {
  return {like.dtype(), like.shape(), Array::Cells(like.size(), cell)};
}

Array masked(const Array& condition, const Array& x, const Cell& otherwise) {
  return Array::map(x.dtype(), {condition, x}, [&](std::span<const Cell> v) { return select(v[0], v[1], otherwise); });
}

void emit_reduce(Builder& program, Code code, const std::vector<Value>& operands, const Sources& sources) {
  const Array& x = sources.members[0];
  const Shape axes = any_axes(program, x, false);
  const bool keepdim = program.choose().chance(60);
  for (int64_t member = program.choose().below(2); member < 2; ++member) {
    Array::Cells cells;
    for (const Slice& states : sources.states(axes, member)) cells.push_back(states.back());
    const Value result = program.emit(code, operands, {.dims = axes, .j = member, .p = keepdim},
                                      x.reduced(x.dtype(), axes, keepdim, std::move(cells)));
    maybe_use_again(program, operands[0], result);
  }
}

void emit_scan(Builder& program, Code code, const std::vector<Value>& operands, const Sources& sources) {
  Choices& choose = program.choose();
  const int64_t axis = program.any_axis(sources.members[0]);
  const bool reverse = choose.chance(35);
  const bool exclusive = choose.chance(35);
  for (const int64_t member : {1, 0}) {
    std::vector<Slice> slices = sources.states({axis}, member, reverse);
    for (Slice& slice : slices) {
      slice.erase(exclusive ? slice.end() - 1 : slice.begin());
      if (reverse) std::ranges::reverse(slice);
    }
    const Array& like = sources.members.at(member);
    program.emit(code, operands, {.i = axis, .j = member, .p = reverse, .q = exclusive},
                 like.with_slices(like.dtype(), axis, slices));
    if (!choose.chance(60)) return;
  }
}

void apply_top_two(Builder& program, const Value& given) {
  const Value x = program.floating(given);
  const Combination combination = top_two_of(x->dtype());
  const Sources sources{combination, {x.array, filled(x.array, combination.identity[1])}};
  if (program.choose().chance(30)) {
    return emit_scan(program,
                     CODE(scan({a, full_like(a, -INFINITY)}, top_two(), {.dim = i, .reverse = p, .exclusive = q})[j]),
                     {x}, sources);
  }
  emit_reduce(program, CODE(reduce({a, full_like(a, -INFINITY)}, top_two(), {.dim = dims, .keepdim = p})[j]), {x},
              sources);
}

void apply_extremes(Builder& program, const Value& given) {
  const Value x = given->dtype() == DType::Bool ? program.converted(given, DType::UInt8) : given;
  const Value condition = program.partner(x.array, DType::Bool, true);
  const Combination combination = extremes_of(x->dtype());
  emit_reduce(program, CODE(reduce({a, a}, extremes(), {.dim = dims, .keepdim = p, .condition = b})[j]), {x, condition},
              {combination,
               {masked(condition.array, x.array, combination.identity[0]),
                masked(condition.array, x.array, combination.identity[1])}});
}

void apply_recurrence(Builder& program, const Value& given) {
  const Value x = is_integer(given->dtype()) ? given : program.converted(given, DType::Int32);
  const Value gain = program.partner(x.array, x->dtype(), true);
  // An odd factor loses none of what came before.
  const Array odd = Array::map(x->dtype(), {gain->expand(x->shape())}, [&](std::span<const Cell> v) {
    return on_bits(v[0], Cell::of(1), x->dtype(), std::bit_or{});
  });
  if (program.choose().chance(30)) {
    return emit_scan(program,
                     CODE(scan({b | 1, a}, recurrence(), {.dim = i, .reverse = p, .exclusive = q, .init = {3, 5}})[j]),
                     {x, gain}, {kRecurrence, {odd, x.array}, State{Cell::of(3), Cell::of(5)}});
  }
  emit_scan(program, CODE(scan({b | 1, a}, recurrence(), {.dim = i, .reverse = p, .exclusive = q})[j]), {x, gain},
            {kRecurrence, {odd, x.array}});
}

void apply_latest(Builder& program, const Value& x) {
  const Value present = program.partner(x.array, DType::Bool, true);
  emit_scan(program, CODE(scan({a, b}, latest(), {.dim = i, .reverse = p, .exclusive = q, .condition = b})[j]),
            {x, present}, {kLatest, {masked(present.array, x.array, Cell::of(0)), present->expand(x->shape())}});
}

// Sums that wait for another reduction.

Value centred(Builder& program, const Value& x, int64_t axis) {
  const Value mean = emit(program, program.choose().one_of({kMean, kSpelledMean}), x, {axis}, true);
  return emit_elementwise(program, CODE(x - y), subtract, x, mean);
}

Value alike(Builder& program, const Value& x) {
  const Value y = program.partner(x.array, x->dtype(), true);
  return y->shape() == x->shape()
             ? y
             : program.emit(CODE(a.expand(dims)), {y}, {.dims = x->shape()}, y->expand(x->shape()));
}

Value comoment_terms(Builder& program, const Value& x, int64_t axis) {
  const Value dx = centred(program, x, axis);
  const Value dy = program.choose().chance(50) ? centred(program, alike(program, x), axis) : dx;
  return emit_elementwise(program, CODE(x * y), multiply, dx, dy);
}

Value emit_negated(Builder& program, const Value& x) {
  const auto negate = [](std::span<const Cell> v) {
    return Cell{-v[0].high, -v[0].low, v[0].nan, v[0].fusible, v[0].overflowed};
  };
  return program.emit(CODE(-a), {x}, {}, Array::map(x->dtype(), {x.array}, negate));
}

/// A weight times a factor. A merged sum of these is scaled down by up to 2^20 at such lengths, and underflows sooner.
Cell weighted(const Cell& weight, const Cell& factor, DType t) {
  const Cell term = multiply(weight, factor, t);
  const Real least_kept = 0x1p20L * Format(t).smallest_normal;
  const bool is_tiny =
      term.low < least_kept && term.high > -least_kept && weight.magnitude() > 0 && factor.magnitude() > 0;
  return is_tiny ? blurred(term, t, 0, 2 * Format(t).unit() * least_kept) : term;
}

/// A merged sum never forms the difference by itself, so it may stay finite where that alone would overflow.
Cell merged_difference(const Cell& a, const Cell& b, DType t) {
  const Cell difference = subtract(a, b, t);
  const bool overflows =
      std::isfinite(a.magnitude()) && std::isfinite(b.magnitude()) && std::isinf(difference.magnitude());
  return overflows ? hull(difference, Cell::of(std::copysign(Format(t).highest, a.low - b.low))) : difference;
}

/// A softmax's denominator, an expectation, an entropy or a divergence.
Value weighted_terms(Builder& program, const Value& x, int64_t axis) {
  Choices& choose = program.choose();
  const auto log_of = [&](const Value& y) {
    return emit(program, choose.one_of({kLogSoftmax, kSpelledLogSoftmax}), y, axis);
  };
  const Value other = choose.chance(15)   ? x
                      : choose.chance(20) ? program.new_input(x->shape(), x->dtype(), Data::Least)
                                          : alike(program, x);
  Value terms = emit(program,
                     choose.one_of({kWeights, kBinaryWeights, kTemperedWeights, kSoftmax, kSoftmax, kSpelledSoftmax,
                                    kExpOfLogSoftmax}),
                     x, axis);
  if (choose.chance(40)) terms = emit_elementwise(program, CODE(x * y), weighted, terms, other);
  if (choose.chance(25)) terms = emit_negated(program, terms);
  if (!choose.chance(55)) return terms;
  Value logs = log_of(x);
  if (choose.chance(60))
    logs = emit_elementwise(program, CODE(x - y), merged_difference, logs, choose.chance(60) ? log_of(other) : other);
  if (choose.chance(25)) logs = emit_negated(program, logs);
  return emit_elementwise(program, CODE(x * y), weighted, terms, logs);
}

void emit_operator(Builder& program, const Value& given) {
  Choices& choose = program.choose();
  Value x = given;
  if (choose.chance(30)) {
    const Transform transform = choose.one_of({kCumsum, kCumsum, kCumsum, kCumprod, kSoftmax, kSoftmax, kLogSoftmax});
    if (transform.fold == kCumprod.fold) x = factors(program, x);
    if (transform.gives == Float) x = program.floating(x);
    emit(program, transform, x, program.any_axis(x.array));
    return;
  }
  const Reduction reduction = choose.one_of(kReductions);
  if (reduction.needs_elements && x->size() == 0) return;
  if (reduction.fold == kProd.fold) x = factors(program, x);
  if (reduction.gives == Float) x = program.floating(x);
  const Shape axes = any_axes(program, x.array, reduction.one_axis && reduction.fold != kFlatArgmax.fold);
  const bool keepdim = choose.chance(65);
  if (reduction.fold == kFlatArgmax.fold && axes.size() > 1) {
    Shape every(x->rank());
    std::iota(every.begin(), every.end(), 0);
    emit(program, kFlatArgmax, x, every, keepdim);
    return;
  }
  maybe_use_again(program, x, emit(program, reduction, x, axes, keepdim));
}

void emit_mergeable(Builder& program, const Value& given) {
  if (given->size() == 0) return;
  const Value x = given->dtype() == DType::Float64 ? given : program.converted(given, DType::Float32);
  const int64_t axis = program.any_axis(x.array);
  const Value terms = program.choose().one_of({weighted_terms, weighted_terms, comoment_terms})(program, x, axis);
  maybe_use_again(program, x, emit(program, kSum, terms, {axis}, program.choose().chance(60)));
}

void emit_reducer(Builder& program, const Value& x) {
  program.choose().one_of({apply_top_two, apply_extremes, apply_recurrence, apply_recurrence, apply_latest})(program,
                                                                                                             x);
}

}  // namespace

void apply_operator(Builder& program) { emit_operator(program, program.any_with_axes()); }
void apply_reducer(Builder& program) { emit_reducer(program, program.any_with_axes()); }

void apply_mergeable(Builder& program) {
  const Value x = program.any_with_axes();
  emit_mergeable(program, program.choose().chance(20) ? program.new_input(x->shape(), DType::Float32, Data::Least) : x);
}

Value emit_reduction(Builder& program, const Value& x, const Shape& axes) {
  Reduction reduction = program.choose().one_of(kReductions);
  if (reduction.one_axis && axes.size() > 1) reduction = kSum;
  return emit(program, reduction, reduction.gives == Float ? program.floating(x) : x, axes, true);
}

void emit_fold(Builder& program, const Value& x) {
  program.choose().one_of({emit_operator, emit_operator, emit_operator, emit_mergeable, apply_top_two, emit_reducer})(
      program, x);
}

// An update in place beside a reader of the old values, with rows that may be too long to stay in registers.
void apply_update(Builder& program) {
  Choices& choose = program.choose();
  const Value x = program.new_input({choose.between(1, 2), choose.one_of({40, 1031, 3001, 4096})}, DType::Float32);
  const Value reader = emit(program, choose.one_of({kSoftmax, kLogSoftmax, kCumsum}), x, 1);
  const Value next = emit_elementwise(program, CODE(x - y), subtract, x,
                                      choose.chance(30) ? reader : program.operand(x.array, x->dtype(), true));
  x->assign(next.array);
  program.emit(CODE(a.assign(b)), {x, next}, {}, x.array);
  program.make_output(x);
}

}  // namespace onepass::fuzz
