// A plan serves only the shapes and offsets that it was made for. So that a token needs no new one, its position is a
// tensor, and attention looks at a span of the cache that seldom grows.

#include "examples/gpt2/model.h"

#include <bit>
#include <cmath>
#include <limits>

namespace gpt2 {
namespace {

using namespace onepass;

constexpr uint64_t kShortestSpan = 64;

/// Writes the keys and values in `qkv` to `cache` from `start` on. Each token then attends to those places among the
/// first of the cache that its row of `visible` allows.
Tensor attention(const Tensor& qkv, const Tensor& cache, const Tensor& start, const Tensor& visible) {
  const int64_t count = qkv.size(0);
  const int64_t depth = cache.size(-1);
  const Tensor parts = qkv.view({count, 3, -1, depth}).permute({1, 2, 0, 3});
  assign_at(cache, 2, start, parts.slice(0, 1));

  const Tensor seen = cache.narrow(2, 0, visible.size(1));
  const Tensor scores = matmul(parts[0], seen[0].transpose(1, 2)) / std::sqrt(depth);
  const Tensor weights = softmax(where(visible, scores, -std::numeric_limits<double>::infinity()), -1);
  return matmul(weights, seen[1]).transpose(0, 1).reshape({count, -1});
}

}  // namespace

Tensor Model::Linear::operator()(const Tensor& x) const { return matmul(x, weight) + bias; }

Tensor Model::LayerNorm::operator()(const Tensor& x) const {
  const auto [variance, centre] = var_mean(x, -1, /*correction=*/0, /*keepdim=*/true);
  return (x - centre) * rsqrt(variance + epsilon) * weight + bias;
}

Model::Model(const Checkpoint& checkpoint, Device device) : config_(checkpoint.config()) {
  const int64_t width = config_.width;
  const auto read = [&](const std::string& name, const Shape& shape) { return checkpoint.read(name, shape, device); };
  // In memory each output's weights are put side by side: a product with one token then reduces along rows.
  const auto linear = [&](const std::string& name, int64_t inputs, int64_t outputs) {
    const Tensor rows = read(name + ".weight", {inputs, outputs}).transpose(0, 1).contiguous().realize();
    return Linear{rows.transpose(0, 1), read(name + ".bias", {outputs})};
  };
  const auto norm = [&](const std::string& name) {
    return LayerNorm{read(name + ".weight", {width}), read(name + ".bias", {width}), config_.epsilon};
  };
  embeddings_ = read("wte.weight", {config_.vocabulary, width});
  positions_ = read("wpe.weight", {config_.context, width});
  for (int64_t layer = 0; layer < config_.layers; ++layer) {
    const std::string h = "h." + std::to_string(layer);
    blocks_.push_back({.attention_norm = norm(h + ".ln_1"),
                       .qkv = linear(h + ".attn.c_attn", width, 3 * width),
                       .attention_out = linear(h + ".attn.c_proj", width, width),
                       .feed_forward_norm = norm(h + ".ln_2"),
                       .up = linear(h + ".mlp.c_fc", width, config_.hidden),
                       .down = linear(h + ".mlp.c_proj", config_.hidden, width)});
  }
  final_norm_ = norm("ln_f");
}

// Zeros, because the places that are masked are still multiplied by their weight of 0.
Cache Model::new_cache() const {
  const Shape shape = {2, config_.heads, config_.context, config_.width / config_.heads};
  Cache cache;
  for (int64_t i = 0; i < config_.layers; ++i) cache.layers.push_back(zeros(shape, DType::Float32, device()).realize());
  return cache;
}

Tensor Model::next_logits(const Tensor& tokens, Cache& cache) const {
  const int64_t length = cache.length + tokens.size(0);
  if (length > config_.context) throw Error("the context holds " + std::to_string(config_.context) + " tokens");
  const auto span = std::min<int64_t>(std::bit_ceil(std::max<uint64_t>(length, kShortestSpan)), config_.context);
  const auto count_to = [&](int64_t end) { return arange(end, DType::Int64, device()); };
  const Tensor start = tensor({cache.length}, DType::Int64, device());
  const Tensor places = start + count_to(tokens.size(0));
  const Tensor visible = count_to(span) <= places.unsqueeze(1);

  // Realized one at a time, the blocks all share one plan, and a GPU runs each while the host writes down the next.
  Tensor x = (index_select(embeddings_, 0, tokens) + index_select(positions_, 0, places)).realize();
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const Block& block = blocks_[i];
    x = x + block.attention_out(attention(block.qkv(block.attention_norm(x)), cache.layers[i], start, visible));
    x = x + block.down(gelu(block.up(block.feed_forward_norm(x)), onepass::Gelu::Tanh));
    x.realize();
  }
  cache.length = length;
  return matmul(embeddings_, final_norm_(x[-1]));
}

}  // namespace gpt2
