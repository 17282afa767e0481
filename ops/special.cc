// The math functions that are no op of the IR. Each keeps to 4 ulp, also near its zeros and for huge arguments.

#include <cmath>
#include <numbers>

#include "ops/elementwise.h"
#include "ops/internal/elementwise_call.h"
#include "ops/internal/slope.h"

namespace onepass {

using api::composed;
using api::with_slope;
using namespace ir;

namespace {

/// Gives literals the dtype of a function's argument.
struct Literals {
  UOp operator()(double value) const { return constant_like(like, value); }
  [[nodiscard]] bool is_double() const { return like.dtype() == DType::Float64; }
  const UOp& like;
};

UOp exp_of(const UOp& x) { return elementwise(Op::Exp, {x}); }
UOp log1p_of(const UOp& x) { return elementwise(Op::Log1p, {x}); }
UOp with_sign_of(const UOp& magnitude, const UOp& x) { return elementwise(Op::Copysign, {magnitude, x}); }

/// x * (1 + the sum over n from 1 to `terms` of coefficient(n) * t^n), by Horner's rule. It keeps the sign of a zero.
UOp power_series(const UOp& x, const UOp& t, int terms, double (*coefficient)(int n)) {
  UOp sum = constant_like(x, coefficient(terms));
  for (int n = terms - 1; n > 0; --n) sum = mulacc(sum, t, constant_like(x, coefficient(n)));
  return x * mulacc(sum, t, constant_like(x, 1));
}

double inverse_factorial(int n) { return n == 0 ? 1 : inverse_factorial(n - 1) / n; }

/// exp(|x|) / 2, which stays finite a little longer than exp(|x|).
UOp half_exp(const UOp& x) {
  const Literals c{x};
  const UOp is_large = less(c(c.is_double() ? 709 : 88), ir::abs(x));
  const UOp e = exp_of(ir::abs(x) * ir::where(is_large, c(0.5), c(1)));
  return c(0.5) * e * ir::where(is_large, e, c(1));
}

UOp sinh_of(const UOp& x) {
  const Literals c{x};
  const UOp near_zero =
      power_series(x, x * x, c.is_double() ? 9 : 5, [](int n) { return inverse_factorial(2 * n + 1); });
  const UOp e = half_exp(x);
  UOp y = ir::where(less(ir::abs(x), c(1.25)), near_zero, with_sign_of(e - c(0.25) / e, x));
  if (x.requires_grad()) y.differentiate_as(c(0.5) * exp_of(x) - c(0.5) * exp_of(-x));
  return y;
}

UOp cosh_of(const UOp& x) {
  const UOp e = half_exp(x);
  return with_slope(e + constant_like(x, 0.25) / e, x, [&] { return sinh_of(x); });
}

/// The angle of the point (x, y). Symmetries bring its tangent within tan(pi / 8) of 0, where the series converges
/// fast.
UOp angle_of(const UOp& y, const UOp& x) {
  using std::numbers::pi;
  const Literals c{x};
  const UOp low = ir::min(ir::abs(x), ir::abs(y));
  const UOp high = ir::max(ir::abs(x), ir::abs(y));
  const UOp ratio = ir::where(equal(low, high), cast(less(c(0), high), x.dtype()), low / high);
  const UOp is_far = less(c(std::numbers::sqrt2 - 1), ratio);
  const UOp t = ir::where(is_far, (ratio - c(1)) / (ratio + c(1)), ratio);
  UOp angle = power_series(t, -(t * t), c.is_double() ? 19 : 8, [](int n) { return 1.0 / (2 * n + 1); });
  angle = ir::where(is_far, angle + c(pi / 4), angle);
  angle = ir::where(less(ir::abs(x), ir::abs(y)), c(pi / 2) - angle, angle);
  return with_sign_of(ir::where(less(with_sign_of(c(1), x), c(0)), c(pi) - angle, angle), y);
}

/// 1 - x^2, with no cancellation.
UOp one_minus_square(const UOp& x) { return (constant_like(x, 1) - x) * (constant_like(x, 1) + x); }

/// log1p(t), where t is about 2 * x for a large x. Before t can overflow, it is log(x) + log(2) instead.
UOp log1p_of_twice(const UOp& t, const UOp& x) {
  const Literals c{x};
  const UOp is_huge = less(c(0x1p60), x);
  return log1p_of(ir::where(is_huge, x, t)) + ir::where(is_huge, c(std::numbers::ln2), c(0));
}

UOp rsqrt_of(const UOp& x) { return elementwise(Op::Rsqrt, {x}); }

}  // namespace

Tensor expm1(const Tensor& x) {
  return composed("expm1", x, [](const UOp& v) {
    const Literals c{v};
    const UOp near_zero = power_series(v, v, c.is_double() ? 18 : 10, [](int n) { return inverse_factorial(n + 1); });
    const UOp y = ir::where(less(ir::abs(v - c(0.2)), c(0.9)), near_zero, exp_of(v) - c(1));
    return with_slope(y, v, [&] { return exp_of(v); });
  });
}

Tensor sinh(const Tensor& x) { return composed("sinh", x, sinh_of); }
Tensor cosh(const Tensor& x) { return composed("cosh", x, cosh_of); }

Tensor atan2(const Operand& a, const Operand& b) {
  api::ElementwiseCall call("atan2", {&a, &b});
  call.promote_to_float();
  const UOp y = call.wide(a);
  const UOp x = call.wide(b);
  const UOp angle = angle_of(y, x);
  if (angle.requires_grad()) {
    const UOp square = x * x + y * y;
    const UOp divisor = ir::where(equal(square, constant_like(x, 0)), constant_like(x, INFINITY), square);
    api::Coefficients slopes;
    angle.differentiate_as(y * slopes.hold(x / divisor) - x * slopes.hold(y / divisor));
  }
  return call.narrowed(angle);
}

Tensor atan(const Tensor& x) {
  return composed("atan", x, [](const UOp& v) {
    const Literals c{v};
    return with_slope(angle_of(v, c(1)), v, [&] { return c(1) / (v * v + c(1)); });
  });
}

Tensor asin(const Tensor& x) {
  return composed("asin", x, [](const UOp& v) {
    return with_slope(angle_of(v, ir::sqrt(one_minus_square(v))), v, [&] { return rsqrt_of(one_minus_square(v)); });
  });
}

Tensor acos(const Tensor& x) {
  return composed("acos", x, [](const UOp& v) {
    return with_slope(angle_of(ir::sqrt(one_minus_square(v)), v), v, [&] { return -rsqrt_of(one_minus_square(v)); });
  });
}

Tensor asinh(const Tensor& x) {
  return composed("asinh", x, [](const UOp& v) {
    const Literals c{v};
    const UOp t = ir::abs(v) + v * v / (c(1) + ir::sqrt(v * v + c(1)));
    return with_slope(with_sign_of(log1p_of_twice(t, ir::abs(v)), v), v, [&] { return rsqrt_of(v * v + c(1)); });
  });
}

Tensor acosh(const Tensor& x) {
  return composed("acosh", x, [](const UOp& v) {
    const Literals c{v};
    const UOp t = (v - c(1)) + ir::sqrt(v - c(1)) * ir::sqrt(v + c(1));
    return with_slope(log1p_of_twice(t, v), v, [&] { return rsqrt_of(c(0) - one_minus_square(v)); });
  });
}

Tensor atanh(const Tensor& x) {
  return composed("atanh", x, [](const UOp& v) {
    const Literals c{v};
    const UOp y = c(0.5) * log1p_of(c(2) * ir::abs(v) / (c(1) - ir::abs(v)));
    return with_slope(with_sign_of(y, v), v, [&] { return c(1) / one_minus_square(v); });
  });
}

}  // namespace onepass
