#pragma once

#include "random.h"
#include "tensor.h"

/// The activations, norms, attention and loss of torch.nn.functional. The 16-bit floats are computed in float32 and
/// rounded once.
namespace onepass {

/// max(x, 0), with no gradient at 0.
Tensor relu(const Tensor& x);
/// x * sigmoid(x).
Tensor silu(const Tensor& x);

enum class Gelu : uint8_t { Exact, Tanh };
/// x times the chance that a standard normal number is below x, or the approximation of that by tanh.
Tensor gelu(const Tensor& x, Gelu form = Gelu::Exact);

/// log(1 + exp(beta * x)) / beta; or x, where beta * x is above `threshold`.
Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20);
Tensor logsigmoid(const Tensor& x);

/// x / sqrt(mean(x^2) + eps) * weight, over the last axes, whose sizes `normalized_shape` repeats. `weight` has that
/// shape. `eps` is by default the epsilon of float32, or of float64 for that dtype.
Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const std::optional<Tensor>& weight = std::nullopt,
                std::optional<double> eps = std::nullopt);
/// (x - mean) / sqrt(variance + eps) * weight + bias, over the same axes.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const std::optional<Tensor>& weight = std::nullopt,
                  const std::optional<Tensor>& bias = std::nullopt, double eps = 1e-5);

struct AttentionOptions {
  /// It broadcasts to the scores: bools that are true where a query may see a key, or floats to add to them.
  std::optional<Tensor> attn_mask = std::nullopt;
  double dropout_p = 0;                        ///< The chance that a weight is dropped.
  bool is_causal = false;                      ///< Query i sees the keys up to i.
  std::optional<double> scale = std::nullopt;  ///< By default 1 / sqrt(the last size of `query`).
  bool enable_gqa = false;   ///< On axis -3, a group of neighbouring heads of `query` shares each of `key` and `value`.
  Seed seed = std::nullopt;  ///< For the dropout, as `rand` takes it.
};

/// softmax(query @ key^T * scale + mask) @ value, over the last two axes. A query that sees no key gets zeros. Scores
/// are kept in float32, and the weights are rounded to the dtype of `value`.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

enum class LossReduction : uint8_t { None, Mean, Sum };

struct CrossEntropyOptions {
  std::optional<Tensor> weight = std::nullopt;  ///< One for each class.
  int64_t ignore_index = -100;                  ///< A label whose loss is 0, and that a mean does not count.
  LossReduction reduction = LossReduction::Mean;
  double label_smoothing = 0;  ///< The share of each target that is spread evenly over the classes.
};

/// The classes lie along axis 1 of `logits`, or along its only one. `target` holds integer labels and lacks that axis,
/// or holds probabilities and has the shape of `logits`. Labels are checked like the index of `gather`.
Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options = {});

/// int64 with a new last axis, which is 1 at each label and else 0. Labels are checked like the index of `gather`.
/// With a `num_classes` of -1, it reads the greatest label to find their number.
Tensor one_hot(const Tensor& labels, int64_t num_classes = -1);

}  // namespace onepass
