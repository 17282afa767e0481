#include "uop/origin.h"

#include <absl/container/flat_hash_map.h>

#include <limits>
#include <mutex>
#include <vector>

namespace onepass {
namespace {

struct ScopePaths {
  std::mutex mutex;
  std::vector<std::string> by_id = {""};
  absl::flat_hash_map<std::string, ScopeId> ids;
};

ScopePaths& scope_paths() {
  static auto* const paths = new ScopePaths;
  return *paths;
}

}  // namespace

ScopeId scope_within(ScopeId outer, const std::string& name) {
  ScopePaths& paths = scope_paths();
  const std::lock_guard lock(paths.mutex);
  const std::string path = outer == 0 ? name : paths.by_id[outer] + "/" + name;
  if (const auto found = paths.ids.find(path); found != paths.ids.end()) return found->second;
  if (paths.by_id.size() > std::numeric_limits<ScopeId>::max()) return outer;
  paths.by_id.push_back(path);
  return paths.ids[path] = static_cast<ScopeId>(paths.by_id.size() - 1);
}

std::string path_of(ScopeId scope) {
  if (scope == 0) return "";
  const std::lock_guard lock(scope_paths().mutex);
  return scope_paths().by_id[scope];
}

}  // namespace onepass
