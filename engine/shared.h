#pragma once

#include <shared_mutex>

#include "engine/plan_cache.h"

namespace onepass::engine {

/// What the calls of all threads have in common.
struct Shared {
  /// Held to look inside a user's nodes, to turn one into a Buffer, and to use `plans`. Never while compiling or
  /// running.
  std::mutex graph;
  /// Held from capture to launch: alone by a call that writes in place, so that no other sees memory change under it.
  std::shared_mutex memory;
  PlanCache plans;
};

Shared& shared();

}  // namespace onepass::engine
