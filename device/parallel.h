#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

namespace onepass {

/// How many threads, the caller among them, may share one call below: at first, one for each core.
int thread_count();
void set_thread_count(int count);

/// Calls `body(first, end)` on ranges that cover `count` items, split into about `tasks` among the host's cores.
/// A process that was forked after the workers had started runs them all itself.
void parallel_ranges(int64_t count, int64_t tasks, absl::FunctionRef<void(int64_t, int64_t)> body);

/// Calls `body` on each of `count` items, which are worth a task each.
inline void parallel_each(size_t count, absl::FunctionRef<void(size_t)> body) {
  parallel_ranges(static_cast<int64_t>(count), static_cast<int64_t>(count), [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) body(i);
  });
}

}  // namespace onepass
