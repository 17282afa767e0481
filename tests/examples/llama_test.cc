#include <complex>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "examples/llama/generate.h"
#include "tests/support/plans.h"
#include "tests/support/process.h"

namespace onepass::testing {
namespace {

using llama::Tokens;

/// A small Llama with seeded weights, as a folder and as a float64 reference that uses nothing of onepass.
class TinyLlama {
 public:
  static constexpr int64_t kVocabulary = 37;
  static constexpr int64_t kWidth = 12;
  static constexpr int64_t kHeads = 4;
  static constexpr int64_t kGroups = 2;
  static constexpr int64_t kDepth = 4;
  static constexpr int64_t kHidden = 20;
  static constexpr double kEpsilon = 1e-3;
  static constexpr double kTheta = 50;

  explicit TinyLlama(int64_t layers, bool is_tied = true, int shards = 1)
      : config({{"model_type", "llama"},
                {"vocab_size", kVocabulary},
                {"max_position_embeddings", 300},
                {"num_hidden_layers", layers},
                {"num_attention_heads", kHeads},
                {"num_key_value_heads", kGroups},
                {"head_dim", kDepth},
                {"hidden_size", kWidth},
                {"intermediate_size", kHidden},
                {"rms_norm_eps", kEpsilon},
                {"rope_theta", kTheta},
                {"tie_word_embeddings", is_tied}}),
        headers(shards, {{"__metadata__", {{"format", "pt"}}}}),
        layers_(layers),
        data_(shards) {
    add("model.embed_tokens", {kVocabulary, kWidth});
    add("model.norm", {kWidth});
    if (!is_tied) add("lm_head", {kVocabulary, kWidth});
    for (int64_t layer = 0; layer < layers; ++layer) {
      const std::string name = "model.layers." + std::to_string(layer);
      add(name + ".input_layernorm", {kWidth});
      add(name + ".self_attn.q_proj", {kHeads * kDepth, kWidth});
      add(name + ".self_attn.k_proj", {kGroups * kDepth, kWidth});
      add(name + ".self_attn.v_proj", {kGroups * kDepth, kWidth});
      add(name + ".self_attn.o_proj", {kWidth, kHeads * kDepth});
      add(name + ".post_attention_layernorm", {kWidth});
      add(name + ".mlp.gate_proj", {kHidden, kWidth});
      add(name + ".mlp.up_proj", {kHidden, kWidth});
      add(name + ".mlp.down_proj", {kWidth, kHidden});
    }
    save();
  }

  void save() const {
    std::ofstream(path("config.json")) << config;
    if (headers.size() > 1) std::ofstream(path("model.safetensors.index.json")) << index_;
    for (size_t shard = 0; shard < headers.size(); ++shard) {
      const std::string text = headers[shard].dump();
      const uint64_t length = text.size();
      std::ofstream file(path(name_of_shard(shard)), std::ios::binary);
      file.write(reinterpret_cast<const char*>(&length), sizeof length) << text;
      file.write(reinterpret_cast<const char*>(data_[shard].data()), std::ssize(data_[shard]) * sizeof(float));
    }
  }
  [[nodiscard]] std::string path(const std::string& file) const { return folder_.path() / file; }
  [[nodiscard]] llama::Model load(Device device) const {
    return {llama::Checkpoint(folder_.path()), DType::Float32, device};
  }

  /// The logits after each token.
  [[nodiscard]] std::vector<Values> logits(const Tokens& tokens) const {
    std::vector<std::vector<Values>> keys(layers_);
    std::vector<std::vector<Values>> values(layers_);
    std::vector<Values> all;
    for (const int64_t token : tokens) {
      const auto first = weights_.at("model.embed_tokens").values.begin() + token * kWidth;
      Values x(first, first + kWidth);
      for (int64_t layer = 0; layer < layers_; ++layer) {
        const std::string name = "model.layers." + std::to_string(layer);
        Values h = norm(name + ".input_layernorm", x);
        keys[layer].push_back(rotated(linear(name + ".self_attn.k_proj", h), all.size()));
        values[layer].push_back(linear(name + ".self_attn.v_proj", h));
        const Values query = rotated(linear(name + ".self_attn.q_proj", h), all.size());
        x = plus(x, linear(name + ".self_attn.o_proj", attend(query, keys[layer], values[layer])));
        h = norm(name + ".post_attention_layernorm", x);
        Values up = linear(name + ".mlp.up_proj", h);
        for (size_t i = 0; const double gate : linear(name + ".mlp.gate_proj", h))
          up[i++] *= gate / (1 + std::exp(-gate));
        x = plus(x, linear(name + ".mlp.down_proj", up));
      }
      all.push_back(linear(weights_.contains("lm_head") ? "lm_head" : "model.embed_tokens", norm("model.norm", x)));
    }
    return all;
  }

