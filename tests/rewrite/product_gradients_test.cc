// Backward passes through attention and through a loss on a product: what they store, and that their answers are those
// of separate kernels.

#include "device/runtime.h"
#include "rewrite/cost.h"
#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

using Weights = Tensor (*)(const Tensor& scores);

Tensor later_keys(const Tensor& s, int64_t lag) {
  return arange(s.size(-2), {}, s.device()).unsqueeze(1) < arange(s.size(-1), {}, s.device()) + lag;
}
Tensor hiding(const Tensor& s, int64_t lag = 0) { return s.masked_fill(later_keys(s, lag), -kInf); }

const std::vector<std::pair<std::string, Weights>> kWeights = {
    {"plain", [](const Tensor& s) { return s.softmax(-1); }},
    {"causal", [](const Tensor& s) { return hiding(s).softmax(-1); }},
    {"soft cap", [](const Tensor& s) { return hiding(tanh(s / 3) * 3).softmax(-1); }},
    {"mask before a scale", [](const Tensor& s) { return (hiding(s) * 0.5).softmax(-1); }},
    {"sigmoid", [](const Tensor& s) { return where(later_keys(s, 0), 0, sigmoid(s - 4)); }},
    {"rows of -inf", [](const Tensor& s) { return hiding(s, 3).softmax(-1); }},
    {"shifted twice", [](const Tensor& s) { return (hiding(s) - hiding(s).amax(-1, true)).softmax(-1); }},
    {"joined sink",
     [](const Tensor& s) {
       return pad(hiding(s), {1, 0}, 2).softmax(-1).slice(-1, 1);
     }},
    {"joined sink, shifted twice",
     [](const Tensor& s) {
       const Tensor all = cat({hiding(s), s.mean(-1, true) + 2}, -1);
       return (all - all.gather(-1, all.argmax(-1, true))).softmax(-1).narrow(-1, 0, s.size(-1));
     }},
};

/// For queries, keys, values and the gradient of the result: the gradients of the first three.
Tensors attention_gradients(const Tensors& given, Weights weights) {
  Tensors x;
  for (int i = 0; i < 3; ++i) x.push_back(given[i].detach().requires_grad_());
  const DType dtype = x[0].dtype();
  const Tensor scores = matmul(x[0], x[1].transpose(-1, -2)).to(compute_type(dtype)) / std::sqrt(x[0].size(-1));
  return grad({matmul(weights(scores).to(dtype), x[2])}, x, {given[3]});
}

/// With a `width`, values have that many elements.
Tensors attention_operands(Shape shape, DType dtype, Device device, std::optional<int64_t> width = std::nullopt) {
  Tensors all;
  for (unsigned seed = 1; seed <= 4; ++seed) {
    if (width && seed > 2) shape.back() = *width;
    all.push_back(to_tensor(random_array(shape, seed), dtype, device));
  }
  return all;
}

/// They have the same NaNs, and the rest differs by at most that share of its norm.
Verdict is_near(const Tensor& x, const Tensor& expected, double share) {
  const Values a = x.to_vector<double>();
  const Values e = expected.to_vector<double>();
  double gap = 0;
  double size = 0;
  for (size_t i = 0; i < e.size(); ++i) {
    if (std::isnan(a[i]) != std::isnan(e[i])) return {"element " + std::to_string(i) + " is " + std::to_string(a[i])};
    if (std::isnan(e[i])) continue;
    gap += (a[i] - e[i]) * (a[i] - e[i]);
    size += e[i] * e[i];
  }
  return {gap <= share * share * size ? "" : "the relative error is " + std::to_string(std::sqrt(gap / size))};
}

void check_attention_gradients(const Shape& shape, Device device, size_t first_variant, size_t variants,
                               std::optional<int64_t> width = std::nullopt) {
  const Tensors operands = attention_operands(shape, DType::BFloat16, device, width);
  Tensors precise;
  for (const Tensor& x : operands) precise.push_back(x.to(device == kSim ? kCpu : device).to(DType::Float64).realize());
  for (const auto& variant : std::span(kWeights).subspan(first_variant, variants)) {
    INFO(variant.first, " with heads of ", shape.back());
    const Weights weights = variant.second;
    const Tensors gradients = attention_gradients(operands, weights);
    const Tensors expected = attention_gradients(precise, weights);
    realize(gradients);
    realize(expected);
    for (int i = 0; i < 3; ++i) CHECK(is_near(gradients[i], expected[i], 0x1p-7));
  }
}

