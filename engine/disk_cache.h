#pragma once

#include <filesystem>
#include <optional>
#include <string>

/// What one process leaves for the next: compiled kernels, and the winners of tuning.
///
/// It lives in ONEPASS_CACHE_DIR, or else in `onepass` under the user's XDG cache folder. Nothing here throws: a disk
/// that is full, read-only or damaged only makes entries go missing.
namespace onepass::engine {

/// Past this, the entries that were used longest ago are deleted.
constexpr size_t kMostBytesOnDisk = size_t{512} << 20;

/// Empty if the user has none.
std::filesystem::path cache_folder();

/// Exactly what this user or root last stored under `key`, or nothing.
std::optional<std::string> load_entry(const std::string& key);
/// `key` is any text that names all that `bytes` depend on.
void store_entry(const std::string& key, const std::string& bytes);

}  // namespace onepass::engine
