#include "ops/internal/tape.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "engine/shared.h"

namespace onepass::api {
namespace {

UOps reached_from(const TapeEntry& entry) {
  UOps sources;
  for (size_t i = 0; i < entry.definition.src().size(); ++i) {
    if (entry.flows_to(i)) sources.push_back(entry.definition.src(i));
  }
  return sources;
}

/// It needs the graph's lock.
std::vector<TapeEntry> read_tape(const UOps& roots) {
  std::vector<TapeEntry> tape;
  for (const UOp& u : toposort_along(roots, [](const UOp& v) { return reached_from({v, v.definition()}); })) {
    tape.push_back({u, u.definition()});
  }
  return tape;
}

}  // namespace

std::vector<TapeEntry> tape_of(const UOps& roots) {
  const std::lock_guard lock(engine::shared().graph);
  return read_tape(roots);
}

void trim_tape(const UOp& root) {
  std::vector<TapeEntry> tape;  // It outlives the lock, under which no node may die.
  const std::lock_guard lock(engine::shared().graph);
  tape = read_tape({root});
  if (std::ranges::none_of(tape, [](const TapeEntry& entry) { return entry.node.is_marked(); }))
    root.forget_definition();
}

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

}  // namespace onepass::api