  nlohmann::json config;
  std::vector<nlohmann::json> headers;

 private:
  [[nodiscard]] std::string name_of_shard(size_t shard) const {
    return headers.size() == 1 ? "model.safetensors" : "part" + std::to_string(shard) + ".safetensors";
  }

  void add(const std::string& name, const Shape& shape) {
    const size_t shard = weights_.size() % headers.size();
    Array array = random_array(shape, weights_.size(), shape.size() == 1 ? 1 : 0, 0.4);
    for (double& value : array.values) value = static_cast<float>(value);
    weights_[name] = array;
    const size_t start = data_[shard].size() * sizeof(float);
    data_[shard].insert(data_[shard].end(), array.values.begin(), array.values.end());
    headers[shard][name + ".weight"] = {
        {"dtype", "F32"}, {"shape", shape}, {"data_offsets", {start, data_[shard].size() * sizeof(float)}}};
    index_["weight_map"][name + ".weight"] = name_of_shard(shard);
  }

  static Values plus(Values a, const Values& b) {
    std::ranges::transform(a, b, a.begin(), std::plus());
    return a;
  }
  [[nodiscard]] Values linear(const std::string& name, const Values& x) const {
    const auto& [shape, weights] = weights_.at(name);
    Values y;
    for (int64_t i = 0; i < shape[0]; ++i)
      y.push_back(std::inner_product(x.begin(), x.end(), &weights[i * shape[1]], 0.0));
    return y;
  }
  [[nodiscard]] Values norm(const std::string& name, Values x) const {
    const double size = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / kWidth + kEpsilon);
    for (int64_t i = 0; i < kWidth; ++i) x[i] *= weights_.at(name).values[i] / size;
    return x;
  }
  static Values rotated(Values x, size_t position) {
    for (size_t head = 0; head < x.size(); head += kDepth) {
      for (int64_t i = 0; i < kDepth / 2; ++i) {
        const double angle = static_cast<double>(position) / std::pow(kTheta, 2.0 * static_cast<double>(i) / kDepth);
        const auto z = std::complex(x[head + i], x[head + i + kDepth / 2]) * std::polar(1.0, angle);
        std::tie(x[head + i], x[head + i + kDepth / 2]) = std::pair(z.real(), z.imag());
      }
    }
    return x;
  }
  static Values attend(const Values& query, const std::vector<Values>& keys, const std::vector<Values>& values) {
    Values result(query.size());
    for (int64_t head = 0; head < kHeads; ++head) {
      const int64_t own = head * kDepth;
      const int64_t shared = head / (kHeads / kGroups) * kDepth;
      double total = 0;
      for (size_t token = 0; token < keys.size(); ++token) {
        const double score = std::inner_product(&query[own], &query[own] + kDepth, &keys[token][shared], 0.0);
        const double weight = std::exp(score / std::sqrt(kDepth));
        total += weight;
        for (int64_t i = 0; i < kDepth; ++i) result[own + i] += weight * values[token][shared + i];
      }
      for (int64_t i = 0; i < kDepth; ++i) result[own + i] /= total;
    }
    return result;
  }

  int64_t layers_;
  std::map<std::string, Array> weights_;
  std::vector<std::vector<float>> data_;
  nlohmann::json index_;
  TemporaryFolder folder_;
};

std::vector<Tokens> continuations(const llama::Model& model, const std::vector<Tokens>& prompts,
                                  const llama::Options& options) {
  std::vector<Tokens> all(prompts.size());
  llama::Generator(model, prompts, options).run([&](const auto& tokens) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (tokens[i]) all[i].push_back(*tokens[i]);
    }
  });
  return all;
}

