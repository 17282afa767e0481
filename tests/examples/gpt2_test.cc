#include <fstream>
#include <nlohmann/json.hpp>
#include <numbers>
#include <numeric>

#include "examples/gpt2/generate.h"
#include "tests/support/plans.h"
#include "tests/support/process.h"

namespace onepass::testing {
namespace {

using Tokens = std::vector<int64_t>;

/// A small GPT-2 with seeded weights, as a folder and as a float64 reference that uses nothing of onepass.
class TinyGpt2 {
 public:
  static constexpr int64_t kVocabulary = 37;
  static constexpr int64_t kHeads = 3;
  static constexpr int64_t kWidth = 12;
  static constexpr double kEpsilon = 1e-3;

  TinyGpt2(int64_t layers, int64_t context, const std::string& prefix = "")
      : config({{"vocab_size", kVocabulary},
                {"n_positions", context},
                {"n_layer", layers},
                {"n_head", kHeads},
                {"n_embd", kWidth},
                {"layer_norm_epsilon", kEpsilon}}),
        layers_(layers) {
    add("wte.weight", {kVocabulary, kWidth});
    add("wpe.weight", {context, kWidth});
    add_layer("ln_f", {kWidth});
    for (int64_t layer = 0; layer < layers; ++layer) {
      const std::string h = "h." + std::to_string(layer);
      add_layer(h + ".ln_1", {kWidth});
      add_layer(h + ".attn.c_attn", {kWidth, 3 * kWidth});
      add_layer(h + ".attn.c_proj", {kWidth, kWidth});
      add_layer(h + ".ln_2", {kWidth});
      add_layer(h + ".mlp.c_fc", {kWidth, 4 * kWidth});
      add_layer(h + ".mlp.c_proj", {4 * kWidth, kWidth});
    }
    for (const auto& [name, array] : weights_) {
      const size_t start = data_.size() * sizeof(float);
      data_.insert(data_.end(), array.values.begin(), array.values.end());
      header[prefix + name] = {
          {"dtype", "F32"}, {"shape", array.shape}, {"data_offsets", {start, data_.size() * sizeof(float)}}};
    }
    save();
  }

  void save() const {
    std::ofstream(path("config.json")) << config;
    const std::string text = header.dump();
    const uint64_t length = text.size();
    std::ofstream file(path("model.safetensors"), std::ios::binary);
    file.write(reinterpret_cast<const char*>(&length), sizeof length) << text;
    file.write(reinterpret_cast<const char*>(data_.data()), std::ssize(data_) * sizeof(float));
  }
  [[nodiscard]] std::string path(const char* file) const { return folder_.path() / file; }
  [[nodiscard]] gpt2::Model load(Device device) const { return {gpt2::Checkpoint(folder_.path()), device}; }

  /// The logits after each token.
  [[nodiscard]] std::vector<Values> logits(const Tokens& tokens) const {
    std::vector<std::vector<Values>> seen(layers_);
    std::vector<Values> all;
    for (const int64_t token : tokens) {
      Values x = plus(row("wte.weight", token), row("wpe.weight", std::ssize(all)));
      for (int64_t layer = 0; layer < layers_; ++layer) {
        const std::string h = "h." + std::to_string(layer);
        seen[layer].push_back(linear(h + ".attn.c_attn", norm(h + ".ln_1", x)));
        x = plus(x, linear(h + ".attn.c_proj", attend(seen[layer])));
        Values up = linear(h + ".mlp.c_fc", norm(h + ".ln_2", x));
        for (double& v : up) v *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) / 2;
        x = plus(x, linear(h + ".mlp.c_proj", up));
      }
      x = norm("ln_f", x);
      Values& scores = all.emplace_back();
      for (int64_t next = 0; next < kVocabulary; ++next)
        scores.push_back(std::inner_product(x.begin(), x.end(), row("wte.weight", next).begin(), 0.0));
    }
    return all;
  }

  nlohmann::json config;
  nlohmann::json header = {{"__metadata__", {{"format", "pt"}}}};

 private:
  void add(const std::string& name, const Shape& shape, double mean = 0) {
    Array array = random_array(shape, weights_.size(), mean, 0.4);
    for (double& value : array.values) value = static_cast<float>(value);
    weights_[name] = array;
  }
  void add_layer(const std::string& name, const Shape& shape) {
    add(name + ".weight", shape, shape.size() == 1 ? 1 : 0);
    add(name + ".bias", {shape.back()});
  }

