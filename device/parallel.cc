#include "device/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include "device/keep_loaded.h"

namespace onepass {
namespace {

/// False in a process that was forked after the workers had started: it has none, and their locks may be held.
bool workers_usable() {
  static bool usable = [] {
    keep_code_loaded();
    return pthread_atfork(nullptr, nullptr, [] { usable = false; }) == 0;
  }();
  return usable;
}

}  // namespace

void parallel_ranges(int64_t count, int64_t tasks, absl::FunctionRef<void(int64_t, int64_t)> body) {
  tasks = std::min(count, tasks);
  if (tasks < 2 || !workers_usable()) {
    if (count > 0) body(0, count);
    return;
  }
  // Isolated, or while it waits this thread could take up one of the host's own tasks, with our caller's locks held.
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(tbb::blocked_range<int64_t>(0, count, count / tasks),
                      [&](const tbb::blocked_range<int64_t>& range) { body(range.begin(), range.end()); });
  });
}

}  // namespace onepass
