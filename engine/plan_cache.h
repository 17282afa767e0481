#pragma once

#include <absl/container/flat_hash_map.h>

#include <list>

#include "engine/plan.h"

namespace onepass::engine {

/// The plans that were used last. It takes no lock of its own.
class PlanCache {
 public:
  static constexpr size_t kCapacity = 4096;

  std::shared_ptr<Plan> find(const Digest& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    recent_.splice(recent_.begin(), recent_, found->second);
    return found->second->second;
  }

  void insert(const Digest& key, std::shared_ptr<Plan> plan) {
    if (entries_.contains(key)) return;
    entries_.emplace(key, recent_.emplace(recent_.begin(), key, std::move(plan)));
    if (entries_.size() <= kCapacity) return;
    entries_.erase(recent_.back().first);
    recent_.pop_back();
  }

 private:
  using Entries = std::list<std::pair<Digest, std::shared_ptr<Plan>>>;
  Entries recent_;
  absl::flat_hash_map<Digest, Entries::iterator> entries_;
};

}  // namespace onepass::engine