  [[nodiscard]] Values row(const std::string& name, int64_t i) const {
    const auto& [shape, values] = weights_.at(name);
    return {values.begin() + i * shape.back(), values.begin() + (i + 1) * shape.back()};
  }
  static Values plus(Values a, const Values& b, double factor = 1) {
    for (size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
    return a;
  }
  [[nodiscard]] Values linear(const std::string& name, const Values& x) const {
    Values y = row(name + ".bias", 0);
    for (int64_t i = 0; i < std::ssize(x); ++i) y = plus(std::move(y), row(name + ".weight", i), x[i]);
    return y;
  }
  [[nodiscard]] Values norm(const std::string& name, Values x) const {
    x = plus(x, Values(kWidth, std::accumulate(x.begin(), x.end(), 0.0) / kWidth), -1);
    const double deviation = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / kWidth + kEpsilon);
    for (int64_t i = 0; i < kWidth; ++i) x[i] *= weights_.at(name + ".weight").values[i] / deviation;
    return plus(x, row(name + ".bias", 0));
  }
  /// For the last of the tokens, each of which is a query, a key and a value.
  static Values attend(const std::vector<Values>& tokens) {
    constexpr int64_t kDepth = kWidth / kHeads;
    Values result(kWidth);
    for (int64_t head = 0; head < kWidth; head += kDepth) {
      const double* query = &tokens.back()[head];
      double total = 0;
      for (const Values& token : tokens) {
        const double score = std::inner_product(query, query + kDepth, &token[kWidth + head], 0.0);
        const double weight = std::exp(score / std::sqrt(kDepth));
        total += weight;
        for (int64_t i = head; i < head + kDepth; ++i) result[i] += weight * token[2 * kWidth + i];
      }
      for (int64_t i = head; i < head + kDepth; ++i) result[i] /= total;
    }
    return result;
  }

