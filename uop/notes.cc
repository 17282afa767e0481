#include "uop/notes.h"

#include <absl/container/flat_hash_set.h>

namespace onepass {

std::vector<UOp> toposort_along(const UOps& roots, absl::FunctionRef<UOps(const UOp&)> beneath) {
  struct Visit {
    UOp node;
    UOps waiting;
  };
  std::vector<UOp> order;
  std::vector<Visit> path = {{{}, {roots.rbegin(), roots.rend()}}};
  absl::flat_hash_set<const void*> seen;
  while (path.size() > 1 || !path[0].waiting.empty()) {
    Visit& top = path.back();
    if (top.waiting.empty()) {
      order.push_back(std::move(top.node));
      path.pop_back();
      continue;
    }
    const UOp next = std::move(top.waiting.back());
    top.waiting.pop_back();
    if (!seen.insert(next.identity()).second) continue;
    const UOps sources = beneath(next);
    path.push_back({next, {sources.rbegin(), sources.rend()}});
  }
  return order;
}

}  // namespace onepass
