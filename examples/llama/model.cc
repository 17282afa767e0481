#include "examples/llama/model.h"

#include <cmath>
#include <limits>

namespace llama {

using namespace onepass;

Tensor Model::Linear::operator()(const Tensor& x) const {
  const Tensor y = matmul(x, weight.transpose(0, 1));
  return bias.defined() ? y + bias : y;
}

Model::Model(const Checkpoint& checkpoint, DType dtype, Device device) : config_(checkpoint.config()) {
  const int64_t width = config_.width;
  const int64_t queries = config_.heads * config_.head_width;
  const int64_t keys = config_.key_value_heads * config_.head_width;
  const auto weight = [&](const std::string& name, const Shape& shape) {
    return checkpoint.read(name + ".weight", shape, dtype, device);
  };
  const auto bias = [&](const std::string& name, int64_t size) {
    return checkpoint.read(name + ".bias", {size}, dtype, device);
  };
  const auto linear = [&](const std::string& name, int64_t inputs, int64_t outputs) {
    return Linear{weight(name, {outputs, inputs}), checkpoint.has(name + ".bias") ? bias(name, outputs) : Tensor()};
  };
  // The three projections of attention become one.
  const auto joined = [&](const std::string& name) {
    Tensors weights;
    Tensors biases;
    for (const auto& [part, size] : {std::pair("q_proj", queries), {"k_proj", keys}, {"v_proj", keys}}) {
      weights.push_back(weight(name + part, {size, width}));
      if (checkpoint.has(name + "q_proj.bias")) biases.push_back(bias(name + part, size));
    }
    return Linear{cat(weights).realize(), biases.empty() ? Tensor() : cat(biases).realize()};
  };

  // Of two tensors that are tied, a file may keep either name.
  const bool has_only_head = config_.ties_embeddings && !checkpoint.has("model.embed_tokens.weight");
  embeddings_ = weight(has_only_head ? "lm_head" : "model.embed_tokens", {config_.vocabulary, width});
  for (int64_t layer = 0; layer < config_.layers; ++layer) {
    const std::string name = "model.layers." + std::to_string(layer);
    layers_.push_back({.attention_norm = weight(name + ".input_layernorm", {width}),
                       .qkv = joined(name + ".self_attn."),
                       .out = linear(name + ".self_attn.o_proj", queries, width),
                       .feed_forward_norm = weight(name + ".post_attention_layernorm", {width}),
                       .gate = linear(name + ".mlp.gate_proj", width, config_.hidden),
                       .up = linear(name + ".mlp.up_proj", width, config_.hidden),
                       .down = linear(name + ".mlp.down_proj", config_.hidden, width)});
  }
  final_norm_ = weight("model.norm", {width});
  head_ = config_.ties_embeddings ? Linear{embeddings_} : linear("lm_head", width, config_.vocabulary);
}

Cache Model::new_cache(int64_t batch, int64_t places) const {
  const DType dtype = embeddings_.dtype();
  const Tensor angles =
      arange(places, DType::Float32, device()).view({-1, 1}) * tensor(config_.frequencies, DType::Float32, device());
  Cache cache = {
      .length = zeros({1, 1}, DType::Int64, device()),
      .rotations = cat({cos(angles), cos(angles), -sin(angles), sin(angles)}, 1).to(dtype).view({places, 2, -1})};
  realize(cache.length, cache.rotations);
  // Zeros, because the places that are masked are still multiplied by their weight of 0.
  const Shape shape = {batch, 2 * config_.key_value_heads, places, config_.head_width};
  for (int64_t i = 0; i < config_.layers; ++i) cache.layers.push_back(zeros(shape, dtype, device()).realize());
  return cache;
}

Tensor Model::normed(const Tensor& x, const Tensor& weight) const {
  return rms_norm(x, {config_.width}, std::nullopt, config_.epsilon) * weight;
}

// `qkv` is [batch, count, all heads side by side], `places` is [batch or 1, count], and `visible` is [batch or 1,
// count, span].
Tensor Model::attention(const Tensor& qkv, const Tensor& cache, const Tensor& places, const Tensor& rotations,
                        const Tensor& visible) const {
  const int64_t batch = qkv.size(0);
  const int64_t count = qkv.size(1);
  const int64_t groups = config_.key_value_heads;
  const int64_t depth = config_.head_width;
  const auto rotated = [&](const Tensor& x) {
    const Tensor exchanged = x.view({batch, -1, count, 2, depth / 2}).flip(3).reshape(x.shape());
    return x * rotations.select(3, 0) + exchanged * rotations.select(3, 1);
  };
  const Tensor heads = qkv.view({batch, count, -1, depth}).transpose(1, 2);
  const Tensor keys_and_values = heads.slice(1, config_.heads);
  const Tensor is_key = arange(2 * groups, DType::Int32, device()).view({-1, 1, 1}) < groups;
  const Tensor added = where(is_key, rotated(keys_and_values), keys_and_values);
  if (places.size(0) == 1) {
    assign_at(cache, 2, places.select(1, 0), added);
  } else {
    cache.assign(scatter(cache, 2, places.view({batch, 1, count, 1}).expand(added.shape()), added));
  }

  // The queries of a group share their keys and values.
  const Tensor seen = cache.narrow(2, 0, visible.size(-1));
  const Tensor queries = rotated(heads.slice(1, 0, config_.heads)).reshape({batch, groups, -1, depth});
  const Tensor products = matmul(queries, seen.slice(1, 0, groups).transpose(2, 3));
  const Tensor scores = products.view({batch, config_.heads, count, -1}).to(DType::Float32) * (1 / std::sqrt(depth));
  const Tensor weights = softmax(where(visible.unsqueeze(1), scores, -std::numeric_limits<double>::infinity()), -1);
  const Tensor mixed = matmul(weights.to(qkv.dtype()).view(products.shape()), seen.slice(1, groups));
  return mixed.view({batch, config_.heads, count, depth}).transpose(1, 2).reshape({batch, count, -1});
}

// A plan serves only the shapes and offsets that it was made for. So that a token needs no new one, its place is a
// tensor.
Tensor Model::read(const Tensor& tokens, const Cache& cache, int64_t span) const {
  const int64_t batch = tokens.size(0);
  const int64_t count = tokens.size(1);
  const Tensor places = cache.length + arange(count, DType::Int64, device());
  const Tensor rotations =
      index_select(cache.rotations, 0, places.flatten()).view({-1, 1, count, 2, config_.head_width});

  const Tensor own = places.unsqueeze(2);
  const Tensor other = arange(span, DType::Int64, device());
  Tensor visible = other <= own;
  if (config_.window) visible = visible & (other > own - *config_.window);

  Tensor x = index_select(embeddings_, 0, tokens.flatten()).view({batch, count, -1});
  for (size_t i = 0; i < layers_.size(); ++i) {
    // Realized one at a time, the layers of a prompt all share one plan.
    if (count > 1) x.realize();
    const Layer& layer = layers_[i];
    const NameScope scope("layer" + std::to_string(i));
    const Tensor qkv = layer.qkv(normed(x, layer.attention_norm));
    x = x + layer.out(attention(qkv, cache.layers[i], places, rotations, visible));
    const Tensor h = normed(x, layer.feed_forward_norm);
    x = x + layer.down(silu(layer.gate(h)) * layer.up(h));
  }
  if (count > 1) x.realize();
  cache.length.assign(cache.length + count);
  return x;
}

Tensor Model::next_logits(const Tensor& states) const { return head_(normed(states.select(1, 0), final_norm_)); }

}  // namespace llama
