#include "ops/layers.h"

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "ops/elementwise.h"
#include "ops/internal/call.h"
#include "ops/internal/checked_index.h"

namespace onepass {

using api::Call;
using api::describe;

namespace {

Tensor widened(const Tensor& x) { return x.to(compute_type(x.dtype())); }

void check_float(Call& call, const Tensor& x) {
  if (!is_float(call.take(x).dtype)) call.fail<DTypeError>("cannot take ", describe(x), "; cast it to a float first");
}

void check_parameter(Call& call, const char* name, const std::optional<Tensor>& parameter, const Shape& shape) {
  if (parameter && call.take(*parameter).shape != shape) {
    call.fail("the ", name, " is ", describe(*parameter), "; it must have the shape ", describe(shape));
  }
}

/// The last axes of `x`, which must have these sizes.
Shape normalized_axes(Call& call, const Tensor& x, const Shape& sizes) {
  check_float(call, x);
  if (sizes.empty() || std::ssize(sizes) > x.rank() || !std::equal(sizes.rbegin(), sizes.rend(), x.shape().rbegin())) {
    call.fail("normalized_shape is ", describe(sizes), "; it must be the last sizes of ", describe(x), ", one or more");
  }
  Shape axes(sizes.size());
  std::iota(axes.begin(), axes.end(), -std::ssize(sizes));
  return axes;
}

void check_labels(const Call& call, const Tensor& labels) {
  if (!is_integer(labels.dtype()))
    call.fail<DTypeError>("the labels are ", describe(labels), "; they must be integers");
}

}  // namespace

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const std::optional<Tensor>& weight,
                std::optional<double> eps) {
  Call call("rms_norm");
  const Shape axes = normalized_axes(call, x, normalized_shape);
  check_parameter(call, "weight", weight, normalized_shape);
  const Tensor wide = widened(x);
  const double floor = eps.value_or(x.dtype() == DType::Float64 ? DBL_EPSILON : FLT_EPSILON);
  const Tensor y = wide * rsqrt(square(wide).mean(axes, /*keepdim=*/true) + floor);
  return (weight ? y * *weight : y).to(x.dtype());
}

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, double eps) {
  Call call("layer_norm");
  const Shape axes = normalized_axes(call, x, normalized_shape);
  check_parameter(call, "weight", weight, normalized_shape);
  check_parameter(call, "bias", bias, normalized_shape);
  Tensor y = widened(x);
  if (x.numel() > 0) {
    const auto [variance, mean] = y.var_mean(axes, /*correction=*/0, /*keepdim=*/true);
    y = (y - mean) * rsqrt(variance + eps);
  }
  if (weight) y = y * *weight;
  return (bias ? y + *bias : y).to(x.dtype());
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  Call call("cross_entropy");
  check_float(call, logits);
  const int64_t axis = logits.rank() == 1 ? 0 : call.axis(logits, 1);
  const int64_t classes = logits.size(axis);
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1)) call.fail("label_smoothing is ", smoothing, "; it must be from 0 to 1");
  check_parameter(call, "weight", options.weight, {classes});
  Shape rows = logits.shape();
  rows.erase(rows.begin() + axis);
  const bool has_labels = !is_float(call.take(target).dtype);
  check_parameter(call, "target", target, has_labels ? rows : logits.shape());

  const Tensor log_p = widened(logits).log_softmax(axis);
  Shape along_classes(logits.rank() - axis, 1);
  along_classes[0] = classes;
  const Tensor weights = options.weight ? options.weight->to(log_p.dtype()).reshape(along_classes) : Tensor();
  const Tensor costs = options.weight ? -log_p * weights : -log_p;
  const double share = smoothing / static_cast<double>(classes);

  Tensor losses;
  Tensor counts;  // How much each loss counts in a mean.
  if (has_labels) {
    check_labels(call, target);
    const Tensor labels = target.to(DType::Int64);
    const Tensor is_kept = labels != options.ignore_index;
    const Tensor index = where(is_kept, labels, 0).unsqueeze(axis);
    losses = costs.gather(axis, index).squeeze(axis);
    if (smoothing > 0) losses = (1 - smoothing) * losses + share * costs.sum(axis);
    losses = where(is_kept, losses, 0);
    counts =
        options.weight ? where(is_kept, weights.expand(logits.shape()).gather(axis, index).squeeze(axis), 0) : is_kept;
  } else {
    losses = (costs * (smoothing > 0 ? widened(target) * (1 - smoothing) + share : target)).sum(axis);
  }
  if (options.reduction == LossReduction::Sum) losses = losses.sum();
  if (options.reduction == LossReduction::Mean) losses = has_labels ? losses.sum() / counts.sum() : losses.mean();
  return losses.to(has_labels ? logits.dtype() : promote_types(logits.dtype(), target.dtype()));
}

Tensor one_hot(const Tensor& labels, int64_t num_classes) {
  Call call("one_hot");
  call.take(labels);
  check_labels(call, labels);
  if (num_classes == -1) {
    if (labels.numel() == 0) call.fail("there are no labels to count the classes by; give num_classes");
    num_classes = std::clamp<int64_t>(labels.amax().item<int64_t>(), 0, api::kMaxElements) + 1;
  }
  if (num_classes < 1) call.fail("num_classes is ", num_classes, "; it must be positive, or -1");
  Dims shape = labels.impl().window.shape;
  shape.push_back(num_classes);
  call.check_shape(shape, DType::Int64);

  const UOp given = call.value(labels.unsqueeze(-1), DType::Int64);
  const UOp last = api::integer(num_classes - 1, DType::Int64);
  const UOp label =
      api::checked_index(given, ir::constant_like(given, 0), last, num_classes, arg::Fault::IndexOutOfRange);
  return call.result(ir::cast(ir::equal(label, ir::iota(DType::Int64, {num_classes})), DType::Int64));
}

}  // namespace onepass
