#include <cmath>

#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/internal/call.h"
#include "ops/layers.h"
#include "ops/matmul.h"
#include "ops/random.h"
#include "ops/trace/tracing.h"

namespace onepass {

using api::describe;

namespace {

void check_attention(api::Call& call, const Tensor& query, const Tensor& key, const Tensor& value,
                     const AttentionOptions& options) {
  const auto operands = [&] {
    return absl::StrCat("query, key and value are ", describe(query), ", ", describe(key), " and ", describe(value));
  };
  for (const Tensor* x : {&query, &key, &value}) call.take(*x);
  if (!is_float(query.dtype()) || key.dtype() != query.dtype() || value.dtype() != query.dtype())
    call.fail<DTypeError>(operands(), "; they must be floats of one dtype");
  if (const int rank = options.enable_gqa ? 3 : 2; std::min({query.rank(), key.rank(), value.rank()}) < rank)
    call.fail(operands(), "; each needs ", rank, " axes or more");
  if (query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2))
    call.fail(operands(), "; a key must be as long as a query, and each must have a value");
  for (const Tensor* x : {&key, &value}) {
    if (options.enable_gqa && (x->size(-3) == 0 || query.size(-3) % x->size(-3) != 0))
      call.fail(operands(), "; on axis -3, the heads of the last two must divide those of the first");
  }
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1))
    call.fail("dropout_p is ", options.dropout_p, "; it must be from 0 to 1");
  if (options.attn_mask && call.take(*options.attn_mask).dtype != DType::Bool && !is_float(options.attn_mask->dtype()))
    call.fail<DTypeError>("attn_mask is ", describe(*options.attn_mask), "; it must hold bools or floats");
}

/// a @ b, where a group of neighbouring heads of `a` shares each head of `b`.
Tensor grouped_matmul(const Tensor& a, const Tensor& b) {
  Shape stacked = a.shape();
  stacked.end()[-3] = b.size(-3);
  stacked.end()[-2] *= a.size(-3) / b.size(-3);
  const Tensor product = matmul(a.reshape(stacked), b);
  Shape shape = product.shape();
  std::copy_n(a.shape().end() - 3, 2, shape.end() - 3);
  return product.reshape(shape);
}

/// A softmax that is 0, rather than NaN, in a row of -inf. Dropout comes before the division, so that the weights are
/// what the backward pass has to sum over.
Tensor attention_weights(const Tensor& scores, double dropout_p, const Seed& seed) {
  const Tensor most = scores.amax(-1, /*keepdim=*/true).detach();
  Tensor weights = exp(scores - where(most == -INFINITY, 0, most));
  const Tensor total = weights.sum(-1, /*keepdim=*/true);
  if (dropout_p > 0) {
    const Tensor is_kept = rand_like(weights, seed) >= dropout_p;
    weights = weights * is_kept.to(weights.dtype()) * (dropout_p < 1 ? 1 / (1 - dropout_p) : 0);
  }
  return divf(weights, where(total == 0, 1, total), /*fastmath=*/true);
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  api::Call call("scaled_dot_product_attention");
  check_attention(call, query, key, value, options);
  const auto& [mask, dropout_p, is_causal, scale, enable_gqa, seed] = options;
  const auto multiply = [&](const Tensor& a, const Tensor& b) {
    return options.enable_gqa ? grouped_matmul(a, b) : matmul(a, b);
  };
  const DType wide = compute_type(query.dtype());
  const auto positions = [&](const Tensor& x) { return arange(x.size(-2), DType::Int32, x.device()); };

  const double factor = scale.value_or(1 / std::sqrt(std::max<int64_t>(query.size(-1), 1)));
  const Tensor keys = key.transpose(-1, -2);
  // The scores are not rounded, but their gradient is, so that tensor cores can take it. In float16 that must come
  // before a small scale, or it would underflow.
  const bool scales_first = query.dtype() == DType::Float16 && std::abs(factor) < 1;
  const Tensor rounded =
      scales_first ? multiply(query * factor, keys).to(wide) : multiply(query, keys).to(wide) * factor;
  Tensor scores = api::differentiated_as(multiply(query.to(wide), keys.to(wide)) * factor, rounded);
  if (mask) {
    call.check_expands(*mask, scores.impl().window.shape);
    scores = mask->dtype() == DType::Bool ? where(*mask, scores, -INFINITY) : scores + mask->to(wide);
  }
  if (is_causal) scores = where(positions(key) <= positions(query).unsqueeze(1), scores, -INFINITY);
  const Tensor weights = key.size(-2) == 0 ? scores : attention_weights(scores, dropout_p, seed);
  return multiply(weights.to(value.dtype()), value);
}

}  // namespace onepass
