#pragma once

#include "examples/llama/checkpoint.h"

namespace llama {

using onepass::Tensor;

/// What a model remembers of a batch of sequences. Shorter prompts are padded on the left, so all end at one place.
struct Cache {
  onepass::Tensors
      layers;        ///< Each is [batch, the heads of the keys and then those of the values, places, head width].
  Tensor length;     ///< The places that are in use.
  Tensor padding;    ///< [batch, 1].
  Tensor rotations;  ///< [places, 2, head width]: what a head, and its two halves exchanged, are multiplied by.
};

class Model {
 public:
  Model(const Checkpoint& checkpoint, onepass::DType dtype, onepass::Device device);

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] onepass::Device device() const { return embeddings_.device(); }
  [[nodiscard]] Cache new_cache(const std::vector<int64_t>& padding, int64_t places) const;

  /// Appends `tokens`, [batch, count], to the cache, where they must end within the first `span` places. Returns the
  /// logits of the tokens that follow, [batch, vocabulary]. Several tokens are computed at once, and a single one
  /// lazily.
  [[nodiscard]] Tensor next_logits(const Tensor& tokens, const Cache& cache, int64_t span) const;

 private:
  struct Linear {
    Tensor weight, bias;  ///< There may be no bias.
    Tensor operator()(const Tensor& x) const;
  };
  struct Layer {
    Tensor attention_norm;
    Linear qkv, out;
    Tensor feed_forward_norm;
    Linear gate, up, down;
  };

  [[nodiscard]] Tensor normed(const Tensor& x, const Tensor& weight) const;
  [[nodiscard]] Tensor attention(const Tensor& qkv, const Tensor& cache, const Tensor& start, const Tensor& rotations,
                                 const Tensor& visible) const;

  Config config_;
  Tensor embeddings_;
  std::vector<Layer> layers_;
  Tensor final_norm_;
  Linear head_;
};

}  // namespace llama
