#include "examples/gpt2/generate.h"

#include <absl/strings/str_cat.h>

#include <cmath>
#include <random>

namespace gpt2 {
namespace {

using namespace onepass;

void check_request(const Config& config, const std::vector<int64_t>& prompt, const Options& options) {
  const auto refuse = [](const auto&... parts) { throw Error(absl::StrCat(parts...)); };
  // The last token is never fed back, so it takes no place in the context.
  const int64_t room = config.context - std::ssize(prompt) + 1;
  if (prompt.empty()) refuse("the prompt is empty; give at least one token");
  if (room < 1) refuse("the prompt has ", prompt.size(), " tokens, but the context holds ", config.context);
  if (options.tokens < 0 || options.tokens > room) {
    refuse("cannot generate ", options.tokens, " tokens: after a prompt of ", prompt.size(), ", the context of ",
           config.context, " has room for 0 to ", room);
  }
  if (!std::isfinite(options.temperature) || options.temperature < 0)
    refuse("the temperature is ", options.temperature, "; it must be finite, and 0 or more");
  for (const int64_t token : prompt) {
    if (token < 0 || token >= config.vocabulary)
      refuse("there is no token ", token, "; they go from 0 to ", config.vocabulary - 1);
  }
}

}  // namespace

// Adding Gumbel noise makes the argmax a draw. An unlikely token wins only where `u` is tiny, and a float32 that comes
// from a float64 has its full precision there.
Tensor sample(const Tensor& logits, double temperature, int64_t seed) {
  if (temperature == 0) return argmax(logits, -1, /*keepdim=*/true);
  const Tensor u = rand(logits.shape(), DType::Float64, logits.device(), seed).to(DType::Float32);
  return argmax(logits - temperature * log(-log1p(-u)), -1, /*keepdim=*/true);
}

void generate(const Model& model, const std::vector<int64_t>& prompt, const Options& options,
              const std::function<void(int64_t token, const Tensor& logits)>& emit) {
  check_request(model.config(), prompt, options);
  std::mt19937_64 seeds(options.seed);
  Cache cache = model.new_cache();
  Tensor tokens = tensor(prompt, DType::Int64, model.device());
  for (int64_t i = 0; i < options.tokens; ++i) {
    const Tensor logits = model.next_logits(tokens, cache).realize();
    tokens = sample(logits, options.temperature, static_cast<int64_t>(seeds()));
    const auto token = tokens.item<int64_t>();
    if (options.stop_at_end_of_text && token == model.config().end_of_text) return;
    emit(token, logits);
  }
}

}  // namespace gpt2