  int64_t layers_;
  std::map<std::string, Array> weights_;
  std::vector<float> data_;
  TemporaryFolder folder_;
};

Tokens continuation(const gpt2::Model& model, const Tokens& prompt, const gpt2::Options& options) {
  Tokens tokens;
  gpt2::generate(model, prompt, options, [&](int64_t token, const Tensor& /*logits*/) { tokens.push_back(token); });
  return tokens;
}

DEVICE_TEST("gpt2: logits and greedy tokens match float64 up to the end of the context") {
  const TinyGpt2 tiny(2, 70, device == kSim ? "" : "transformer.");
  Tokens tokens;
  for (int64_t i = 0; i < 59; ++i) tokens.push_back(i * i % TinyGpt2::kVocabulary);
  std::vector<Values> logits;
  gpt2::generate(tiny.load(device), Tokens(tokens), {.tokens = 12}, [&](int64_t token, const Tensor& from) {
    tokens.push_back(token);
    logits.push_back(from.to_vector<double>());
  });
  REQUIRE(tokens.size() == 71);
  const std::vector<Values> expected = tiny.logits({tokens.begin(), tokens.end() - 1});
  for (size_t i = 59; i < tokens.size(); ++i) {
    const Values& scores = expected[i - 1];
    CHECK(close(logits[i - 59], scores, {0, 2e-5}));
    CHECK(tokens[i] == std::ranges::max_element(scores) - scores.begin());
  }
}

// The simulator keeps no kernels on disk, so every one that is needed is counted.
TEST_CASE("gpt2: 500 tokens take few kernels and a plan only where the span grows") {
  const gpt2::Model model = TinyGpt2(1, 512).load(kSim);
  const int64_t compiles = stats().compiles;
  std::vector<Stats> after;
  gpt2::generate(model, {1, 2, 3}, {.tokens = 500, .temperature = 0.8},
                 [&](int64_t /*token*/, const Tensor& /*logits*/) { after.push_back(stats()); });
  REQUIRE(after.size() == 500);
  CHECK(after.back().compiles - compiles <= 100);
  CHECK(after.back().plans - after[1].plans <= 3);
  CHECK(after[499].launches - after[498].launches <= 10 + 4);
  CHECK(after[499].live_bytes == after[1].live_bytes);
}

HARDWARE_TEST("gpt2: sampling is one kernel that draws from the softmax") {
  constexpr int64_t kDraws = 40000;
  const Values logits = {1, -2, 0.5, -kInf, 2};
  const Tensor drawn = gpt2::sample(vector_on(device, logits).expand({kDraws, 5}), 2, 11);
  CHECK(explain(drawn).kernels.size() == 1);
  const Tokens tokens = drawn.to_vector<int64_t>();
  double total = 0;
  for (const double logit : logits) total += std::exp(logit / 2);
  for (int64_t token = 0; token < 5; ++token) {
    const double p = std::exp(logits[token] / 2) / total;
    CHECK(std::abs(std::ranges::count(tokens, token) - p * kDraws) <= 4 * std::sqrt(p * (1 - p) * kDraws));
  }
}

TEST_CASE("gpt2: a seed repeats its text and the end-of-text token stops it") {
  TinyGpt2 tiny(1, 16);
  const gpt2::Options options = {.tokens = 8, .temperature = 5, .seed = 1};
  const Tokens text = continuation(tiny.load(kSim), {1}, options);
  CHECK(continuation(tiny.load(kSim), {1}, {.tokens = 8, .temperature = 5, .seed = 2}) != text);
  tiny.config["eos_token_id"] = text.back();
  tiny.save();
  CHECK(continuation(tiny.load(kSim), {1}, options) == Tokens(text.begin(), std::ranges::find(text, text.back())));
}

TEST_CASE("gpt2: the tied embeddings may have either name") {
  TinyGpt2 tiny(1, 16);
  const Tokens text = continuation(tiny.load(kSim), {1}, {.tokens = 4});
  tiny.header["lm_head.weight"] = tiny.header["wte.weight"];
  tiny.header.erase("wte.weight");
  tiny.save();
  CHECK(continuation(tiny.load(kSim), {1}, {.tokens = 4}) == text);
}

TEST_CASE("gpt2: a request that cannot be met is refused") {
  const gpt2::Model model = TinyGpt2(1, 16).load(kSim);
  CHECK_REFUSED(continuation(model, Tokens(17), {.tokens = 1}), "the prompt has 17 tokens, but the context holds 16");
  CHECK_REFUSED(continuation(model, Tokens(10), {.tokens = 8}), "cannot generate 8 tokens", "room for 0 to 7");
  CHECK_REFUSED(continuation(model, {}, {.tokens = 1}), "the prompt is empty");
  CHECK_REFUSED(continuation(model, {37}, {.tokens = 1}), "there is no token 37");
  CHECK_REFUSED(continuation(model, {1}, {.tokens = 1, .temperature = -1}), "the temperature is -1");
}

TEST_CASE("gpt2: a missing or cut-off file is named") {
  const TinyGpt2 tiny(1, 16);
  for (const char* file : {"config.json", "model.safetensors"}) {
    const std::string path = tiny.path(file);
    const uintmax_t whole = std::filesystem::file_size(path);
    for (const uintmax_t size : {whole - 1, uintmax_t{40}, uintmax_t{5}, uintmax_t{0}}) {
      std::filesystem::resize_file(path, size);
      CHECK_REFUSED(tiny.load(kSim), path + ": is cut off");
    }
    std::filesystem::remove(path);
    CHECK_REFUSED(tiny.load(kSim), path + ": No such file");
    tiny.save();
  }
}

TEST_CASE("gpt2: a file that does not fit is named") {
  TinyGpt2 tiny(2, 16);
  const std::string config = tiny.path("config.json");
  const std::string weights = tiny.path("model.safetensors");
  const auto load_with = [&](nlohmann::json& place, nlohmann::json value) {
    std::swap(place, value);
    tiny.save();
    place = value;
    return tiny.load(kSim);
  };
  CHECK_REFUSED(load_with(tiny.config["n_layer"], 1), weights, config, "more than 1 layers");
  CHECK_REFUSED(load_with(tiny.config["n_layer"], 3), weights, config, "no h.2.ln_1.weight");
  CHECK_REFUSED(load_with(tiny.config["n_embd"], 24), weights, config,
                "wte.weight has the shape [37, 12], not [37, 24]");
  CHECK_REFUSED(load_with(tiny.config["n_head"], 5), config, "n_head must divide n_embd");
  CHECK_REFUSED(load_with(tiny.config["n_head"], 0), config, "n_head must be a positive");
  CHECK_REFUSED(load_with(tiny.header["ln_f.bias"]["dtype"], "I32"), weights, "ln_f.bias is I32");
  CHECK_REFUSED(load_with(tiny.header["ln_f.bias"]["dtype"], "F16"), weights, "ln_f.bias has 48 bytes");
  CHECK_REFUSED(load_with(tiny.header["ln_f.bias"], 3), weights, "malformed header");
  CHECK_REFUSED(load_with(tiny.config["layer_norm_epsilon"], -1), config, "layer_norm_epsilon must not be negative");
  CHECK_REFUSED(load_with(tiny.header["ln_f.bias"], tiny.header["ln_f.weight"]), weights, "overlap or leave a gap");
  CHECK_REFUSED(load_with(tiny.config["activation_function"], "relu"), config, "activation_function is \"relu\"");
}

TEST_CASE("gpt2: damaged weights are named") {
  const TinyGpt2 tiny(1, 16);
  const std::string path = tiny.path("model.safetensors");
  std::ofstream(path, std::ios::app) << "more";
  CHECK_REFUSED(tiny.load(kSim), path, "overlap or leave a gap");
  tiny.save();
  std::fstream(path).seekp(-4, std::ios::end) << "\xff\xff\xff\x7f";
  CHECK_REFUSED(tiny.load(kSim), path, "wte.weight holds a NaN");
}

}  // namespace
}  // namespace onepass::testing