DEVICE_TEST("product gradients: attention has those of float64") {
  check_attention_gradients({1, 264, 16}, device, 0, kWeights.size());
  if (device == kSim) check_attention_gradients({1, 264, 40}, device, 1, 1);
  if (device == kSim) check_attention_gradients({1, 265, 64}, device, 2, 1);
  if (device == kSim || device == kCpu) return;
  check_attention_gradients({20, 1000, 64}, device, 0, kWeights.size());
  check_attention_gradients({8, 1024, 128}, device, 1, 2);
}

DEVICE_TEST("product gradients: keys and values may differ in size, and be wide") {
  check_attention_gradients({1, 264, 40}, device, 1, 1, 16);
  check_attention_gradients({1, 264, 18}, device, 1, 1, 35);
  if (device == kCpu) return;
  check_attention_gradients({1, 392, 136}, device, 1, 1, 40);
  if (device == kSim) return;
  for (const auto& [depth, width] : {std::pair(192, 128), {64, 128}, {160, 160}, {256, 256}})
    check_attention_gradients({16, 1030, depth}, device, 0, 3, width);
}

TEST_CASE("product gradients: attention stores no scores with heads of any size") {
  for (const auto& sizes : {std::pair(64, 32), {48, 100}, {192, 128}, {160, 160}, {256, 256}}) {
    const int depth = sizes.first;
    const int width = sizes.second;
    INFO("keys of ", depth, " and values of ", width);
    Tensors operands;
    for (const int size : {depth, depth, width, width})
      operands.push_back(stand_in({2, 8, 4096, size}, DType::BFloat16));
    for (const int variant : {0, 1})
      CHECK(explain(attention_gradients(operands, kWeights[variant].second)).temporary_bytes <
            2 * bytes_of(operands[3]));
  }
}

DEVICE_TEST("product gradients: a sink that is its row's maximum does not take the row's rounding error") {
  const Tensors operands = attention_operands({1, 264, 16}, DType::BFloat16, device);
  const std::vector<Tensor (*)(const Tensor&, const Tensor&)> spellings = {
      [](const Tensor& s, const Tensor& sink) {
        return cat({s, sink}, -1).softmax(-1).slice(-1, 0, -1);
      },
      [](const Tensor& s, const Tensor& sink) {
        const Tensor all = cat({s, sink}, -1);
        return (all - all.amax(-1, true)).softmax(-1).slice(-1, 0, -1);
      },
      [](const Tensor& s, const Tensor& sink) {
        const Tensor most = maximum(s.amax(-1, true), sink);
        const Tensor weights = exp(s - most);
        return weights / (weights.sum(-1, true) + exp(sink - most));
      }};
  for (const auto spelling : spellings) {
    const auto gradient = [&](DType dtype) {
      const auto operand = [&](int i) { return operands[i].to(dtype); };
      const Tensor sink = ones({1, 264, 1}, compute_type(dtype), device).requires_grad_();
      const Tensor scores = matmul(operand(0), operand(1).transpose(1, 2)).to(sink.dtype()) / 32;
      return grad({matmul(spelling(scores, sink).to(dtype), operand(2))}, {sink}, {operand(3)})[0];
    };
    CHECK(is_near(gradient(DType::BFloat16), gradient(DType::Float32), 0x1p-7));
  }
}

DEVICE_TEST("product gradients: the result's gradient may be the same all along a head") {
  Tensors operands = attention_operands({1, 256, 64}, DType::BFloat16, device);
  operands[3] = operands[3].narrow(-1, 0, 1).expand({1, 256, 64});
  const Tensors gradients = attention_gradients(operands, kWeights[0].second);
  realize(gradients);
  operands[3] = operands[3].contiguous().realize();
  const Tensors expected = attention_gradients(operands, kWeights[0].second);
  for (int i = 0; i < 3; ++i) CHECK(is_near(gradients[i], expected[i], 0x1p-7));
}

DEVICE_TEST("product gradients: attention does not read the tiles that a mask hides") {
  Tensors operands = attention_operands({1, 520, 16}, DType::BFloat16, device);
  const Tensor place = arange(520, {}, device).unsqueeze(1);
  // The first queries see none of the last keys.
  Tensors late_keys = operands;
  late_keys[1] = where(place >= 512, kNan, operands[1]).realize();
  Tensors early_queries = operands;
  early_queries[3] = where(place < 8, kNan, operands[3]).realize();
  for (const int variant : {1, 2, 3}) {
    INFO(kWeights[variant].first);
    const Tensors of_queries = attention_gradients(late_keys, kWeights[variant].second);
    const Tensors of_keys = attention_gradients(early_queries, kWeights[variant].second);
    realize(of_queries);
    realize(of_keys);
    CHECK(holds(isfinite(of_queries[0].slice(1, 0, 256)).all(), {1}));
    CHECK(holds(isfinite(of_keys[2].slice(1, 256)).all(), {1}));
  }
}

