#pragma once

#include "device/lru.h"
#include "engine/plan.h"

namespace onepass::engine {

/// The plans that were used last. It takes no lock of its own.
class PlanCache {
 public:
  std::shared_ptr<Plan> find(const Digest& key) {
    const std::shared_ptr<Plan>* found = plans_.find(key);
    return found != nullptr ? *found : nullptr;
  }

  void insert(const Digest& key, std::shared_ptr<Plan> plan) { plans_.insert(key, std::move(plan)); }

 private:
  static constexpr size_t kCapacity = 4096;
  Lru<Digest, std::shared_ptr<Plan>> plans_{kCapacity};
};

}  // namespace onepass::engine
