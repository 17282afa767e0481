#include "engine/disk_cache.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "uop/digest.h"

namespace onepass::engine {
namespace {

namespace fs = std::filesystem;

/// An entry goes in the subfolder named by the first digit of its key's hash. Each has an equal part of the budget, so
/// that a store has only a few files to look over.
constexpr size_t kShards = 16;
constexpr size_t kHashDigits = 32;
constexpr size_t kDiskBlock = 4096;

fs::path entry_path(const std::string& key) {
  const fs::path folder = cache_folder();
  const std::string name = Digest::of(key).hex();
  return folder.empty() ? folder : folder / name.substr(0, 1) / name;
}

/// A file is this and then the bytes. It covers the name too, so that a file in another's place does not pass.
std::string checksum(const fs::path& path, const std::string& bytes) {
  return Digest::of(path.filename().string() + bytes).hex();
}

/// Entries are run as code, so one that somebody other than this user or root could have written does not count.
bool is_private(const struct stat& status) {
  return S_ISREG(status.st_mode) && (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void make_private_folders(const fs::path& folder) {
  fs::path prefix;
  for (const fs::path& part : folder) mkdir((prefix /= part).c_str(), S_IRWXU);
}

/// Whether `name` is an entry's, or that of one still being written. The folder may hold a user's files as well.
bool is_ours(const std::string& name) {
  return name.size() >= kHashDigits && std::all_of(name.begin(), name.begin() + kHashDigits, absl::ascii_isxdigit) &&
         (name.size() == kHashDigits || name.compare(kHashDigits, 6, ".part-") == 0);
}

void trim(const fs::path& shard) {
  struct File {
    std::pair<time_t, long> used;
    size_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator it(shard, error), end; !error && it != end; it.increment(error)) {
    struct stat status = {};
    if (!is_ours(it->path().filename()) || lstat(it->path().c_str(), &status) != 0) continue;
    files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size + kDiskBlock, it->path()});
  }
  std::sort(files.begin(), files.end(), [](const File& a, const File& b) { return a.used > b.used; });
  size_t total = 0;
  for (const File& file : files) {
    total += file.bytes;
    if (total > kMostBytesOnDisk / kShards) unlink(file.path.c_str());
  }
}

}  // namespace

fs::path cache_folder() {
  const auto variable = [](const char* name) { return fs::path(getenv(name) != nullptr ? getenv(name) : ""); };
  if (fs::path folder = variable("ONEPASS_CACHE_DIR"); !folder.empty()) return folder;
  if (const fs::path xdg = variable("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "onepass";
  if (const fs::path home = variable("HOME"); home.is_absolute()) return home / ".cache" / "onepass";
  return {};
}

std::optional<std::string> load_entry(const std::string& key) {
  const fs::path path = entry_path(key);
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  const absl::Cleanup close_file = [&] { close(file); };
  struct stat status = {};
  if (fstat(file, &status) != 0 || !is_private(status)) return std::nullopt;
  const auto size = static_cast<size_t>(status.st_size);
  if (size < kHashDigits || size > kMostBytesOnDisk / kShards) return std::nullopt;

  std::string contents(size, '\0');
  if (read(file, contents.data(), size) != status.st_size) return std::nullopt;
  std::string bytes = contents.substr(kHashDigits);
  if (!contents.starts_with(checksum(path, bytes))) return std::nullopt;
  futimens(file, nullptr);  // For `trim`.
  return bytes;
}

void store_entry(const std::string& key, const std::string& bytes) {
  const fs::path path = entry_path(key);
  if (path.empty()) return;
  make_private_folders(path.parent_path());
  // Readers see the old file or the new one. There is no need to sync: the checksum catches what a crash leaves.
  std::string draft = path.string() + ".part-XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return;
  const std::string contents = checksum(path, bytes) + bytes;
  const bool written = write(file, contents.data(), contents.size()) == std::ssize(contents);
  if (close(file) != 0 || !written || rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
  trim(path.parent_path());
}

}  // namespace onepass::engine
