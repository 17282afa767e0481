#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

namespace onepass {

/// Calls `body(first, end)` on ranges that cover `count` items, split into about `tasks` among the host's cores.
/// Each core gets the same range from call to call, and so may find it in its cache.
/// A process that was forked after the workers had started runs them all itself.
void parallel_ranges(int64_t count, int64_t tasks, absl::FunctionRef<void(int64_t, int64_t)> body);

/// Calls `body` on each of `count` items, which are worth a task each.
void parallel_each(size_t count, absl::FunctionRef<void(size_t)> body);

}  // namespace onepass
