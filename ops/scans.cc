// The scans with combiners of their own. Their derivatives are those of linear recurrences, and so are scans too.

#include <bit>
#include <cmath>

#include "ops/internal/call.h"
#include "ops/internal/slope.h"
#include "ops/reductions.h"
#include "rewrite/tensor/combiners.h"
#include "rewrite/tensor/recurrence.h"
#include "rewrite/tensor/scatter.h"

namespace onepass {

using api::Call;
using namespace ir;

namespace {

/// A scan of the states `elements`, which also takes no axis and no elements.
UOps scanned(const CombinerPtr& combiner, UOps elements, AxisSet axis) {
  for (UOp& member : elements) member = ir::expand(member, elements[0].shape());
  return axis == 0 || elements[0].size() == 0 ? elements : scan_axis(combiner, elements, axis);
}

/// h[i] = a[i] * h[i - 1] + b[i].
UOp recurrence_of(const UOp& a, const UOp& b, AxisSet axis) {
  return scanned(combiners::recurrence(b.dtype()), {a, b}, axis)[1];
}

/// (value, position) of the last greatest (`extreme` is Op::Max) or least element.
CombinerPtr last_extreme(Op extreme, DType value, DType position) {
  const UOps identity = {Combiner::of(extreme, value)->identity[0], constant(0, position)};
  return Combiner::make(extreme == Op::Max ? "cummax" : "cummin", identity, [&](const UOps& a, const UOps& b) {
    UOp later = extreme == Op::Max ? less_equal(a[0], b[0]) : less_equal(b[0], a[0]);
    if (is_float(value)) later = later | is_nan(b[0]);
    return UOps{ir::where(later, b[0], a[0]), ir::where(later, ir::max(a[1], b[1]), a[1])};
  });
}

std::pair<Tensor, Tensor> running_extreme(const char* name, Op extreme, const Tensor& x, int64_t dim) {
  Call call(name);
  const UOp input = call.value(x);
  const AxisSet axis = call.named_axes(x, dim);
  const UOp value = cast(input, x.dtype() == DType::Bool ? DType::UInt8 : compute_type(x.dtype()));
  const DType counter = reduced_size(value.shape(), axis) <= INT32_MAX ? DType::Int32 : DType::Int64;
  const UOp position = iota(counter, reduced_shape(value.shape(), ~axis));
  const UOps state = scanned(last_extreme(extreme, value.dtype(), counter), {value, position}, axis);

  const UOp best = api::copy_of(state[0]);
  if (best.requires_grad()) {
    // Each result is its own element where that is a new extreme, and else the result before it.
    const UOp is_new = equal(state[1], position);
    best.differentiate_as(api::copy_of(
        recurrence_of(cast(~is_new, value.dtype()), ir::where(is_new, value, constant_like(value, 0)), axis)));
  }
  return {call.result(cast(best, x.dtype())), call.result(cast(state[1], DType::Int64))};
}

/// (m, s): the maximum of x, and the sum of exp(x - centre(m)). An element is (x, 1).
CombinerPtr running_exp_sum(DType dtype) {
  return Combiner::make("logcumsumexp", {constant(-INFINITY, dtype), constant(0, dtype)},
                        [](const UOps& a, const UOps& b) {
                          const UOp top = ir::max(a[0], b[0]);
                          const UOp centre = combiners::centre(top);
                          return UOps{top, a[1] * fast_exp(a[0] - centre) + b[1] * fast_exp(b[0] - centre)};
                        });
}

/// `y`, the logcumsumexp of `x`, with one more derivative than it has:
/// dy[i] = exp(y[i - 1] - y[i]) * dy[i - 1] + exp(x[i] - y[i]) * dx[i].
UOp differentiable_further(const UOp& y, const UOp& x, AxisSet axis) {
  const UOp before = shift(y, std::countr_zero(axis), 1, reduced_size(y.shape(), axis), -INFINITY);
  api::Coefficients coefficients;
  const auto weight = [&](const UOp& u) { return coefficients.hold(elementwise(Op::Exp, {u - combiners::centre(y)})); };
  UOp same = api::copy_of(y);
  same.differentiate_as(recurrence_of(weight(before), weight(x) * x, axis));
  return same;
}

}  // namespace

std::pair<Tensor, Tensor> cummax(const Tensor& x, int64_t dim) { return running_extreme("cummax", Op::Max, x, dim); }
std::pair<Tensor, Tensor> cummin(const Tensor& x, int64_t dim) { return running_extreme("cummin", Op::Min, x, dim); }

Tensor logcumsumexp(const Tensor& x, int64_t dim) {
  Call call("logcumsumexp");
  const DType dtype = is_float(call.take(x).dtype) ? x.dtype() : DType::Float32;
  const AxisSet axis = call.named_axes(x, dim);
  const UOp value = call.value(x, compute_type(dtype));
  if (value.size() == 0 || reduced_size(value.shape(), axis) == 1) return call.result(cast(value, dtype));

  const UOps state = scanned(running_exp_sum(value.dtype()), {value, constant_like(value, 1)}, axis);
  UOp y = ir::log(state[1]) + state[0];
  for (int order = 0; order < 2 && value.requires_grad(); ++order) y = differentiable_further(y, value, axis);
  return call.result(cast(y, dtype));
}

}  // namespace onepass
