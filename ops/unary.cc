// The elementwise functions of one tensor.

#include <array>
#include <bit>
#include <cmath>

#include "ops/elementwise.h"
#include "ops/internal/elementwise_call.h"

namespace onepass {

using api::Call;
using api::composed;
using api::describe;
using namespace ir;

namespace {

/// `formula` of the elements of `x`.
template <class Formula>
Tensor mapped(const char* name, const Tensor& x, Formula formula) {
  Call call(name);
  Tensor y = call.result(formula(call.value(x)));
  return x.is_number() ? as_number(y) : y;
}

Tensor math(Op op, const Tensor& x, bool fastmath) {
  const Operand input = x;
  api::ElementwiseCall call(name_of(op), {&input});
  call.promote_to_float();
  return call.result(elementwise(op, {call.rounded(input)}, fastmath ? Arg(arg::Fast{}) : Arg()));
}

Tensor whole(Op op, const Tensor& x) {
  return mapped(name_of(op), x,
                [op](const UOp& value) { return is_float(value.dtype()) ? elementwise(op, {value}) : value; });
}

Tensor magnitude(const char* name, const Tensor& x) {
  return mapped(name, x, [](const UOp& value) {
    return value.dtype() == DType::Bool || is_unsigned(value.dtype()) ? value : ir::abs(value);
  });
}

/// Compares the magnitude of a float with infinity. An integer is always `for_integers`.
Tensor against_infinity(const char* name, const Tensor& x, Op comparison, bool for_integers) {
  return mapped(name, x, [&](const UOp& value) {
    if (!is_float(value.dtype())) return ir::expand(boolean(for_integers), value.shape());
    const UOp wide = cast(value, compute_type(value.dtype()));
    return elementwise(comparison, {ir::abs(wide), constant_like(wide, INFINITY)});
  });
}

DType integer_of_size(int bytes) {
  constexpr std::array kIntegers = {DType::UInt8, DType::Int16, DType::Int32, DType::Int64};
  return kIntegers.at(std::countr_zero(static_cast<unsigned>(bytes)));
}

/// A bool has only the bits 0 and 1, so to and from it this is a cast of a byte.
UOp reinterpreted(const UOp& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const UOp bits = x.dtype() == DType::Bool ? cast(x, DType::UInt8) : x;
  return dtype == DType::Bool ? cast(ir::bitcast(bits, DType::UInt8), dtype) : ir::bitcast(bits, dtype);
}

/// The parts of each integer, from its lowest.
UOp split_into(const UOp& x, DType part) {
  const UOp places = cast(iota(DType::Int32, {size_of(x.dtype()) / size_of(part)}), x.dtype());
  return cast(elementwise(Op::Shr, {reshaped(x, {x.size(), 1}), places * constant_like(x, 8 * size_of(part))}), part);
}

UOp joined_into(const UOp& x, DType whole) {
  const int count = size_of(whole) / size_of(x.dtype());
  const int width = 8 * size_of(x.dtype());
  UOp joined;
  for (int place = 0; place < count; ++place) {
    const UOp part = cast(view(x, {x.size() / count}, {{count}, x.size() == 0 ? 0 : place}), whole) &
                     literal((Bits{1} << width) - 1, whole);
    joined = joined ? joined | elementwise(Op::Shl, {part, constant(place * width, whole)}) : part;
  }
  return joined;
}

}  // namespace

Tensor bitcast(const Tensor& x, DType dtype) {
  Call call("bitcast");
  const UOp value = call.value(x);
  call.check_dtype(dtype);
  if (is_complex(dtype))
    call.fail<DTypeError>("cannot read ", describe(x), " as ", name_of(dtype), "; use a real dtype");
  const int from = size_of(x.dtype());
  const int to = size_of(dtype);
  if (from == to) return call.result(reinterpreted(value, dtype));

  Dims shape = value.shape();
  if (shape.empty() || shape.back() * from % to != 0) {
    call.fail<DTypeError>("cannot read ", describe(x), " as ", name_of(dtype),
                          "; it needs a last axis whose bytes are a multiple of ", to);
  }
  shape.back() = shape.back() * from / to;
  call.check_shape(shape, dtype);
  const UOp bits = reinterpreted(value, integer_of_size(from));
  const UOp resized = from > to ? split_into(bits, integer_of_size(to)) : joined_into(bits, integer_of_size(to));
  return call.result(reinterpreted(reshaped(resized, shape), dtype));
}

Tensor neg(const Tensor& x) {
  return mapped("neg", x, [&](const UOp& value) {
    if (value.dtype() == DType::Bool) fail<DTypeError>("neg: cannot take ", describe(x), "; use ~");
    return -value;
  });
}

Tensor bitwise_not(const Tensor& x) {
  return mapped("bitwise_not", x, [&](const UOp& value) {
    if (is_float(value.dtype())) fail<DTypeError>("bitwise_not: cannot take ", describe(x), "; it works on integers");
    return ~value;
  });
}

Tensor logical_not(const Tensor& x) {
  return mapped("logical_not", x, [](const UOp& value) { return ~cast(value, DType::Bool); });
}

Tensor square(const Tensor& x) {
  return mapped("square", x, [](const UOp& value) {
    return value.dtype() == DType::Bool ? cast(value, DType::Int64) : value * value;
  });
}

Tensor sign(const Tensor& x) {
  return mapped("sign", x, [](const UOp& value) {
    if (value.dtype() == DType::Bool) return value;
    const UOp zero = constant_like(value, 0);
    UOp y = cast(less(zero, value), value.dtype()) - cast(less(value, zero), value.dtype());
    if (value.requires_grad()) y.differentiate_as(elementwise(Op::Floor, {value}));
    return y;
  });
}

Tensor abs(const Tensor& x) { return magnitude("abs", x); }
Tensor abs2(const Tensor& x) { return magnitude("abs2", x); }
Tensor fabsf(const Tensor& x, bool /*fastmath*/) { return magnitude("fabsf", x); }

Tensor round(const Tensor& x, int64_t decimals) {
  if (decimals == 0 || (decimals > 0 && x.defined() && !is_float(x.dtype()))) return whole(Op::Round, x);
  if (x.defined() && !is_float(x.dtype())) {
    fail<DTypeError>("round: cannot round ", describe(x), " to ", decimals, " decimals; cast it to a float");
  }
  return composed("round", x, [decimals](const UOp& value) {
    const UOp scale = api::stored_scalar(std::pow(10.0, std::abs(static_cast<double>(decimals))), value.dtype());
    return decimals > 0 ? elementwise(Op::Round, {value * scale}) / scale
                        : elementwise(Op::Round, {value / scale}) * scale;
  });
}

Tensor floor(const Tensor& x) { return whole(Op::Floor, x); }
Tensor ceil(const Tensor& x) { return whole(Op::Ceil, x); }
Tensor trunc(const Tensor& x) { return whole(Op::Trunc, x); }

Tensor isnan(const Tensor& x) { return mapped("isnan", x, is_nan); }
Tensor isinf(const Tensor& x) { return against_infinity("isinf", x, Op::Equal, false); }
Tensor isfinite(const Tensor& x) { return against_infinity("isfinite", x, Op::Less, true); }

Tensor reciprocal(const Tensor& x) {
  return composed("reciprocal", x, [](const UOp& value) { return constant_like(value, 1) / value; });
}

Tensor erf(const Tensor& x) { return math(Op::Erf, x, false); }
Tensor exp(const Tensor& x, bool fastmath) { return math(Op::Exp, x, fastmath); }
Tensor exp2(const Tensor& x, bool fastmath) { return math(Op::Exp2, x, fastmath); }
Tensor exp10(const Tensor& x, bool fastmath) { return math(Op::Exp10, x, fastmath); }
Tensor log(const Tensor& x, bool fastmath) { return math(Op::Log, x, fastmath); }
Tensor log2(const Tensor& x, bool fastmath) { return math(Op::Log2, x, fastmath); }
Tensor log10(const Tensor& x, bool fastmath) { return math(Op::Log10, x, fastmath); }
Tensor log1p(const Tensor& x, bool fastmath) { return math(Op::Log1p, x, fastmath); }
Tensor sin(const Tensor& x, bool fastmath) { return math(Op::Sin, x, fastmath); }
Tensor cos(const Tensor& x, bool fastmath) { return math(Op::Cos, x, fastmath); }
Tensor tan(const Tensor& x, bool fastmath) { return math(Op::Tan, x, fastmath); }
Tensor tanh(const Tensor& x, bool fastmath) { return math(Op::Tanh, x, fastmath); }
Tensor sqrt(const Tensor& x, bool fastmath) { return math(Op::Sqrt, x, fastmath); }
Tensor rsqrt(const Tensor& x, bool fastmath) { return math(Op::Rsqrt, x, fastmath); }

}  // namespace onepass
