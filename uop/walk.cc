#include "uop/walk.h"

#include <absl/container/flat_hash_set.h>

namespace onepass {

std::vector<UOp> toposort(std::span<const UOp> roots) {
  return toposort(roots, [](const UOp&) { return false; });
}

std::vector<UOp> toposort(std::span<const UOp> roots, absl::FunctionRef<bool(const UOp&)> is_leaf) {
  struct Visit {
    const UOp* node;
    size_t next_source;
  };
  std::vector<UOp> order;
  std::vector<Visit> path;
  absl::flat_hash_set<const void*> seen;
  const auto enter = [&](const UOp& u) {
    if (seen.insert(u.identity()).second) path.push_back({&u, is_leaf(u) ? u.src().size() : 0});
  };
  for (const UOp& root : roots) {
    enter(root);
    while (!path.empty()) {
      Visit& top = path.back();
      if (top.next_source < top.node->src().size()) {
        enter(top.node->src(top.next_source++));
      } else {
        order.push_back(*top.node);
        path.pop_back();
      }
    }
  }
  return order;
}

UOps filter(std::span<const UOp> nodes, absl::FunctionRef<bool(const UOp&)> keep) {
  UOps kept;
  for (const UOp& u : nodes) {
    if (keep(u)) kept.push_back(u);
  }
  return kept;
}

UOps transform(std::span<const UOp> roots, absl::FunctionRef<UOp(const UOp&, UOps)> rebuild) {
  UOpMap<UOp> rebuilt;
  const auto lookup = [&](std::span<const UOp> nodes) {
    UOps found;
    for (const UOp& u : nodes) found.push_back(rebuilt.at(u));
    return found;
  };
  for (const UOp& u : toposort(roots)) {
    UOp replacement = rebuild(u, lookup(u.src()));
    rebuilt.emplace(u, std::move(replacement));
  }
  return lookup(roots);
}

}  // namespace onepass
