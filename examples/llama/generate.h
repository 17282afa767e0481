#pragma once

#include <chrono>
#include <functional>

#include "examples/llama/model.h"

namespace llama {

using Tokens = std::vector<int64_t>;

struct Options {
  int64_t tokens = 50;
  double temperature = 0;  ///< At 0, the likeliest token is always taken.
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  int64_t seed = 0;
  bool stops_at_end_token = true;
  bool keeps_logits = false;
};

/// Continues a batch of prompts. Each step after the first is one replay, which needs no new plan or kernel.
class Generator {
 public:
  /// Gets a token for each sequence that has not ended. An end token is not among them.
  using Emit = std::function<void(const std::vector<std::optional<int64_t>>& tokens)>;

  /// Reads the prompts, and compiles the later steps.
  Generator(const Model& model, const std::vector<Tokens>& prompts, const Options& options);

  /// Calls `emit` after each step, until the last. It can run once.
  void run(const Emit& emit);

  /// With `keeps_logits`, what the latest tokens were drawn from.
  [[nodiscard]] const Tensor& logits() const { return logits_; }
  /// What the host has spent on queuing the steps after the first.
  [[nodiscard]] std::chrono::nanoseconds host_time() const { return host_time_; }

 private:
  void draw(const Tensor& logits) const;

  Options options_;
  Tokens end_tokens_;
  int64_t length_;
  Cache cache_;
  Tensor tokens_;
  Tensor logits_;
  std::map<int64_t, onepass::Replay> steps_;  ///< By the places of the cache that each attends to.
  std::chrono::nanoseconds host_time_{};
};

}  // namespace llama
