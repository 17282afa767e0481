#include "engine/shared.h"

#include <pthread.h>

namespace onepass::engine {

Shared& shared() {
  // Leaked: its kernels must not be unloaded after the driver has gone.
  static Shared* const state = [] {
    // A child has none of its parent's other threads, so it must not inherit the locks that they held.
    const auto in_child = [] {
      new (&shared().memory) std::shared_mutex;
      shared().graph.unlock();
    };
    pthread_atfork([] { shared().graph.lock(); }, [] { shared().graph.unlock(); }, in_child);
    return new Shared;
  }();
  return *state;
}

}  // namespace onepass::engine
