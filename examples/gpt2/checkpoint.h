#pragma once

#include <onepass/onepass.h>

#include <filesystem>
#include <map>

namespace gpt2 {

struct Config {
  int64_t vocabulary;
  int64_t context;  ///< The most tokens that the model can attend to.
  int64_t layers;
  int64_t heads;
  int64_t width;
  int64_t hidden;  ///< The width inside a feed-forward layer.
  double epsilon;
  std::optional<int64_t> end_of_text;
};

/// A folder of Hugging Face's, with config.json and model.safetensors. Its errors name the file at fault.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& folder);

  [[nodiscard]] const Config& config() const { return config_; }
  /// The weights called `name`, in float32. Some files put "transformer." before every name, and some do not.
  [[nodiscard]] onepass::Tensor read(const std::string& name, const onepass::Shape& shape,
                                     onepass::Device device) const;

 private:
  struct Entry {
    std::string dtype;
    onepass::Shape shape;
    uint64_t start;  ///< In the file.
    uint64_t bytes;
  };

  void read_header();
  [[noreturn]] void mismatch(const std::string& how) const;

  std::filesystem::path config_path_;
  std::filesystem::path weights_path_;
  Config config_;
  std::map<std::string, Entry> entries_;
};

}  // namespace gpt2
