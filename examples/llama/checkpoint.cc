#include "examples/llama/checkpoint.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numbers>
#include <set>

namespace llama {
namespace {

namespace fs = std::filesystem;
using namespace onepass;
using nlohmann::json;

template <class... Parts>
[[noreturn]] void blame(const fs::path& file, const Parts&... parts) {
  throw Error(absl::StrCat(file.string(), ": ", parts...));
}

uint64_t bytes_in(const fs::path& file) {
  std::error_code error;
  const uint64_t bytes = fs::file_size(file, error);
  if (error) blame(file, error.message());
  return bytes;
}

std::string read_bytes(const fs::path& file, uint64_t start, uint64_t count) {
  std::string bytes(count, '\0');
  std::ifstream stream(file, std::ios::binary);
  if (!stream.seekg(static_cast<std::streamoff>(start)).read(bytes.data(), std::ssize(bytes)))
    blame(file, "cannot be read");
  return bytes;
}

/// What `interpret` makes of a JSON file.
auto from_json(const fs::path& file, const auto& interpret) try {
  return interpret(json::parse(read_bytes(file, 0, bytes_in(file))));
} catch (const json::exception& error) {
  blame(file, "is cut off or malformed: ", error.what());
}

bool is_set(const json& given, const char* key) { return given.contains(key) && !given[key].is_null(); }

std::vector<int64_t> end_tokens_in(const json& given) {
  if (!is_set(given, "eos_token_id")) return {};
  const json& tokens = given["eos_token_id"];
  return tokens.is_array() ? tokens.get<std::vector<int64_t>>() : std::vector{tokens.get<int64_t>()};
}

/// In float32, like those that the model was trained with.
std::vector<float> frequencies_in(const fs::path& file, const json& given, int64_t head_width) {
  json rope = is_set(given, "rope_scaling") ? given["rope_scaling"] : json::object();
  if (is_set(given, "rope_parameters")) rope.update(given["rope_parameters"]);
  const auto positive = [&](const char* key, std::optional<float> usual = {}) {
    const float value = is_set(rope, key) ? rope[key].get<float>() : given.value(key, usual.value_or(0));
    if (!(value > 0)) blame(file, key, " must be a positive number");
    return value;
  };
  const std::string type = rope.value("rope_type", rope.value("type", "default"));
  if (type != "default" && type != "linear" && type != "llama3")
    blame(file, "rope_type is \"", type, "\"; only default, linear and llama3 are supported");
  if (positive("partial_rotary_factor", 1) != 1) blame(file, "a partial_rotary_factor is not supported");

  std::vector<float> frequencies;
  for (int64_t pair = 0; pair < head_width; pair += 2) {
    const float plain =
        1 / std::pow(positive("rope_theta", 1e4F), static_cast<float>(pair) / static_cast<float>(head_width));
    // Llama 3 slows down only the long waves, and blends those of middle length.
    float kept = type == "default" ? 1 : 0;
    if (type == "llama3") {
      const float turns = positive("original_max_position_embeddings") * plain / (2 * std::numbers::pi_v<float>);
      const float low = positive("low_freq_factor");
      kept = std::clamp((turns - low) / (positive("high_freq_factor") - low), 0.0F, 1.0F);
    }
    frequencies.push_back(kept == 1 ? plain : (1 - kept) * plain / positive("factor") + kept * plain);
  }
  return frequencies;
}

Config config_in(const fs::path& file, const json& given) {
  const std::string type = given.value("model_type", "");
  if (type != "llama" && type != "mistral" && type != "qwen2")
    blame(file, "model_type is \"", type, "\"; only llama, mistral and qwen2 are supported");
  // Any other value of these is another model, whose answers this one would get wrong.
  const json usual = {{"hidden_act", "silu"}, {"use_sliding_window", false}, {"quantization_config", nullptr}};
  for (const auto& [key, value] : usual.items()) {
    if (given.value(key, value) != value)
      blame(file, key, " is ", given[key].dump(), "; only ", value.dump(), " is supported");
  }
  const auto size = [&](const char* key, std::optional<int64_t> otherwise = {}) {
    if (!is_set(given, key) && otherwise) return *otherwise;
    if (!is_set(given, key) || !given[key].is_number_integer() || given[key] < 1 || given[key] > INT32_MAX)
      blame(file, key, " must be a positive 32-bit integer");
    return given[key].get<int64_t>();
  };
  const int64_t heads = size("num_attention_heads");
  Config config = {.vocabulary = size("vocab_size"),
                   .context = size("max_position_embeddings"),
                   .layers = size("num_hidden_layers"),
                   .width = size("hidden_size"),
                   .hidden = size("intermediate_size"),
                   .heads = heads,
                   .key_value_heads = size("num_key_value_heads", heads),
                   .head_width = size("head_dim", size("hidden_size") / heads),
                   .epsilon = given.value("rms_norm_eps", 1e-6),
                   .ties_embeddings = given.value("tie_word_embeddings", false),
                   .end_tokens = end_tokens_in(given)};
  if (heads % config.key_value_heads != 0) blame(file, "num_key_value_heads must divide num_attention_heads");
  if (config.head_width == 0 || config.head_width % 2 != 0) blame(file, "the width of a head must be even, and not 0");
  if (config.epsilon < 0) blame(file, "rms_norm_eps must not be negative");
  if (type == "mistral" && is_set(given, "sliding_window")) config.window = size("sliding_window");
  config.frequencies = frequencies_in(file, given, config.head_width);
  return config;
}

}  // namespace

Checkpoint::Checkpoint(const fs::path& folder)
    : config_path_(folder / "config.json"),
      weights_path_(folder / "model.safetensors"),
      config_(from_json(config_path_, [&](const json& given) { return config_in(config_path_, given); })) {
  if (const fs::path file = folder / "generation_config.json"; fs::exists(file)) {
    if (std::vector<int64_t> tokens = from_json(file, end_tokens_in); !tokens.empty()) config_.end_tokens = tokens;
  }
  if (const fs::path index = folder / "model.safetensors.index.json"; !fs::exists(weights_path_) && fs::exists(index)) {
    weights_path_ = index;
    read_index();
  } else {
    read_header(weights_path_);
  }
  if (has(absl::StrCat("model.layers.", config_.layers, ".input_layernorm.weight")))
    mismatch(weights_path_, absl::StrCat("it has more than ", config_.layers, " layers"));
}

void Checkpoint::read_index() {
  using Shards = std::map<std::string, std::string>;
  const auto shards = from_json(weights_path_, [](const json& index) { return index.at("weight_map").get<Shards>(); });
  std::set<std::string> seen;
  for (const auto& [name, shard] : shards) {
    if (fs::path(shard).has_parent_path()) blame(weights_path_, "the shard ", shard, " is not in its folder");
    const fs::path file = weights_path_.parent_path() / shard;
    if (seen.insert(shard).second) read_header(file);
    if (!has(name)) blame(file, "has no ", name, ", though ", weights_path_.string(), " says so");
  }
}

// The file is the length of a header, that header in JSON, and then the data, from whose start the offsets count.
void Checkpoint::read_header(const fs::path& file) try {
  const uint64_t size = bytes_in(file);
  uint64_t length = 0;
  if (size >= sizeof length) std::memcpy(&length, read_bytes(file, 0, sizeof length).data(), sizeof length);
  if (size < sizeof length || length > size - sizeof length)
    blame(file, "is cut off or not a safetensors file: its ", size, " bytes do not hold a header");
  const uint64_t data = sizeof length + length;

  const json header = json::parse(read_bytes(file, sizeof length, length));
  std::vector<std::pair<uint64_t, uint64_t>> spans = {{size - data, size - data}};
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto [start, end] = spans.emplace_back(entry.at("data_offsets").get<std::pair<uint64_t, uint64_t>>());
    if (std::max(start, end) > size - data)
      blame(file, "is cut off: ", name, " does not end within its ", size, " bytes");
    entries_.emplace(name, Entry{file, entry.at("dtype"), entry.at("shape"), data + start, end - start});
  }
  std::ranges::sort(spans);
  for (uint64_t covered = 0; const auto& [start, end] : spans) {
    if (start != covered) blame(file, "is damaged: its tensors overlap or leave a gap at byte ", data + covered);
    covered = end;
  }
} catch (const json::exception& error) {
  blame(file, "has a malformed header: ", error.what());
}

