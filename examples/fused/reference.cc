#include "examples/fused/reference.h"

#include "examples/fused/rows.h"
#include "uop/scalar.h"

namespace fused::reference {

using namespace rows;

namespace {

/// (x - mean) / sqrt(variance + epsilon).
ExpectedRow standardized(const Row& x, double correction, double epsilon) {
  const Expected centre = mean(x);
  const double scale = 1 / std::sqrt(variance(x, correction) + epsilon);
  return each(x, [&](size_t i) {
    const Expected z = near((x[i] - centre.value) * scale);
    return Expected{z.value, z.slack + centre.slack * scale};
  });
}

}  // namespace

Results add_rmsnorm(const Inputs& in) {
  const Row& weight = in[2];
  const auto to_bf16 = [](double value) { return decode(encode(value, DType::BFloat16), DType::BFloat16); };
  const Row h = each(weight, [&](size_t i) { return to_bf16(in[0][i] + in[1][i]); });
  const double scale = 1 / std::sqrt(dot(h, h) / static_cast<double>(h.size()) + 1e-6);
  return {each(h, [&](size_t i) { return Expected{h[i]}; }),
          each(h, [&](size_t i) { return near(h[i] * scale * weight[i]); })};
}

Results layernorm(const Inputs& in) {
  const ExpectedRow z = standardized(in[0], 0, 1e-5);
  const Row& weight = in[1];
  const Row& bias = in[2];
  return {each(weight, [&](size_t i) {
    return Expected{z[i].value * weight[i] + bias[i], z[i].slack * std::abs(weight[i]) + near(bias[i]).slack};
  })};
}

Results masked_softmax(const Inputs& in) {
  const Row& mask = in[1];
  return {softmax(each(mask, [&](size_t i) { return mask[i] != 0 ? in[0][i] * 0.125 : -HUGE_VAL; }))};
}

Results softmax_backward(const Inputs& in) {
  const Row& y = in[0];
  const Row& dy = in[1];
  const Expected total = sum(y, [&](size_t i) { return y[i] * dy[i]; });
  return {each(y, [&](size_t i) {
    return Expected{y[i] * (dy[i] - total.value), std::abs(y[i]) * (total.slack + near(dy[i]).slack)};
  })};
}

Results cross_entropy(const Inputs& in) {
  const double normaliser = logsumexp(in[0]);
  const double logit = in[0][static_cast<size_t>(in[1][0])];
  return {{Expected{normaliser - logit, kRelative * (1 + std::abs(normaliser))}}};
}

Results entropy(const Inputs& in) {
  const Row log_p = log_softmax(in[0]);
  return {{sum(log_p, [&](size_t i) { return -std::exp(log_p[i]) * log_p[i]; })}};
}

Results kl_divergence(const Inputs& in) {
  const Row log_p = log_softmax(in[0]);
  const Row log_q = log_softmax(in[1]);
  const Expected total = sum(log_p, [&](size_t i) { return std::exp(log_p[i]) * (log_p[i] - log_q[i]); });
  // The relative error of each softmax's denominator becomes an absolute one through its logarithm.
  return {{Expected{total.value, total.slack + 2 * kRelative}}};
}

Results quantize_rows(const Inputs& in) {
  const Row& x = in[0];
  const double scale = largest_magnitude(x) / 127;
  return {each(x, [&](size_t i) { return Expected{std::nearbyint(x[i] / scale), 1}; }), {near(scale)}};
}

Results sample(const Inputs& in) {
  const double uniform = in[1][0];
  double cdf = 0;
  double fewest = 0;
  double most = 0;
  for (const Expected& p : softmax(each(in[0], [&](size_t i) { return in[0][i] / 0.8; }))) {
    cdf += p.value;
    fewest += cdf < uniform - 1e-5 ? 1 : 0;
    most += cdf < uniform + 1e-5 ? 1 : 0;
  }
  return {{Expected{(fewest + most) / 2, (most - fewest) / 2}}};
}

Results standardize_columns(const Inputs& in) { return {standardized(in[0], 1, 0)}; }

Results row_statistics(const Inputs& in) {
  const Row& x = in[0];
  const Expected least = {std::ranges::min(x)};
  const Expected greatest = {std::ranges::max(x)};
  return {{least}, {greatest}, {Expected{argmax(x)}}, {near(variance(x, 1))}, {mean(x)}};
}

Results cosine_similarity(const Inputs& in) {
  const Row& a = in[0];
  const Row& b = in[1];
  const double scale = 1 / std::sqrt(dot(a, a) * dot(b, b));
  return {{sum(a, [&](size_t i) { return a[i] * b[i] * scale; })}};
}

}  // namespace fused::reference
