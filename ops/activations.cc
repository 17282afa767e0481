#include <numbers>

#include "ops/elementwise.h"
#include "ops/internal/elementwise_call.h"
#include "ops/internal/slope.h"
#include "ops/layers.h"

namespace onepass {

using api::composed;
using api::with_slope;
using namespace ir;

namespace {

UOp sigmoid_of(const UOp& x) { return elementwise(Op::Sigmoid, {x}); }

UOp normal_density(const UOp& x) {
  return fast_exp(x * x * constant_like(x, -0.5)) * constant_like(x, std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

/// The standard normal distribution function. In float32, the base-2 logarithm of its tail is a minimax polynomial,
/// which goes on falling past the range that it was fitted to.
UOp normal_distribution(const UOp& x) {
  const auto c = [&](double number) { return constant_like(x, number); };
  if (x.dtype() == DType::Float64) return c(0.5) * (c(1) + elementwise(Op::Erf, {x * c(1 / std::numbers::sqrt2)}));
  UOp exponent = c(-1.63021264e-6);
  for (const double coefficient :
       {2.61358437e-5, -1.29611726e-4, -2.56963773e-4, 7.19731301e-3, -0.052572418, -0.45918861, -1.15110683, -1.0})
    exponent = mulacc(exponent, ir::abs(x), c(coefficient));
  const UOp tail = elementwise(Op::Exp2, {exponent}, arg::Fast{});
  return with_slope(ir::where(less(c(0), x), c(1) - tail, tail), x, [&] { return normal_density(x); });
}

UOp log1p_exp(const UOp& x) { return elementwise(Op::Log1p, {elementwise(Op::Exp, {x})}); }

}  // namespace

Tensor sigmoid(const Tensor& x) { return composed("sigmoid", x, sigmoid_of); }

Tensor relu(const Tensor& x) {
  const Operand input = x;
  api::ElementwiseCall call("relu", {&input});
  call.refuse_bool("cast it to a number type");
  const UOp value = call.rounded(input);
  const UOp zero = constant_like(value, 0);
  const UOp y = ir::max(value, zero);
  if (y.requires_grad()) y.differentiate_as(ir::where(less_equal(value, zero), zero, value));
  return call.result(y);
}

Tensor silu(const Tensor& x) {
  return composed("silu", x, [](const UOp& value) { return value * sigmoid_of(value); });
}

Tensor gelu(const Tensor& x, Gelu form) {
  return composed("gelu", x, [form](const UOp& value) {
    if (form != Gelu::Tanh) return value * normal_distribution(value);
    // (1 + tanh(u)) / 2 is sigmoid(2u).
    constexpr double kRate = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const UOp rate = mulacc(value * value, constant_like(value, 0.044715 * kRate), constant_like(value, kRate));
    return value * sigmoid_of(value * rate);
  });
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  return composed("softplus", x, [=](const UOp& value) {
    const UOp rate = beta == 1 ? constant_like(value, 1) : api::stored_scalar(beta, value.dtype());
    const UOp scaled = value * rate;
    const UOp is_linear = less(api::stored_scalar(threshold, value.dtype()), scaled);
    return with_slope(ir::where(is_linear, value, log1p_exp(scaled) / rate), value,
                      [&] { return ir::where(is_linear, constant_like(value, 1), sigmoid_of(scaled)); });
  });
}

Tensor logsigmoid(const Tensor& x) {
  return composed("logsigmoid", x, [](const UOp& value) {
    const UOp y = ir::min(value, constant_like(value, 0)) - log1p_exp(-ir::abs(value));
    return with_slope(y, value, [&] { return sigmoid_of(-value); });
  });
}

}  // namespace onepass