Tensor Checkpoint::read(const std::string& name, const Shape& shape, DType dtype, Device device) const {
  static const std::map<std::string, DType> kFloats = {
      {"F16", DType::Float16}, {"BF16", DType::BFloat16}, {"F32", DType::Float32}, {"F64", DType::Float64}};
  if (!has(name)) mismatch(weights_path_, "it has no " + name);
  const Entry& entry = entries_.at(name);
  if (!kFloats.contains(entry.dtype)) blame(entry.file, name, " is ", entry.dtype, ", which is not supported");
  if (entry.shape != shape) {
    mismatch(entry.file, absl::StrCat(name, " has the shape [", absl::StrJoin(entry.shape, ", "), "], not [",
                                      absl::StrJoin(shape, ", "), "]"));
  }
  const DType stored = kFloats.at(entry.dtype);
  double bytes = size_of(stored);
  for (const int64_t size : shape) bytes *= static_cast<double>(size);
  if (bytes != static_cast<double>(entry.bytes))
    blame(entry.file, name, " has ", entry.bytes, " bytes, which does not fit its shape and dtype");
  const std::string data = read_bytes(entry.file, entry.start, entry.bytes);
  Tensor weights = from_host(data.data(), shape, stored, device).to(dtype).realize();
  if (!all(isfinite(weights)).item<bool>()) blame(entry.file, "is damaged: ", name, " holds a NaN or an infinity");
  return weights;
}

void Checkpoint::mismatch(const fs::path& file, const std::string& how) const {
  blame(file, "does not match ", config_path_.string(), ": ", how);
}

}  // namespace llama
