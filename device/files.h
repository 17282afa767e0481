#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace onepass {

/// Empty if the file cannot be read.
inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

/// Whether all of `bytes` were written.
[[nodiscard]] inline bool write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  return file.good();
}

}  // namespace onepass
