#pragma once

#include "examples/llama/checkpoint.h"

namespace llama {

using onepass::Tensor;

/// What a model remembers of a batch of sequences. Each begins at place 0, as it would alone.
struct Cache {
  onepass::Tensors
      layers;        ///< Each is [batch, the heads of the keys and then those of the values, places, head width].
  Tensor length;     ///< The places that are in use: [batch, 1], or [1, 1] while all sequences have the same.
  Tensor rotations;  ///< [places, 2, head width]: what a head, and its two halves exchanged, are multiplied by.
};

class Model {
 public:
  Model(const Checkpoint& checkpoint, onepass::DType dtype, onepass::Device device);

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] onepass::Device device() const { return embeddings_.device(); }
  [[nodiscard]] Cache new_cache(int64_t batch, int64_t places) const;

  /// Appends `tokens`, [batch, count], to the cache, where they must end within the first `span` places. Returns their
  /// last hidden states, [batch, count, width]. Several tokens are computed at once, and a single one lazily.
  [[nodiscard]] Tensor read(const Tensor& tokens, const Cache& cache, int64_t span) const;
  /// The logits, [batch, vocabulary], of the tokens that follow these hidden states, [batch, 1, width].
  [[nodiscard]] Tensor next_logits(const Tensor& states) const;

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
  [[nodiscard]] Tensor attention(const Tensor& qkv, const Tensor& cache, const Tensor& places, const Tensor& rotations,
                                 const Tensor& visible) const;

  Config config_;
  Tensor embeddings_;
  std::vector<Layer> layers_;
  Tensor final_norm_;
  Linear head_;
};

}  // namespace llama