/// Generates 6 tokens, whose logits must be the reference's. No step after the first may plan or compile.
void check_generated(const TinyLlama& tiny, Device device, std::vector<Tokens> texts) {
  llama::Generator generator(tiny.load(device), texts, {.tokens = 6, .keeps_logits = true});
  std::vector<Values> logits;
  Stats first;
  generator.run([&](const auto& tokens) {
    for (size_t i = 0; i < texts.size(); ++i) texts[i].push_back(tokens[i].value());
    logits.push_back(generator.logits().to_vector<double>());
    if (logits.size() == 1) first = stats();
  });
  CHECK(stats().plans == first.plans);
  CHECK(stats().compiles == first.compiles);
  REQUIRE(logits.size() == 6);
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::vector<Values> expected = tiny.logits(texts[i]);
    for (size_t step = 0, place = texts[i].size() - 6; step < 6; ++step, ++place) {
      const Values& scores = expected[place - 1];
      const auto own = logits[step].begin() + std::ssize(scores) * static_cast<int64_t>(i);
      CHECK(close(Values(own, own + std::ssize(scores)), scores, {0, 1e-4}));
      CHECK(texts[i][place] == std::ranges::max_element(scores) - scores.begin());
    }
  }
}

DEVICE_TEST("llama: a batch from shards matches float64") {
  check_generated(TinyLlama(2, /*is_tied=*/false, /*shards=*/3), device, {{5, 1, 30, 2, 2}, {7}, {36, 0, 4}});
}

DEVICE_TEST("llama: one sequence matches float64 as its cache grows") {
  Tokens prompt;
  for (int64_t i = 0; i < (device == kSim ? 1 : 253); ++i) prompt.push_back(i * i % TinyLlama::kVocabulary);
  check_generated(TinyLlama(2), device, {prompt});
}

DEVICE_TEST("llama: with batch invariance, a prompt's logits have the same bits at any place in any batch") {
  const llama::Model model = TinyLlama(1).load(device);
  const BatchInvariant guard;
  const auto logits_at = [&](int64_t place, int64_t batch, size_t length_of_others) {
    std::vector<Tokens> prompts(batch, Tokens(length_of_others, 9));
    prompts[place] = {5, 1, 30};
    llama::Generator generator(model, prompts, {.tokens = 3, .keeps_logits = true});
    std::vector<Values> logits;
    generator.run(
        [&](const auto& /*tokens*/) { logits.push_back(generator.logits().select(0, place).to_vector<double>()); });
    return logits;
  };
  const std::vector<Values> alone = logits_at(0, 1, 0);
  CHECK(logits_at(1, 2, device == kSim ? 4 : 270) == alone);
  if (device != kSim) CHECK(logits_at(37, 64, 2) == alone);
}

TEST_CASE("llama: any of the end tokens ends its sequence") {
  const TinyLlama tiny(1, /*is_tied=*/false);
  std::vector<Tokens> texts = continuations(tiny.load(kSim), {{1}, {2}}, {.tokens = 5});
  const Tokens ends = {99, texts[0][2]};
  std::ofstream(tiny.path("generation_config.json")) << nlohmann::json{{"eos_token_id", ends}};
  for (Tokens& text : texts) text.erase(std::ranges::find(text, ends[1]), text.end());
  CHECK(continuations(tiny.load(kSim), {{1}, {2}}, {.tokens = 5}) == texts);
}

HARDWARE_TEST("llama: a seed repeats its text, and filters narrow the choice") {
  const llama::Model model = TinyLlama(1).load(device);
  const auto drawn = [&](llama::Options options) { return continuations(model, {{1}, {1}}, options); };
  const std::vector<Tokens> texts = drawn({.tokens = 8, .temperature = 5, .top_k = 30, .seed = 1});
  CHECK(texts[0] != texts[1]);
  CHECK(drawn({.tokens = 8, .temperature = 5, .top_k = 30, .seed = 1}) == texts);
  CHECK(drawn({.tokens = 8, .temperature = 5, .top_k = 30, .seed = 2}) != texts);
  CHECK(drawn({.tokens = 8, .temperature = 5, .top_p = 0.001}) == drawn({.tokens = 8}));
}

TEST_CASE("llama: tied embeddings may have either name") {
  TinyLlama tiny(1);
  const auto text = continuations(tiny.load(kSim), {{1}}, {.tokens = 1});
  tiny.headers[0]["lm_head.weight"] = tiny.headers[0]["model.embed_tokens.weight"];
  tiny.headers[0].erase("model.embed_tokens.weight");
  tiny.save();
  CHECK(continuations(tiny.load(kSim), {{1}}, {.tokens = 1}) == text);
}

