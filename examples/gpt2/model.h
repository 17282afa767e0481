#pragma once

#include "examples/gpt2/checkpoint.h"

namespace gpt2 {

using onepass::Tensor;

/// The keys and values of the tokens that a model has seen so far.
struct Cache {
  onepass::Tensors layers;  ///< Each is [2, heads, context, width / heads].
  int64_t length = 0;
};

/// GPT-2 in float32, for one sequence at a time.
class Model {
 public:
  Model(const Checkpoint& checkpoint, onepass::Device device);

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] onepass::Device device() const { return embeddings_.device(); }
  [[nodiscard]] Cache new_cache() const;

  /// Appends a vector of tokens to the cache, and returns the logits of the token that follows them.
  Tensor next_logits(const Tensor& tokens, Cache& cache) const;

 private:
  struct Linear {
    Tensor weight, bias;
    Tensor operator()(const Tensor& x) const;
  };
  struct LayerNorm {
    Tensor weight, bias;
    double epsilon;
    Tensor operator()(const Tensor& x) const;
  };
  struct Block {
    LayerNorm attention_norm;
    Linear qkv, attention_out;
    LayerNorm feed_forward_norm;
    Linear up, down;
  };

  Config config_;
  Tensor embeddings_;
  Tensor positions_;
  std::vector<Block> blocks_;
  LayerNorm final_norm_;
};

}  // namespace gpt2
