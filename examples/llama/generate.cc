#include "examples/llama/generate.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace llama {
namespace {

using namespace onepass;

/// A long prompt is read in pieces of this many tokens, which bounds the memory for its attention.
constexpr int64_t kLongestPiece = 512;

/// Attention covers the cache up to the next of 256, 1024, 2048, 4096, ... places, and masks those that are still
/// empty.
int64_t span_for(int64_t length, int64_t places) {
  return std::min<int64_t>(length <= 256 ? 256 : std::bit_ceil(std::max<uint64_t>(length, 1024)), places);
}

/// Returns the length of the longest prompt.
int64_t checked_length(const Config& config, const std::vector<Tokens>& prompts, const Options& options) {
  const auto refuse = [](const auto&... parts) { throw Error(absl::StrCat(parts...)); };
  if (prompts.empty()) refuse("there is no prompt; give at least one");
  int64_t longest = 0;
  for (const Tokens& prompt : prompts) {
    if (prompt.empty()) refuse("a prompt is empty; give at least one token");
    longest = std::max(longest, std::ssize(prompt));
    for (const int64_t token : prompt) {
      if (token < 0 || token >= config.vocabulary)
        refuse("there is no token ", token, "; they go from 0 to ", config.vocabulary - 1);
    }
  }
  // The last token is never fed back, so it takes no place in the context.
  const int64_t room = config.context - longest + 1;
  if (room < 1) refuse("a prompt has ", longest, " tokens, but the context holds ", config.context);
  if (options.tokens < 1 || options.tokens > room) {
    refuse("cannot generate ", options.tokens, " tokens: after a prompt of ", longest, ", the context of ",
           config.context, " has room for 1 to ", room);
  }
  if (!std::isfinite(options.temperature) || options.temperature < 0)
    refuse("the temperature is ", options.temperature, "; it must be finite, and 0 or more");
  return longest;
}

}  // namespace

Generator::Generator(const Model& model, const std::vector<Tokens>& prompts, const Options& options)
    : options_(options),
      end_tokens_(options.stops_at_end_token ? model.config().end_tokens : Tokens()),
      length_(checked_length(model.config(), prompts, options)) {
  const Device device = model.device();
  const int64_t batch = std::ssize(prompts);
  const int64_t places = length_ + options.tokens - 1;
  Tokens lengths;
  Tokens padded;
  for (const Tokens& prompt : prompts) {
    padded.insert(padded.end(), prompt.begin(), prompt.end());
    padded.insert(padded.end(), length_ - lengths.emplace_back(std::ssize(prompt)), 0);
  }
  cache_ = model.new_cache(batch, (places + 63) / 64 * 64);  // Aligned rows, and fewer plans for other requests.
  tokens_ = zeros({batch, 1}, DType::Int64, device);
  if (options.keeps_logits) logits_ = zeros({batch, model.config().vocabulary}, DType::Float32, device);

  const auto span = [&](int64_t length) { return span_for(length, cache_.rotations.size(0)); };
  const Tensor given = tensor(padded, {batch, length_}, DType::Int64, device);
  const Tensor ends = tensor(lengths, {batch, 1}, DType::Int64, device);
  Tensor last;  // The hidden state of each prompt's last token.
  for (int64_t start = 0; start < length_; start += kLongestPiece) {
    const int64_t end = std::min(start + kLongestPiece, length_);
    const Tensor states = model.read(given.slice(1, start, end), cache_, span(end));
    const Tensor place = (ends - (start + 1)).unsqueeze(2);
    const Tensor own = gather(states, 1, clamp(place, 0, end - start - 1).expand({batch, 1, states.size(2)}));
    last = (start == 0 ? own : where(place >= 0, own, last)).realize();
  }
  // What the padding has left in the cache is masked until it is overwritten.
  if (std::ranges::count(lengths, length_) < batch) cache_.length = ends;
  draw(model.next_logits(last).realize());

  for (int64_t length = length_; length < places;) {
    length = span(length + 1);
    const Replay step(device, {}, {}, [&](const Tensors& /*none*/) {
      draw(model.next_logits(model.read(tokens_, cache_, length)));
      return Tensors();
    });
    static_cast<void>(step.workspace_bytes());  // This compiles it.
    steps_.emplace(length, step);
  }
}

void Generator::draw(const Tensor& logits) const {
  if (options_.keeps_logits) logits_.assign(logits);
  if (options_.temperature == 0) {
    tokens_.assign(argmax(logits, -1, /*keepdim=*/true));
    return;
  }
  // Each token of each sequence has a seed of its own.
  const int64_t batch = tokens_.size(0);
  const auto first = static_cast<int64_t>(static_cast<uint64_t>(options_.seed) * 0x9e3779b97f4a7c15U);
  SampleOptions how = {.temperature = options_.temperature,
                       .seed = cache_.length.flatten() * batch + arange(batch, DType::Int64, tokens_.device()) + first};
  if (options_.top_k) how.top_k = *options_.top_k;
  if (options_.top_p) how.top_p = *options_.top_p;
  tokens_.assign(sample(logits, how).view({batch, 1}));
}

void Generator::run(const Emit& emit) {
  std::vector<std::optional<int64_t>> latest(tokens_.size(0), 0);
  for (int64_t step = 0; step < options_.tokens; ++step) {
    if (step > 0) {
      const auto start = std::chrono::steady_clock::now();
      steps_.upper_bound(length_++)->second.run({}, {}, {});
      host_time_ += std::chrono::steady_clock::now() - start;
      synchronize(tokens_.device());  // It throws if the step has met bad data.
    }
    const Tokens drawn = tokens_.to_vector<int64_t>();
    for (size_t i = 0; i < drawn.size(); ++i)
      latest[i] = latest[i] && std::ranges::count(end_tokens_, drawn[i]) == 0 ? std::optional(drawn[i]) : std::nullopt;
    if (std::ranges::none_of(latest, [](const auto& token) { return token.has_value(); })) break;
    emit(latest);
  }
  options_.tokens = 0;
}

}  // namespace llama
