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

/// Another library's pool of threads, with the signature of PyTorch's `torch_parallel_for`.
using ParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain, void (*body)(int64_t, int64_t, void*),
                                void* context);

/// From now on kernels run on `pool`, or with null on onepass's own. Idle threads spin, so two pools that took turns
/// would each get half of the cores.
void run_kernels_on(ParallelFor pool);
/// `parallel_ranges` for a kernel, which never throws.
void parallel_blocks(int64_t count, int64_t tasks, absl::FunctionRef<void(int64_t, int64_t)> body);

/// Calls `body` on each of `count` items, which are worth a task each.
inline void parallel_each(size_t count, absl::FunctionRef<void(size_t)> body) {
  parallel_ranges(static_cast<int64_t>(count), static_cast<int64_t>(count), [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) body(i);
  });
}

}  // namespace onepass
