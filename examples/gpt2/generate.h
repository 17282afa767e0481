#pragma once

#include <functional>

#include "examples/gpt2/model.h"

namespace gpt2 {

struct Options {
  int64_t tokens = 50;
  double temperature = 0;  ///< At 0, the likeliest token is always taken.
  uint64_t seed = 0;
  bool stop_at_end_of_text = true;
};

/// For each row of `logits`, a draw from softmax(logits / temperature), as one kernel.
Tensor sample(const Tensor& logits, double temperature, int64_t seed);

/// Continues `prompt`, and calls `emit` with each new token and the logits that it was drawn from.
void generate(const Model& model, const std::vector<int64_t>& prompt, const Options& options,
              const std::function<void(int64_t token, const Tensor& logits)>& emit);

}  // namespace gpt2
