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

UOp sigmoid_of(const UOp& x) {
  const UOp one = constant_like(x, 1);
  UOp y = one / (one + elementwise(Op::Exp, {-x}));
  if (y.requires_grad()) {
    // That exponential may overflow, which does no harm to the value but would make its gradient NaN.
    const UOp negative = less(x, constant_like(x, 0));
    const UOp small = elementwise(Op::Exp, {ir::where(negative, x, -x)});
    y.differentiate_as(ir::where(negative, small, one) / (one + small));
  }
  return y;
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
  return composed("silu", x, [](const UOp& value) {
    const UOp one = constant_like(value, 1);
    return with_slope(value / (one + elementwise(Op::Exp, {-value})), value, [&] {
      const UOp gate = sigmoid_of(value);
      return gate * (one + value * (one - gate));
    });
  });
}

Tensor gelu(const Tensor& x, Gelu form) {
  return composed("gelu", x, [form](const UOp& value) {
    using std::numbers::inv_sqrtpi;
    using std::numbers::sqrt2;
    const auto c = [&](double number) { return constant_like(value, number); };
    const UOp step =
        form == Gelu::Tanh
            ? elementwise(Op::Tanh, {c(sqrt2 * inv_sqrtpi) * (value + c(0.044715) * value * value * value)})
            : elementwise(Op::Erf, {value * c(1 / sqrt2)});
    return c(0.5) * value * (c(1) + step);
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
