#pragma once

#include "tensor.h"

/// Operands broadcast and promote as in PyTorch, and at least one must be a tensor. Each function rounds once, to the
/// dtype of its result. Integers wrap.
namespace onepass {

/// The dtype that `a` and `b` promote to.
DType result_type(const Operand& a, const Operand& b);
/// The smallest dtype that holds both, where any float counts as holding any integer.
DType promote_types(DType a, DType b);

/// The 0-d tensor `x` as a handle that promotes and rounds as a number does, for a number that is not known while a
/// function is traced. It is bool, int64 or float64, and so is an elementwise function of such numbers alone.
Tensor as_number(const Tensor& x);

/// The same bytes as another dtype. If its size differs, the last axis grows or shrinks to fit.
Tensor bitcast(const Tensor& x, DType dtype);

/// On bools, `add` is or, and `mul` is and.
Tensor add(const Operand& a, const Operand& b);
Tensor sub(const Operand& a, const Operand& b);
/// a + alpha * b and a - alpha * b. `alpha` may be a float only if the result is.
Tensor add(const Operand& a, const Operand& b, const Operand& alpha);
Tensor sub(const Operand& a, const Operand& b, const Operand& alpha);
Tensor mul(const Operand& a, const Operand& b);
/// True division: integers give float32.
Tensor div(const Operand& a, const Operand& b);

/// Division that rounds down, and its remainder, which has the sign of `b`: Python's // and %.
/// An integer zero in `b` throws: at the call if `b` is a number, else at the next read.
Tensor floor_divide(const Operand& a, const Operand& b);
Tensor remainder(const Operand& a, const Operand& b);
/// The same for division that rounds toward zero, whose remainder has the sign of `a`: C's / and %.
Tensor trunc_divide(const Operand& a, const Operand& b);
Tensor fmod(const Operand& a, const Operand& b);

/// An integer to the power of a negative integer number throws; with a tensor as the exponent it rounds toward zero.
Tensor pow(const Operand& base, const Operand& exponent);
/// x * log(y), but 0 where x is 0 and y is not NaN.
Tensor xlogy(const Operand& x, const Operand& y);

/// These three give NaN if any operand is NaN. Where min > max, `clamp` gives max. A number beyond the
/// range of an integer dtype is no limit, or throws if it would be the result.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max = std::nullopt);

/// `condition` is bool.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
/// `x` with `value`, a number or a 0-d tensor, where the bool tensor `mask` holds. It keeps its dtype.
Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);

Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
Tensor gt(const Operand& a, const Operand& b);
Tensor ge(const Operand& a, const Operand& b);

/// On any dtype; whatever is not zero is true.
Tensor logical_and(const Operand& a, const Operand& b);
Tensor logical_or(const Operand& a, const Operand& b);
Tensor logical_xor(const Operand& a, const Operand& b);
Tensor logical_not(const Tensor& x);

/// On integers and bools.
Tensor bitwise_and(const Operand& a, const Operand& b);
Tensor bitwise_or(const Operand& a, const Operand& b);
Tensor bitwise_xor(const Operand& a, const Operand& b);
Tensor bitwise_not(const Tensor& x);
/// On integers. A count that is negative, or the type's width or more, shifts every bit out. Right shifts keep the
/// sign.
Tensor bitwise_left_shift(const Operand& a, const Operand& b);
Tensor bitwise_right_shift(const Operand& a, const Operand& b);

Tensor neg(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor square(const Tensor& x);
/// -1, 0 or 1 in the dtype of `x`; 0 for NaN.
Tensor sign(const Tensor& x);
/// To a multiple of 10^-decimals; ties go to even. These four leave integers as they are.
Tensor round(const Tensor& x, int64_t decimals = 0);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor trunc(const Tensor& x);

Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

// From here on, integers and bools give float32. `fastmath` allows the hardware's approximation, which promises nothing
// about NaN, infinities and the sign of zero.

Tensor reciprocal(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor sigmoid(const Tensor& x);
/// exp(x) - 1, accurate near 0.
Tensor expm1(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
/// The angle of the point whose height is `a` and whose abscissa is `b`, from -pi to pi.
Tensor atan2(const Operand& a, const Operand& b);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);
/// start + weight * (end - start), which is exactly `end` at a weight of 1.
Tensor lerp(const Tensor& start, const Operand& end, const Operand& weight);
Tensor exp(const Tensor& x, bool fastmath = false);
Tensor exp2(const Tensor& x, bool fastmath = false);
Tensor exp10(const Tensor& x, bool fastmath = false);
Tensor log(const Tensor& x, bool fastmath = false);
Tensor log2(const Tensor& x, bool fastmath = false);
Tensor log10(const Tensor& x, bool fastmath = false);
Tensor log1p(const Tensor& x, bool fastmath = false);
Tensor sin(const Tensor& x, bool fastmath = false);
Tensor cos(const Tensor& x, bool fastmath = false);
Tensor tan(const Tensor& x, bool fastmath = false);
Tensor tanh(const Tensor& x, bool fastmath = false);
Tensor sqrt(const Tensor& x, bool fastmath = false);
Tensor rsqrt(const Tensor& x, bool fastmath = false);
Tensor divf(const Operand& a, const Operand& b, bool fastmath = false);
/// The magnitude of `a` with the sign bit of `b`. It is exact in both modes.
Tensor copysignf(const Operand& a, const Operand& b, bool fastmath = false);

// TileLang's names for abs, maximum and minimum. abs2 is not the square.

Tensor fabsf(const Tensor& x, bool fastmath = false);
Tensor abs2(const Tensor& x);
Tensor max2(const Operand& a, const Operand& b);
Tensor min2(const Operand& a, const Operand& b);

inline Tensor operator-(const Tensor& x) { return neg(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }
inline Tensor operator!(const Tensor& x) { return logical_not(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Tensor operator<<(const Operand& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Tensor operator>>(const Operand& a, const Operand& b) { return bitwise_right_shift(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return eq(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return ne(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return lt(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return le(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return gt(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return ge(a, b); }

/// `x.assign(x + y)` and so on. They throw if that would drop a fraction, or turn a number into a bool.
Tensor operator+=(const Tensor& x, const Operand& y);
Tensor operator-=(const Tensor& x, const Operand& y);
Tensor operator*=(const Tensor& x, const Operand& y);
Tensor operator/=(const Tensor& x, const Operand& y);

}  // namespace onepass
