#pragma once

#include <onepass/onepass.h>

#include <limits>

/// Steps of real models, as plain tensor code. onepass knows none of them by name, yet realizes each as one kernel
/// that reads its input once; only `standardize_columns` may take two.
namespace fused {

using onepass::DType;
using onepass::Tensor;
using onepass::Tensors;

constexpr bool kKeepdim = true;

inline Tensor f32(const Tensor& x) { return x.to(DType::Float32); }

/// The new residual stream, and its RMS normalisation.
inline Tensors add_rmsnorm(const Tensor& x, const Tensor& residual, const Tensor& weight) {
  const Tensor stream = x + residual;
  const Tensor h = f32(stream);
  const Tensor normed = h * rsqrt(mean(h * h, -1, kKeepdim) + 1e-6) * f32(weight);
  return {stream, normed.to(x.dtype())};
}

inline Tensor layernorm(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor h = f32(x);
  const auto [variance, centre] = var_mean(h, -1, /*correction=*/0, kKeepdim);
  return ((h - centre) * rsqrt(variance + 1e-5) * f32(weight) + f32(bias)).to(x.dtype());
}

/// Attention weights from scores, for heads of 64 channels.
inline Tensor masked_softmax(const Tensor& scores, const Tensor& mask) {
  const Tensor visible = where(mask, f32(scores) * 0.125, -std::numeric_limits<float>::infinity());
  return softmax(visible, -1).to(scores.dtype());
}

/// The gradient of a softmax's input, from its output and that output's gradient.
inline Tensor softmax_backward(const Tensor& output, const Tensor& gradient) {
  const Tensor y = f32(output);
  const Tensor dy = f32(gradient);
  return (y * (dy - sum(y * dy, -1, kKeepdim))).to(output.dtype());
}

inline Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  const Tensor x = f32(logits);
  return logsumexp(x, -1) - gather(x, -1, labels.unsqueeze(-1)).squeeze(-1);
}

inline Tensor entropy(const Tensor& logits) {
  const Tensor log_p = log_softmax(f32(logits), -1);
  return -sum(exp(log_p) * log_p, -1);
}

inline Tensor kl_divergence(const Tensor& p_logits, const Tensor& q_logits) {
  const Tensor log_p = log_softmax(f32(p_logits), -1);
  const Tensor log_q = log_softmax(f32(q_logits), -1);
  return sum(exp(log_p) * (log_p - log_q), -1);
}

/// int8 values, and the scale of each row.
inline Tensors quantize_rows(const Tensor& x) {
  const Tensor h = f32(x);
  const Tensor scale = amax(abs(h), -1, kKeepdim) / 127;
  return {round(h / scale).to(DType::Int8), scale};
}

/// A token for each row at temperature 0.8, given a number from [0, 1) for each.
inline Tensor sample(const Tensor& logits, const Tensor& uniform) {
  const Tensor cdf = cumsum(softmax(f32(logits) / 0.8, -1), -1);
  return count_nonzero(cdf < uniform, -1);
}

inline Tensor standardize_columns(const Tensor& x) {
  const auto [variance, centre] = var_mean(x, 0, /*correction=*/1, kKeepdim);
  return (x - centre) * rsqrt(variance);
}

inline Tensors row_statistics(const Tensor& x) {
  const auto [variance, centre] = var_mean(x, -1);
  return {amin(x, -1), amax(x, -1), argmax(x, -1), variance, centre};
}

inline Tensor cosine_similarity(const Tensor& first, const Tensor& second) {
  const Tensor a = f32(first);
  const Tensor b = f32(second);
  return sum(a * b, -1) * rsqrt(sum(a * a, -1) * sum(b * b, -1));
}

}  // namespace fused
