#include <functional>

#include "tests/fuzz/builder.h"

namespace onepass::fuzz {
namespace {

enum class Takes : uint8_t { Anything, Numbers, Floats, Integers, Bits };

struct Function {
  Code code;
  Takes takes;
  Model model;
  bool gives_bool = false;
};

template <Real (*kFunction)(Real)>
Cell smooth(const Cell& a, const Cell& /*b*/, DType t) {
  return monotonic(a, Cell::of(0), [&](Real x, Real) { return approximately(kFunction(x), t); });
}

template <Real (*kFunction)(Real)>
Cell periodic(const Cell& a, const Cell& /*b*/, DType t) {
  return jagged(a, Cell::of(0), t, [&](Real x, Real) { return approximately(kFunction(x), t); });
}

template <Real (*kFunction)(Real)>
Cell exact(const Cell& a, const Cell& /*b*/, DType /*t*/) {
  return monotonic(a, Cell::of(0), [&](Real x, Real) { return Cell::of(kFunction(x)); });
}

template <class Comparison>
Cell compare(const Cell& a, const Cell& b, DType /*t*/) {
  return cast(monotonic(a, b, [](Real x, Real y) { return Cell::of(Comparison{}(x, y) ? 1 : 0); }), DType::Bool,
              DType::Bool);
}

template <class Operation>
Cell bitwise(const Cell& a, const Cell& b, DType t) {
  return on_bits(a, b, t, Operation{});
}

/// Integer division by y | 1, which is never zero. The operation gets whole numbers.
template <Real (*kOperation)(Real, Real)>
Cell by_odd(const Cell& a, const Cell& b, DType t) {
  return jagged(a, bitwise<std::bit_or<>>(b, Cell::of(1), t), t, [&](Real x, Real y) {
    const Real result = kOperation(x, y);
    return Cell::of(round_to(t, result == 0x1p63L ? -result : result));
  });
}

Real rest_toward_zero(Real x, Real y) { return std::fmod(x, y); }
Real quotient_toward_zero(Real x, Real y) { return (x - std::fmod(x, y)) / y; }
bool rounds_up(Real x, Real y) { return std::fmod(x, y) * y < 0; }
Real rest_below(Real x, Real y) { return std::fmod(x, y) + (rounds_up(x, y) ? y : 0); }
Real quotient_below(Real x, Real y) { return quotient_toward_zero(x, y) - (rounds_up(x, y) ? 1 : 0); }

Real negative(Real x) { return -x; }
Real inverse_root(Real x) { return 1 / std::sqrt(x); }
Real power_of_ten(Real x) { return std::pow(10.0L, x); }
Real nan_test(Real x) { return std::isnan(x) ? 1 : 0; }
Real finite_test(Real x) { return std::isfinite(x) ? 1 : 0; }

Cell negated(const Cell& a, const Cell& b, DType t) {
  return is_float(t) ? exact<negative>(a, b, t) : subtract(Cell::of(0), a, t);
}

Cell sigmoid(const Cell& a, const Cell& b, DType t) {
  const DType wide = compute_type(t);
  const Cell one = Cell::of(1);
  const Cell quotient = divide(one, add(one, exponential(negated(a, b, wide), b, wide), wide), wide);
  // A GPU's reciprocal may miss by an ulp.
  const Real ulp = 2 * Format(wide).unit();
  return cast(blurred(quotient, wide, 2 * ulp, ulp * Format(wide).smallest_normal), wide, t);
}

Cell xlogy(const Cell& a, const Cell& b, DType t) {
  const DType wide = compute_type(t);
  const Cell vanishes = smaller(compare<std::equal_to<>>(a, Cell::of(0), t),
                                subtract(Cell::of(1), exact<nan_test>(b, b, t), DType::Int8), DType::Bool);
  return cast(select(vanishes, Cell::of(0), multiply(a, logarithm(b, b, wide), wide)), wide, t);
}

// Which sign a NaN has is not promised.
Cell with_sign(const Cell& a, const Cell& b, DType /*t*/) {
  return monotonic(a, b, [](Real x, Real y) {
    return std::isnan(y) ? hull(Cell::of(x), Cell::of(-x)) : Cell::of(std::copysign(x, y));
  });
}

Cell shifted_left(const Cell& a, const Cell& b, DType t) {
  return on_bits(a, b, t, [](uint64_t x, uint64_t count) { return count < 64 ? x << count : 0; });
}

Cell shifted_right(const Cell& a, const Cell& b, DType t) {
  return on_bits(a, b, t,
                 [](uint64_t x, uint64_t count) { return static_cast<int64_t>(x) >> std::min<uint64_t>(count, 63); });
}

using enum Takes;

const std::vector<Function> kUnary = {
    {CODE(-a), Numbers, negated},
    {CODE(a.abs()), Numbers, magnitude},
    {CODE(a.square()), Numbers, multiply},
    {CODE(~a), Bits,
     [](const Cell& a, const Cell&, DType t) { return on_bits(a, a, t, [](uint64_t x, uint64_t) { return ~x; }); }},
    {CODE(!a), Anything,
     [](const Cell& a, const Cell&, DType t) { return compare<std::equal_to<>>(a, Cell::of(0), t); }, true},
    {CODE(a.isnan()), Anything, exact<nan_test>, true},
    {CODE(a.isfinite()), Anything, exact<finite_test>, true},
    {CODE(a.round()), Floats, exact<std::nearbyint>},
    {CODE(a.floor()), Floats, exact<std::floor>},
    {CODE(a.ceil()), Floats, exact<std::ceil>},
    {CODE(a.trunc()), Floats, exact<std::trunc>},
    {CODE(a.reciprocal()), Floats, [](const Cell& a, const Cell&, DType t) { return divide(Cell::of(1), a, t); }},
    {CODE(a.sqrt()), Floats, square_root},
    {CODE(a.rsqrt()), Floats, smooth<inverse_root>},
    {CODE(a.exp()), Floats, exponential},
    {CODE(a.exp2()), Floats, smooth<std::exp2>},
    {CODE(a.exp10()), Floats, smooth<power_of_ten>},
    {CODE(a.log()), Floats, logarithm},
    {CODE(a.log2()), Floats, smooth<std::log2>},
    {CODE(a.log10()), Floats, smooth<std::log10>},
    {CODE(a.log1p()), Floats, smooth<std::log1p>},
    {CODE(a.tanh()), Floats, smooth<std::tanh>},
    {CODE(a.erf()), Floats, smooth<std::erf>},
    {CODE(a.sigmoid()), Floats, sigmoid},
    {CODE(a.sin()), Floats, periodic<std::sin>},
    {CODE(a.cos()), Floats, periodic<std::cos>},
    {CODE(a.tan()), Floats, periodic<std::tan>},
};

const std::vector<Function> kArithmetic = {
    {CODE(x + y), Anything, add},  {CODE(x - y), Numbers, subtract},        {CODE(x * y), Anything, multiply},
    {CODE(x / y), Floats, divide}, {CODE(maximum(x, y)), Anything, larger}, {CODE(minimum(x, y)), Anything, smaller},
};

const std::vector<Function> kBinary = {
    {CODE(x < y), Anything, compare<std::less<>>, true},
    {CODE(x >= y), Anything, compare<std::greater_equal<>>, true},
    {CODE(x == y), Anything, compare<std::equal_to<>>, true},
    {CODE(x != y), Anything, compare<std::not_equal_to<>>, true},
    {CODE(x & y), Bits, bitwise<std::bit_and<>>},
    {CODE(x | y), Bits, bitwise<std::bit_or<>>},
    {CODE(x ^ y), Bits, bitwise<std::bit_xor<>>},
    {CODE(x << y), Integers, shifted_left},
    {CODE(x >> y), Integers, shifted_right},
    {CODE(copysignf(x, y)), Floats, with_sign},
    {CODE(xlogy(x, y)), Floats, xlogy},
    {CODE(fmod(x, y)), Floats,
     [](const Cell& a, const Cell& b, DType t) {
       return jagged(a, b, t, [](Real x, Real y) { return Cell::of(std::fmod(x, y)); });
     }},
};

/// Their second operand is a tensor.
const std::vector<Function> kOfTensors = {
    {CODE(floor_divide(x, b | 1)), Integers, by_odd<quotient_below>},
    {CODE(remainder(x, b | 1)), Integers, by_odd<rest_below>},
    {CODE(trunc_divide(x, b | 1)), Integers, by_odd<quotient_toward_zero>},
    {CODE(fmod(x, b | 1)), Integers, by_odd<rest_toward_zero>},
    {CODE(pow(x, b)), Floats,
     [](const Cell& a, const Cell& b, DType t) {
       // The C library's power of long doubles mistakes the sign of an exponent of -2^63 at an infinite base.
       return jagged(a, b, t, [&](Real x, Real y) {
         return approximately(std::isinf(x) ? std::pow(static_cast<double>(x), static_cast<double>(y)) : std::pow(x, y),
                              t);
       });
     }},
};

bool accepts(Takes takes, DType t) {
  switch (takes) {
    case Anything: return true;
    case Numbers: return t != DType::Bool;
    case Floats: return is_float(t);
    case Integers: return is_integer(t);
    default: return !is_float(t);
  }
}

Array evaluate(Model model, const Value& x, const Value& y, DType result) {
  return Array::map(result, {x.array, y.array}, [&](std::span<const Cell> v) { return model(v[0], v[1], x->dtype()); });
}

void pass_through_float8(Builder& program, const Value& x) {
  Choices& choose = program.choose();
  if (choose.chance(25)) {
    const auto power_of_two = [](Real value, Real /*unused*/) {
      return Cell::of(round_to(DType::Float8E8M0FNU, value));
    };
    program.emit(CODE(a.to(DType::Float8E8M0FNU).to(DType::Float32)), {x}, {},
                 Array::map(DType::Float32, {x.array}, [&](std::span<const Cell> v) {
                   return v[0].is_exact() ? monotonic(v[0], Cell::of(0), power_of_two) : Cell::anything(DType::Float32);
                 }));
    return;
  }
  program.converted(program.converted(x, choose.one_of({DType::Float8E4M3FN, DType::Float8E5M2})), x->dtype());
}

/// The bytes of int16 elements, and those as int16 again.
void split_into_bytes(Builder& program, const Value& x) {
  Shape shape = x->shape();
  shape.back() *= 2;
  const Value bytes = program.emit(
      CODE(a.bitcast(DType::UInt8)), {x}, {}, Array::generate(DType::UInt8, shape, [&](Shape at) {
        const int64_t shift = 8 * (at.back() % 2);
        at.back() /= 2;
        return on_bits(x->at(at), Cell::of(shift), DType::UInt8, [](uint64_t bits, uint64_t by) { return bits >> by; });
      }));
  program.emit(CODE(a.bitcast(DType::Int16)), {bytes}, {},
               Array::generate(DType::Int16, x->shape(), [&](const Shape& at) { return x->at(at); }));
}

}  // namespace

Value emit_elementwise(Builder& program, Code code, Model model, const Value& x, const Value& y) {
  return program.emit(code, {x, y}, {}, evaluate(model, x, y, x->dtype()));
}

void apply_elementwise(Builder& program) {
  Choices& choose = program.choose();
  Value x = program.any();
  const auto* family = choose.one_of({&kArithmetic, &kArithmetic, &kArithmetic, &kArithmetic, &kUnary, &kUnary, &kUnary,
                                      &kBinary, &kBinary, &kOfTensors});
  if (family == &kOfTensors && x->dtype() == DType::Bool) x = program.converted(x, DType::Int8);
  const DType dtype = x->dtype();
  std::vector<Function> usable = *family;
  std::erase_if(usable, [&](const Function& f) { return !accepts(f.takes, dtype); });
  const Function f = choose.one_of(usable);
  Value y = family == &kUnary       ? x
            : family == &kOfTensors ? program.partner(x.array, dtype)
                                    : program.operand(x.array, dtype);
  if (choose.chance(40)) std::swap(x, y);
  program.emit(f.code, {x, y}, {}, evaluate(f.model, x, y, f.gives_bool ? DType::Bool : dtype));
}

// What holds for real numbers, such as x + 0 = x, on the values for which it may not.
void apply_identity(Builder& program) {
  Choices& choose = program.choose();
  const Value like = program.any();
  Value x = program.new_input(like->shape(), is_float(like->dtype()) ? like->dtype() : DType::Float32, Data::Special);
  Value y = choose.chance(80) ? Value{{x->dtype(), {}, {Cell::of(choose.one_of({0.0, 0.0, -0.0, 1.0}))}}} : x;
  if (choose.chance(40)) std::swap(x, y);
  const Function f = choose.one_of(std::span(kArithmetic).first(4));
  emit_elementwise(program, f.code, f.model, x, y);
}

// Long enough, now and then, to reach the limits of what one kernel may hold.
void apply_chain(Builder& program) {
  Choices& choose = program.choose();
  Value total = program.any();
  if (total->size() > 500 || total->dtype() == DType::Bool) return;
  const Value first = total;
  const bool reads_inputs = choose.chance(50);
  for (int64_t links = choose.one_of({2, 6, 6, 20, 20, reads_inputs ? 40 : 140}); links > 0; --links) {
    const Value term = reads_inputs ? program.new_input(total->shape(), total->dtype(), Data::Whole) : first;
    total = emit_elementwise(
        program, CODE(y - x), [](const Cell& a, const Cell& b, DType t) { return subtract(b, a, t); }, total, term);
    total =
        emit_elementwise(program, CODE(maximum(x, y)), larger, total, {{total->dtype(), {}, {Cell::of(links % 3)}}});
  }
}

void apply_cast(Builder& program) {
  const Value x = program.any();
  const DType from = x->dtype();
  if (program.choose().chance(12)) return pass_through_float8(program, x);
  if (x->rank() > 0 && program.choose().chance(6)) return split_into_bytes(program, program.converted(x, DType::Int16));
  const DType to = program.any_dtype();
  if (size_of(from) == size_of(to) && from != to && std::min(from, to) != DType::Bool && program.choose().chance(60)) {
    program.emit(CODE(a.bitcast(dtype)), {x}, {.dtype = to},
                 Array::map(to, {x.array}, [&](std::span<const Cell> v) { return bitcast(v[0], from, to); }));
    return;
  }
  const Value there = program.converted(x, to);
  if (program.choose().chance(40)) program.converted(there, from);
}

void apply_where(Builder& program) {
  const Value x = program.any();
  const Value condition = program.partner(x.array, DType::Bool, true);
  std::vector<Value> operands = {condition, x, program.operand(x.array, x->dtype(), true)};
  if (program.choose().chance(50)) std::swap(operands[1], operands[2]);
  program.emit(CODE(where(a, y, z)), operands, {},
               Array::map(x->dtype(), {condition.array, operands[1].array, operands[2].array},
                          [](std::span<const Cell> v) { return select(v[0], v[1], v[2]); }));
}

}  // namespace onepass::fuzz
