#pragma once

#include <onepass/onepass.h>

#include <limits>

/// Reductions and a scan that onepass does not have, each along the last axis. A Reducer says only how two states
/// merge; the kernel around it is laid out like any built-in one.
namespace custom {

using onepass::DType;
using onepass::Reducer;
using onepass::Tensor;
using onepass::Tensors;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The greatest value of each row, and the next.
inline Tensors top2(const Tensor& x) {
  static const Reducer kTop2("top2", {-kInfinity, -kInfinity}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {maximum(a[0], b[0]), maximum(minimum(a[0], b[0]), maximum(a[1], b[1]))};
  });
  return reduce({x, full_like(x, -kInfinity)}, kTop2, {.dim = -1});
}

/// The mean of the elements where `mask` holds. The state is (sum, count).
inline Tensor masked_mean(const Tensor& x, const Tensor& mask) {
  static const Reducer kTotals("totals", {0, 0}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {a[0] + b[0], a[1] + b[1]};
  });
  const Tensor one = ones({}, DType::Int32, x.device());
  const Tensors state = reduce({x.to(DType::Float32), one}, kTotals, {.dim = -1, .condition = mask});
  return (state[0] / state[1]).to(x.dtype());
}

/// h[t] = a[t] * h[t - 1] + b[t], starting from 0. The state (a, b) stands for the map from h to a * h + b.
inline Tensor linear_recurrence(const Tensor& a, const Tensor& b) {
  static const Reducer kCompose("compose", {1, 0}, [](const Tensors& first, const Tensors& then) -> Tensors {
    return {first[0] * then[0], first[1] * then[0] + then[1]};
  });
  return scan({a, b}, kCompose, {.dim = -1})[1];
}

// Three ways to logsumexp. The state is (max, the sum of exp(x - max)).

/// What to subtract before `exp`. An infinite maximum would give NaN.
inline Tensor shift(const Tensor& top) { return where(isinf(top), 0, top); }

template <bool kFastmath>
Tensors merge_exponentials(const Tensors& a, const Tensors& b) {
  const Tensor top = maximum(a[0], b[0]);
  return {top, a[1] * exp(a[0] - shift(top), kFastmath) + b[1] * exp(b[0] - shift(top), kFastmath)};
}

template <bool kFastmath>
Tensors summarise_exponentials(const Reducer::Tile& tile) {
  const Tensor top = tile.amax(tile[0]);
  return {top, tile.sum(tile[1] * exp(tile[0] - shift(top), kFastmath))};
}

inline Tensor logsumexp_with(const Reducer& reducer, const Tensor& x) {
  const Tensor wide = x.to(DType::Float32);
  const Tensors state = reduce({wide, ones_like(wide)}, reducer, {.dim = -1});
  return (state[0] + log(state[1])).to(x.dtype());
}

/// With `combine` alone, every element costs a merge, and so two exponentials.
inline Tensor logsumexp_combine(const Tensor& x) {
  static const Reducer kReducer("exp_sum", {-kInfinity, 0}, merge_exponentials<false>);
  return logsumexp_with(kReducer, x);
}

/// With `summarise`, a thread takes the maximum of its tile, then one exponential per element, and merges once.
inline Tensor logsumexp_summarise(const Tensor& x) {
  static const Reducer kReducer("exp_sum", {-kInfinity, 0}, merge_exponentials<false>, summarise_exponentials<false>);
  return logsumexp_with(kReducer, x);
}

/// The same with the hardware's exponential, which the built-in logsumexp uses too.
inline Tensor logsumexp_fastmath(const Tensor& x) {
  static const Reducer kReducer("exp_sum", {-kInfinity, 0}, merge_exponentials<true>, summarise_exponentials<true>);
  return logsumexp_with(kReducer, x);
}

}  // namespace custom
