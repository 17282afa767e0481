#pragma once

#include <onepass/onepass.h>

#include <filesystem>
#include <map>

namespace llama {

struct Config {
  int64_t vocabulary;
  int64_t context;  ///< The most tokens in a sequence.
  int64_t layers;
  int64_t width;
  int64_t hidden;  ///< The width inside a feed-forward layer.
  int64_t heads;
  int64_t key_value_heads;
  int64_t head_width;
  double epsilon;
  bool ties_embeddings;
  std::optional<int64_t> window;   ///< How many of the latest tokens attention sees, if not all.
  std::vector<float> frequencies;  ///< Of the rotary embedding, for each pair of a head's elements.
  std::vector<int64_t> end_tokens;
};

/// A folder as Hugging Face saves it: config.json, perhaps generation_config.json, and model.safetensors or the shards
/// that model.safetensors.index.json lists. Its errors name the file at fault.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& folder);

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] bool has(const std::string& name) const { return entries_.contains(name); }
  [[nodiscard]] onepass::Tensor read(const std::string& name, const onepass::Shape& shape, onepass::DType dtype,
                                     onepass::Device device) const;

 private:
  struct Entry {
    std::filesystem::path file;
    std::string dtype;
    onepass::Shape shape;
    uint64_t start;  ///< In the file.
    uint64_t bytes;
  };

  void read_index();
  void read_header(const std::filesystem::path& file);
  [[noreturn]] void mismatch(const std::filesystem::path& file, const std::string& how) const;

  std::filesystem::path config_path_;
  std::filesystem::path weights_path_;  ///< The one file of weights, or the index of several.
  Config config_;
  std::map<std::string, Entry> entries_;
};

}  // namespace llama