DEVICE_TEST("product gradients: a mask hides nothing where a later scale turns it round") {
  const Tensors x = attention_operands({1, 264, 16}, DType::BFloat16, device);
  for (const double scale : {-0.5, 0.0}) {
    const Tensor scores = matmul(x[0], x[1].transpose(1, 2)).to(DType::Float32);
    const Tensor weights = sigmoid(hiding(scores) * scale).to(DType::BFloat16);
    const Tensor fused = matmul(weights, x[2]).realize();
    CHECK(is_near(fused, matmul(weights.realize(), x[2]), 0x1p-7));
  }
}

TEST_CASE("product gradients: attention stores no scores") {
  Tensors operands;
  for (int i = 0; i < 4; ++i) operands.push_back(stand_in({2, 16, 4096, 128}, DType::BFloat16));
  for (const auto& variant : kWeights) {
    INFO(variant.first);
    CHECK(explain(attention_gradients(operands, variant.second)).temporary_bytes < 2 * bytes_of(operands[0]));
  }
  const Tensors x = {operands[0].requires_grad_(), operands[1].requires_grad_(), operands[2].requires_grad_()};
  for (const double dropout_p : {0.0, 0.1}) {
    const Tensor result = scaled_dot_product_attention(x[0], x[1], x[2], {.dropout_p = dropout_p, .is_causal = true});
    const Explanation plan = explain(grad({result}, x, {operands[3]}));
    CHECK(plan.temporary_bytes < 2 * bytes_of(operands[0]));
    // The forward pass, the sums of its rows, the queries' gradient, and one for both those of keys and values.
    CHECK(plan.kernels.size() == 4);
  }
}

DEVICE_TEST("product gradients: attention with dropout has those of its mask") {
  const Tensors operands = attention_operands({1, 264, 16}, DType::BFloat16, device);
  const Tensors x = {operands[0].requires_grad_(), operands[1].requires_grad_(), operands[2].requires_grad_()};
  const Tensor result =
      scaled_dot_product_attention(x[0], x[1], x[2], {.dropout_p = 0.2, .is_causal = true, .seed = 7});
  const Tensors gradients = grad({result}, x, {operands[3]});
  realize(gradients);

  Tensors precise;
  for (const Tensor& operand : operands) precise.push_back(operand.to(kCpu).to(DType::Float64).detach().realize());
  const Tensors expected = attention_gradients(precise, [](const Tensor& s) {
    return hiding(s).softmax(-1) * (rand(s.shape(), DType::Float32, kCpu, 7) >= 0.2) / 0.8;
  });
  for (int i = 0; i < 3; ++i) CHECK(is_near(gradients[i], expected[i], 0x1p-7));
}

HARDWARE_TEST("product gradients: a huge matrix between products is taken in strips") {
  constexpr int64_t kDepthOfStrips = 264;
  const int64_t strip = cost::strip_bytes(runtime_of(device).limits());
  const int64_t rows = device == kCpu ? 1000 : 8000;
  const int64_t columns = 5 * strip / 2 / 4 / rows + 1;
  for (const bool is_tall : {false, true}) {
    INFO("tall ", is_tall);
    const Tensor a = randn({is_tall ? columns : rows, kDepthOfStrips}, DType::Float32, device, 1).realize();
    const Tensor b = randn({is_tall ? rows : columns, kDepthOfStrips}, DType::Float32, device, 2).realize();
    const auto products = [&](bool is_stored) {
      const Tensor slopes = tanh(matmul(a, b.transpose(0, 1)) / 16 + b.select(1, 0));
      if (is_stored) slopes.realize();
      return Tensors{matmul(slopes, b) * 2, matmul(slopes.transpose(0, 1), a).clone()};
    };
    const Tensors in_strips = products(false);
    for (const KernelInfo& kernel : explain(in_strips).kernels) CHECK(kernel.bytes_written <= strip * 9 / 8);
    realize(in_strips);
    const Tensors whole = products(true);
    for (int i = 0; i < 2; ++i) CHECK(is_near(in_strips[i], whole[i], 1e-5));
  }
}

}  // namespace
}  // namespace onepass::testing
