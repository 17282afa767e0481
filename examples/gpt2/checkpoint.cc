#include "examples/gpt2/checkpoint.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

namespace gpt2 {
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

Config read_config(const fs::path& file) try {
  const json given = json::parse(read_bytes(file, 0, bytes_in(file)));
  // Any other value of these is another model, whose answers this one would get wrong.
  const json usual = {{"model_type", "gpt2"},
                      {"activation_function", "gelu_new"},
                      {"scale_attn_weights", true},
                      {"scale_attn_by_inverse_layer_idx", false},
                      {"tie_word_embeddings", true}};
  for (const auto& [key, value] : usual.items()) {
    if (given.value(key, value) != value)
      blame(file, key, " is ", given[key].dump(), "; only ", value.dump(), " is supported");
  }
  const auto has = [&](const char* key) { return given.contains(key) && !given[key].is_null(); };
  const auto size = [&](const char* key) {
    if (!has(key) || !given[key].is_number_integer() || given[key] < 1 || given[key] > INT32_MAX)
      blame(file, key, " must be a positive 32-bit integer");
    return given[key].get<int64_t>();
  };
  if (size("n_embd") % size("n_head") != 0) blame(file, "n_head must divide n_embd");
  const double epsilon = given.value("layer_norm_epsilon", 1e-5);
  if (epsilon < 0) blame(file, "layer_norm_epsilon must not be negative");
  return {.vocabulary = size("vocab_size"),
          .context = size("n_positions"),
          .layers = size("n_layer"),
          .heads = size("n_head"),
          .width = size("n_embd"),
          .hidden = has("n_inner") ? size("n_inner") : 4 * size("n_embd"),
          .epsilon = epsilon,
          .end_of_text = has("eos_token_id") ? std::optional(given["eos_token_id"].get<int64_t>()) : std::nullopt};
} catch (const json::exception& error) {
  blame(file, "is cut off or malformed: ", error.what());
}

}  // namespace

Checkpoint::Checkpoint(const fs::path& folder)
    : config_path_(folder / "config.json"),
      weights_path_(folder / "model.safetensors"),
      config_(read_config(config_path_)) {
  read_header();
  if (entries_.contains(absl::StrCat("h.", config_.layers, ".ln_1.weight")))
    mismatch(absl::StrCat("it has more than ", config_.layers, " layers"));
}

// The file is the length of a header, that header in JSON, and then the data, from whose start the offsets count.
void Checkpoint::read_header() try {
  const uint64_t size = bytes_in(weights_path_);
  uint64_t length = 0;
  if (size >= sizeof length) std::memcpy(&length, read_bytes(weights_path_, 0, sizeof length).data(), sizeof length);
  if (size < sizeof length || length > size - sizeof length)
    blame(weights_path_, "is cut off or not a safetensors file: its ", size, " bytes do not hold a header");
  const uint64_t data = sizeof length + length;

  const json header = json::parse(read_bytes(weights_path_, sizeof length, length));
  std::vector<std::pair<uint64_t, uint64_t>> spans = {{size - data, size - data}};
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto [start, end] = spans.emplace_back(entry.at("data_offsets").get<std::pair<uint64_t, uint64_t>>());
    if (std::max(start, end) > size - data)
      blame(weights_path_, "is cut off: ", name, " does not end within its ", size, " bytes");
    entries_.emplace(absl::StripPrefix(name, "transformer."),
                     Entry{entry.at("dtype"), entry.at("shape"), data + start, end - start});
  }
  std::ranges::sort(spans);
  for (uint64_t covered = 0; const auto& [start, end] : spans) {
    if (start != covered)
      blame(weights_path_, "is damaged: its tensors overlap or leave a gap at byte ", data + covered);
    covered = end;
  }
  // The two are one tensor, which safetensors' own save_model keeps only under this name.
  if (entries_.contains("lm_head.weight")) entries_.emplace("wte.weight", entries_.at("lm_head.weight"));
} catch (const json::exception& error) {
  blame(weights_path_, "has a malformed header: ", error.what());
}

Tensor Checkpoint::read(const std::string& name, const Shape& shape, Device device) const {
  static const std::map<std::string, DType> kFloats = {
      {"F16", DType::Float16}, {"BF16", DType::BFloat16}, {"F32", DType::Float32}, {"F64", DType::Float64}};
  if (!entries_.contains(name)) mismatch("it has no " + name);
  const Entry& entry = entries_.at(name);
  if (entry.shape != shape) {
    mismatch(absl::StrCat(name, " has the shape [", absl::StrJoin(entry.shape, ", "), "], not [",
                          absl::StrJoin(shape, ", "), "]"));
  }
  if (!kFloats.contains(entry.dtype)) blame(weights_path_, name, " is ", entry.dtype, ", which is not supported");
  const DType dtype = kFloats.at(entry.dtype);
  double bytes = size_of(dtype);
  for (const int64_t size : shape) bytes *= static_cast<double>(size);
  if (bytes != static_cast<double>(entry.bytes))
    blame(weights_path_, name, " has ", entry.bytes, " bytes, which does not fit its shape and dtype");
  const std::string data = read_bytes(weights_path_, entry.start, entry.bytes);
  Tensor weights = from_host(data.data(), shape, dtype, device).to(DType::Float32).realize();
  if (!all(isfinite(weights)).item<bool>()) blame(weights_path_, "is damaged: ", name, " holds a NaN or an infinity");
  return weights;
}

void Checkpoint::mismatch(const std::string& how) const {
  blame(weights_path_, "does not match ", config_path_.string(), ": ", how);
}

}  // namespace gpt2
