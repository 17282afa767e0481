// The elementwise functions of several operands.

#include <algorithm>
#include <cmath>

#include "ops/elementwise.h"
#include "ops/internal/elementwise_call.h"
#include "ops/internal/promotion.h"
#include "ops/internal/slope.h"

namespace onepass {

using api::describe;
using api::ElementwiseCall;
using namespace ir;

namespace {

/// `op` on two nodes. On bools, the arithmetic ops are logical ones.
UOp apply(Op op, const UOp& a, const UOp& b, Arg arg = {}) {
  if (a.dtype() == DType::Bool && (op == Op::Add || op == Op::Max)) return a | b;
  if (a.dtype() == DType::Bool && (op == Op::Mul || op == Op::Min)) return a & b;
  return elementwise(op, {a, b}, std::move(arg));
}

Tensor arithmetic(ElementwiseCall& call, Op op, const Operand& a, const Operand& b, Arg arg = {}) {
  // As in PyTorch, a 0-d factor or divisor, such as a loss scale, is not rounded to 16 bits either.
  const Tensor* scale = op == Op::Mul || op == Op::Div ? b.tensor() : nullptr;
  if (scale != nullptr && scale->rank() == 0 && scale->dtype() != call.dtype()) {
    return call.narrowed(apply(op, call.wide(a), call.value(b, compute_type(call.dtype())), std::move(arg)));
  }
  if (a.is_number() || b.is_number()) return call.narrowed(apply(op, call.wide(a), call.wide(b), std::move(arg)));
  return call.result(apply(op, call.rounded(a), call.rounded(b), std::move(arg)));
}

/// `op` of `a` and alpha * b.
Tensor scaled_arithmetic(const char* name, Op op, const Operand& a, const Operand& b, const Operand& alpha) {
  ElementwiseCall call(name, {&a, &b});
  if (op == Op::Sub) call.refuse_bool("use ^ or ~");
  if (!alpha.is_number() && alpha.tensor()->rank() != 0) call.fail("alpha must be a number or a 0-d tensor");
  if (!is_float(call.dtype()) && is_float(result_type(alpha, false))) {
    call.fail<DTypeError>("alpha cannot be a float for ", name_of(call.dtype()), "; cast an operand to a float");
  }
  return call.narrowed(
      apply(op, call.wide(a), apply(Op::Mul, call.value(alpha, compute_type(call.dtype())), call.wide(b))));
}

bool is_ordinary(const UOp& number) {
  if (!number.is(Op::DefineVar)) return false;
  const double size = std::abs(decode(number.arg<arg::Var>().value, number.dtype()));
  return size > 0x1p-64 && size < 0x1p64;
}

Tensor true_division(const char* name, const Operand& a, const Operand& b, bool fastmath) {
  ElementwiseCall call(name, {&a, &b});
  call.promote_to_float();
  if (fastmath) return arithmetic(call, Op::Div, a, b, arg::Fast{});
  return arithmetic(call, Op::Div, a, b, b.is_number() && is_ordinary(call.wide(b)) ? Arg(arg::Ordinary{}) : Arg());
}

/// One of the four divisions with a whole quotient; `formula` gets the dividend and the divisor.
Tensor whole_division(const char* name, const Operand& a, const Operand& b, UOp (*formula)(const UOp&, const UOp&)) {
  ElementwiseCall call(name, {&a, &b});
  call.refuse_bool("cast it to an integer");
  UOp divisor = call.wide(b);
  if (is_integer(call.dtype()) && b.tensor() != nullptr) {
    divisor =
        elementwise(Op::Check, {divisor, not_equal(divisor, constant_like(divisor, 0))}, arg::Fault::DivisionByZero);
  } else if (is_integer(call.dtype()) && api::bits_of(*b.scalar(), call.dtype()) == 0) {
    call.fail<ZeroDivisionError>("division by zero: the divisor ", b.scalar()->integer(), " is 0 in ",
                                 name_of(call.dtype()));
  }
  return call.narrowed(formula(call.wide(a), divisor));
}

/// Whether a division that left `rest` rounded up, having rounded toward zero.
UOp rounded_up(const UOp& rest, const UOp& divisor) {
  const UOp zero = constant_like(rest, 0);
  return not_equal(rest, zero) & elementwise(Op::Xor, {less(rest, zero), less(divisor, zero)});
}

// floor(a / b) would be wrong where the quotient rounds up to a whole number, as 1 / 0.1 does.
UOp floor_quotient(const UOp& a, const UOp& b) {
  const UOp rest = a % b;
  const UOp excess = cast(rounded_up(rest, b), a.dtype());
  if (is_integer(a.dtype())) return a / b - excess;
  const UOp zero = constant_like(a, 0);
  const UOp nearly_whole = (a - rest) / b - excess;
  const UOp below = elementwise(Op::Floor, {nearly_whole});
  const UOp whole = below + cast(less(constant_like(a, 0.5), nearly_whole - below), a.dtype());
  UOp quotient = ir::where(equal(b, zero), a / b, elementwise(Op::Copysign, {whole, a / b}));
  if (quotient.requires_grad()) quotient.differentiate_as(elementwise(Op::Floor, {a / b}));
  return quotient;
}

UOp floor_remainder(const UOp& a, const UOp& b) {
  const UOp rest = a % b;
  UOp floored = ir::where(rounded_up(rest, b), rest + b, rest);
  if (floored.requires_grad()) floored.differentiate_as(a - b * floor_quotient(a, b));
  return floored;
}

/// base^exponent by squaring, for an exponent of at least 1.
UOp repeated_product(const UOp& base, int64_t exponent) {
  if (exponent == 1) return base;
  const UOp even = repeated_product(base * base, exponent / 2);
  return exponent % 2 == 0 ? even : even * base;
}

/// The same for integer tensors, bit by bit. A negative power is 0 unless the base is 1 or -1.
UOp integer_power(const UOp& base, const UOp& exponent) {
  const DType dtype = base.dtype();
  const UOp one = constant(1, dtype);
  UOp power = one;
  UOp factor = base;
  for (int bit = 0; bit < 8 * size_of(dtype) - (is_unsigned(dtype) ? 0 : 1); ++bit) {
    power = ir::where(cast(exponent & literal(Bits{1} << bit, dtype), DType::Bool), power * factor, power);
    factor = factor * factor;
  }
  const UOp zero = constant(0, dtype);
  return ir::where(less(exponent, zero) & not_equal(ir::abs(base), one), zero, power);
}

/// The powers that PyTorch computes without pow, or null.
UOp simple_power(const UOp& x, double exponent) {
  const UOp one = constant_like(x, 1);
  if (exponent == 1 || exponent == 2 || exponent == 3) return repeated_product(x, std::lround(exponent));
  if (exponent == -1 || exponent == -2) return one / repeated_product(x, std::lround(-exponent));
  if (exponent == 0.5) return ir::sqrt(x);
  if (exponent == -0.5) return elementwise(Op::Rsqrt, {x});
  return {};
}

/// For the simple powers whose own ops would give another gradient at 0, or none.
UOp as_power(UOp power, const UOp& x, double exponent) {
  if (x.requires_grad()) power.differentiate_as(elementwise(Op::Pow, {x, constant_like(x, exponent)}));
  return power;
}

/// A sum with the derivatives of `clamp`. Unlike Max and Min, it gives all of the gradient at a tie to `x`.
UOp clamp_proxy(const UOp& x, const UOp& min, const UOp& max) {
  const auto only = [](const UOp& condition, const UOp& u) { return ir::where(condition, u, constant_like(u, 0)); };
  if (!max) return only(less_equal(min, x), x) + only(less(x, min), min);
  if (!min) return only(less_equal(x, max), x) + only(less(max, x), max);
  return only(less_equal(min, x) & less_equal(x, max), x) + only(less(x, min) & less(min, max), min) +
         only(less(max, x) | less(max, min), max);
}

/// An operand of a Max or a Min. A number that every value of an integer dtype beats becomes the end of its range.
UOp limit(ElementwiseCall& call, Op op, const Operand& x) {
  const DType dtype = call.dtype();
  if (!x.is_number() || !is_integer(dtype) || dtype == DType::Int64) return call.rounded(x);
  const auto lowest = static_cast<int64_t>(lowest_of(dtype));
  const auto highest = static_cast<int64_t>(highest_of(dtype));
  if (x.scalar() == nullptr) return call.rounded(clamp(*x.tensor(), lowest, highest));
  const int64_t number = x.scalar()->integer();
  if (op == Op::Max ? number > highest : number < lowest) {
    call.fail("the result would be ", number, ", which does not fit in ", name_of(dtype));
  }
  return call.rounded(std::clamp(number, lowest, highest));
}

Tensor extreme(const char* name, Op op, const Operand& a, const Operand& b) {
  ElementwiseCall call(name, {&a, &b});
  return call.result(apply(op, limit(call, op, a), limit(call, op, b)));
}

Tensor comparison(const char* name, Op op, const Operand& a, const Operand& b, bool swapped = false) {
  ElementwiseCall call(name, {&a, &b});
  return call.result(elementwise(op, {call.rounded(swapped ? b : a), call.rounded(swapped ? a : b)}));
}

Tensor logical(const char* name, Op op, const Operand& a, const Operand& b) {
  ElementwiseCall call(name, {&a, &b});
  return call.result(elementwise(op, {call.value(a, DType::Bool), call.value(b, DType::Bool)}));
}

Tensor bitwise(const char* name, Op op, const Operand& a, const Operand& b) {
  ElementwiseCall call(name, {&a, &b});
  call.refuse_floats();
  if (op == Op::Shl || op == Op::Shr) call.refuse_bool("cast it to an integer");
  return call.result(elementwise(op, {call.rounded(a), call.rounded(b)}));
}

Tensor update(const char* name, const Tensor& x, const Tensor& value) {
  if (api::category_of(value.dtype()) > api::category_of(x.dtype())) {
    fail<DTypeError>(name, ": the result is ", describe(value), ", which ", describe(x),
                     " cannot hold; use assign to cast it");
  }
  return x.assign(value);
}

}  // namespace

DType result_type(const Operand& a, const Operand& b) {
  api::Promotion promotion;
  promotion.add(a);
  promotion.add(b);
  return promotion.dtype();
}

DType promote_types(DType a, DType b) { return api::promote(a, b); }

Tensor as_number(const Tensor& x) {
  api::Call call("as_number");
  if (!call.take(x).shape.empty()) call.fail(describe(x), " must be 0-d");
  call.check_real(x);
  Tensor number = x.to(is_float(x.dtype()) ? DType::Float64 : is_integer(x.dtype()) ? DType::Int64 : DType::Bool);
  number.is_number_ = true;
  return number;
}

Tensor add(const Operand& a, const Operand& b) {
  ElementwiseCall call("add", {&a, &b});
  return arithmetic(call, Op::Add, a, b);
}

Tensor sub(const Operand& a, const Operand& b) {
  ElementwiseCall call("sub", {&a, &b});
  call.refuse_bool("use ^ or ~");
  return arithmetic(call, Op::Sub, a, b);
}

Tensor add(const Operand& a, const Operand& b, const Operand& alpha) {
  return scaled_arithmetic("add", Op::Add, a, b, alpha);
}
Tensor sub(const Operand& a, const Operand& b, const Operand& alpha) {
  return scaled_arithmetic("sub", Op::Sub, a, b, alpha);
}

Tensor mul(const Operand& a, const Operand& b) {
  ElementwiseCall call("mul", {&a, &b});
  return arithmetic(call, Op::Mul, a, b);
}

Tensor div(const Operand& a, const Operand& b) { return true_division("div", a, b, false); }
Tensor divf(const Operand& a, const Operand& b, bool fastmath) { return true_division("divf", a, b, fastmath); }

Tensor floor_divide(const Operand& a, const Operand& b) { return whole_division("floor_divide", a, b, floor_quotient); }
Tensor remainder(const Operand& a, const Operand& b) { return whole_division("remainder", a, b, floor_remainder); }
Tensor trunc_divide(const Operand& a, const Operand& b) {
  return whole_division("trunc_divide", a, b, [](const UOp& x, const UOp& y) {
    return is_float(x.dtype()) ? elementwise(Op::Trunc, {x / y}) : x / y;
  });
}
Tensor fmod(const Operand& a, const Operand& b) { return whole_division("fmod", a, b, ir::operator%); }

Tensor pow(const Operand& base, const Operand& exponent) {
  ElementwiseCall call("pow", {&base, &exponent});
  call.refuse_bool("cast it to an integer");
  const UOp x = call.wide(base);
  if (const Scalar* n = exponent.scalar()) {
    if (n->real() == 0) return call.result(as_power(ir::expand(constant(1, call.dtype()), call.shape()), x, 0));
    if (is_integer(call.dtype())) {
      if (n->integer() < 0)
        call.fail("an integer cannot have the negative power ", n->integer(), "; cast it to a float");
      return call.result(repeated_product(x, n->integer()));
    }
    if (const UOp power = simple_power(x, n->real())) {
      return call.narrowed(n->real() == -2 || n->real() == -0.5 ? as_power(power, x, n->real()) : power);
    }
  }
  const UOp y = call.wide(exponent);
  return call.narrowed(is_integer(call.dtype()) ? integer_power(x, y) : elementwise(Op::Pow, {x, y}));
}

Tensor xlogy(const Operand& x, const Operand& y) {
  ElementwiseCall call("xlogy", {&x, &y});
  call.promote_to_float();
  const UOp weight = call.wide(x);
  const UOp argument = call.wide(y);
  const UOp zero = constant_like(weight, 0);
  const UOp value = ir::where(equal(weight, zero) & equal(argument, argument), zero, weight * ir::log(argument));
  if (value.requires_grad()) {
    api::Coefficients slopes;
    const UOp by_weight = ir::where(equal(weight, zero) & less_equal(argument, zero), zero, ir::log(argument));
    value.differentiate_as(weight * slopes.hold(by_weight) + argument * slopes.hold(weight / argument));
  }
  return call.narrowed(value);
}

Tensor lerp(const Tensor& start, const Operand& end, const Operand& weight) {
  const Operand first = start;
  ElementwiseCall call("lerp", {&first, &end, &weight});
  call.promote_to_float();
  const UOp a = call.wide(first);
  const UOp b = call.wide(end);
  const UOp w = call.wide(weight);
  const UOp is_near_start = less(ir::abs(w), constant_like(w, 0.5));
  return call.narrowed(ir::where(is_near_start, a, b) + ir::where(is_near_start, w, w - constant_like(w, 1)) * (b - a));
}

Tensor copysignf(const Operand& a, const Operand& b, bool /*fastmath*/) {
  ElementwiseCall call("copysignf", {&a, &b});
  call.promote_to_float();
  return call.result(elementwise(Op::Copysign, {call.rounded(a), call.rounded(b)}));
}

Tensor maximum(const Operand& a, const Operand& b) { return extreme("maximum", Op::Max, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return extreme("minimum", Op::Min, a, b); }
Tensor max2(const Operand& a, const Operand& b) { return extreme("max2", Op::Max, a, b); }
Tensor min2(const Operand& a, const Operand& b) { return extreme("min2", Op::Min, a, b); }

// Rounding keeps order, so rounding the bounds first gives what rounding the result would.
Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  const Operand input = x;
  ElementwiseCall call("clamp", {&input, min ? &*min : nullptr, max ? &*max : nullptr});
  if (!min && !max) call.fail("give ", describe(x), " a min, a max or both");
  const UOp free = call.rounded(input);
  const UOp low = min ? limit(call, Op::Max, *min) : UOp();
  const UOp high = max ? limit(call, Op::Min, *max) : UOp();
  UOp value = low ? apply(Op::Max, free, low) : free;
  if (high) value = apply(Op::Min, value, high);
  if (value.requires_grad()) value.differentiate_as(clamp_proxy(free, low, high));
  return call.result(std::move(value));
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  ElementwiseCall call("where", {&a, &b}, &condition);
  if (condition.dtype() != DType::Bool)
    call.fail<DTypeError>("the condition is ", describe(condition), "; it must be bool");
  return call.result(ir::where(call.value(condition), call.selectable(a), call.selectable(b)));
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  const Operand input = x;
  ElementwiseCall call("masked_fill", {&input}, &mask);
  if (mask.dtype() != DType::Bool) call.fail<DTypeError>("the mask is ", describe(mask), "; it must be bool");
  if (value.tensor() != nullptr && value.tensor()->rank() != 0) {
    call.fail("the value must be a number or a 0-d tensor; use where()");
  }
  return call.result(ir::where(call.value(mask), call.selectable(value), call.rounded(input)));
}

Tensor eq(const Operand& a, const Operand& b) { return comparison("eq", Op::Equal, a, b); }
Tensor ne(const Operand& a, const Operand& b) { return comparison("ne", Op::NotEqual, a, b); }
Tensor lt(const Operand& a, const Operand& b) { return comparison("lt", Op::Less, a, b); }
Tensor le(const Operand& a, const Operand& b) { return comparison("le", Op::LessEqual, a, b); }
Tensor gt(const Operand& a, const Operand& b) { return comparison("gt", Op::Less, a, b, /*swapped=*/true); }
Tensor ge(const Operand& a, const Operand& b) { return comparison("ge", Op::LessEqual, a, b, /*swapped=*/true); }

Tensor logical_and(const Operand& a, const Operand& b) { return logical("logical_and", Op::And, a, b); }
Tensor logical_or(const Operand& a, const Operand& b) { return logical("logical_or", Op::Or, a, b); }
Tensor logical_xor(const Operand& a, const Operand& b) { return logical("logical_xor", Op::Xor, a, b); }

Tensor bitwise_and(const Operand& a, const Operand& b) { return bitwise("bitwise_and", Op::And, a, b); }
Tensor bitwise_or(const Operand& a, const Operand& b) { return bitwise("bitwise_or", Op::Or, a, b); }
Tensor bitwise_xor(const Operand& a, const Operand& b) { return bitwise("bitwise_xor", Op::Xor, a, b); }
Tensor bitwise_left_shift(const Operand& a, const Operand& b) { return bitwise("bitwise_left_shift", Op::Shl, a, b); }
Tensor bitwise_right_shift(const Operand& a, const Operand& b) { return bitwise("bitwise_right_shift", Op::Shr, a, b); }

Tensor operator+=(const Tensor& x, const Operand& y) { return update("+=", x, add(x, y)); }
Tensor operator-=(const Tensor& x, const Operand& y) { return update("-=", x, sub(x, y)); }
Tensor operator*=(const Tensor& x, const Operand& y) { return update("*=", x, mul(x, y)); }
Tensor operator/=(const Tensor& x, const Operand& y) { return update("/=", x, div(x, y)); }

}  // namespace onepass