TEST_CASE("llama: a request that cannot be met is refused") {
  const llama::Model model = TinyLlama(1).load(kSim);
  CHECK_REFUSED(continuations(model, {Tokens(301)}, {.tokens = 1}), "has 301 tokens, but the context holds 300");
  CHECK_REFUSED(continuations(model, {Tokens(294)}, {.tokens = 8}), "cannot generate 8 tokens", "room for 1 to 7");
  CHECK_REFUSED(continuations(model, {{1}, {}}, {.tokens = 1}), "a prompt is empty");
  CHECK_REFUSED(continuations(model, {{37}}, {.tokens = 1}), "there is no token 37");
  CHECK_REFUSED(continuations(model, {{1}}, {.tokens = 1, .temperature = -1}), "the temperature is -1");
}

TEST_CASE("llama: a missing or cut-off file is named") {
  const TinyLlama tiny(1, /*is_tied=*/true, /*shards=*/2);
  for (const std::string file : {"config.json", "part1.safetensors", "model.safetensors.index.json"}) {
    const std::string path = tiny.path(file);
    const uintmax_t whole = std::filesystem::file_size(path);
    for (const uintmax_t size : {whole - 1, uintmax_t{40}, uintmax_t{5}, uintmax_t{0}}) {
      std::filesystem::resize_file(path, size);
      CHECK_REFUSED(tiny.load(kSim), path + ": is cut off");
    }
    std::filesystem::remove(path);
    CHECK_REFUSED(tiny.load(kSim),
                  (file.starts_with("model") ? tiny.path("model.safetensors") : path) + ": No such file");
    tiny.save();
  }
}

TEST_CASE("llama: a file that does not fit or is not supported is named") {
  TinyLlama tiny(2);
  const std::string config = tiny.path("config.json");
  const std::string weights = tiny.path("model.safetensors");
  const auto load_with = [&](nlohmann::json& place, nlohmann::json value) {
    std::swap(place, value);
    tiny.save();
    place = value;
    return tiny.load(kSim);
  };
  nlohmann::json& norm = tiny.headers[0]["model.norm.weight"];
  CHECK_REFUSED(load_with(tiny.config["num_hidden_layers"], 1), weights, config, "more than 1 layers");
  CHECK_REFUSED(load_with(tiny.config["num_hidden_layers"], 3), weights, config, "no model.layers.2.");
  CHECK_REFUSED(load_with(tiny.config["tie_word_embeddings"], false), weights, config, "no lm_head.weight");
  CHECK_REFUSED(load_with(tiny.config["hidden_size"], 24), weights, config, "has the shape [37, 12], not [37, 24]");
  CHECK_REFUSED(load_with(tiny.config["num_key_value_heads"], 3), config, "must divide num_attention_heads");
  CHECK_REFUSED(load_with(tiny.config["num_attention_heads"], 0), config, "num_attention_heads must be a positive");
  CHECK_REFUSED(load_with(tiny.config["model_type"], "gemma"), config, "model_type is \"gemma\"");
  CHECK_REFUSED(load_with(tiny.config["rope_scaling"], {{"rope_type", "yarn"}}), config, "rope_type is \"yarn\"");
  CHECK_REFUSED(load_with(norm["dtype"], "I32"), weights, "model.norm.weight is I32");
  CHECK_REFUSED(load_with(norm["dtype"], "F16"), weights, "model.norm.weight has 48 bytes");
  CHECK_REFUSED(load_with(norm, 3), weights, "malformed header");
  CHECK_REFUSED(load_with(norm["data_offsets"], {0, 48}), weights, "overlap or leave a gap");
  CHECK_REFUSED(load_with(tiny.config["hidden_act"], "relu"), config, "hidden_act is \"relu\"");
}

TEST_CASE("llama: damaged weights are named") {
  const TinyLlama tiny(1);
  const std::string path = tiny.path("model.safetensors");
  std::fstream(path).seekp(-4, std::ios::end) << "\xff\xff\xff\x7f";
  CHECK_REFUSED(tiny.load(kSim), path, "down_proj.weight holds a NaN");
}

}  // namespace
}  // namespace onepass::testing
