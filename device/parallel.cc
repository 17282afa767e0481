#include "device/parallel.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <atomic>
#include <optional>

#include "device/keep_loaded.h"
#include "uop/fail.h"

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

std::atomic<int> most_threads = 0;  // With 0, work goes to the arena that the caller is in.

std::atomic<ParallelFor> kernel_pool = nullptr;

/// One for each calling thread, so that none waits for a place in another's.
tbb::task_arena& arena_of(int threads) {
  thread_local std::optional<tbb::task_arena> arena;
  if (!arena || arena->max_concurrency() != threads) arena.emplace(threads);
  return *arena;
}

}  // namespace

int thread_count() { return most_threads > 0 ? most_threads.load() : tbb::info::default_concurrency(); }

void set_thread_count(int count) { most_threads = count < tbb::info::default_concurrency() ? count : 0; }

void parallel_ranges(int64_t count, int64_t tasks, absl::FunctionRef<void(int64_t, int64_t)> body) {
  tasks = std::min(count, tasks);
  const int threads = most_threads;
  if (tasks < 2 || threads == 1 || !workers_usable()) {
    if (count > 0) body(0, count);
    return;
  }
  // Isolated, or while it waits this thread could take up one of the host's own tasks, with our caller's locks held.
  const auto run = [&] {
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(tbb::blocked_range<int64_t>(0, count, count / tasks),
                        [&](const tbb::blocked_range<int64_t>& range) { body(range.begin(), range.end()); });
    });
  };
  const bool is_narrower = threads > 0 && threads < tbb::this_task_arena::max_concurrency();
  is_narrower ? arena_of(threads).execute(run) : run();
}

void run_kernels_on(ParallelFor pool) { kernel_pool = pool; }

void parallel_blocks(int64_t count, int64_t tasks, absl::FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kRangesPerThread = 8;  // That pool gives each thread an equal share, though one may start late.
  const ParallelFor pool = kernel_pool;
  tasks = std::min(count, tasks);
  if (pool == nullptr || tasks < 2) return parallel_ranges(count, tasks, body);
  const int64_t threads = std::min<int64_t>(tasks, thread_count());
  const int64_t step = count / std::min(tasks, kRangesPerThread * threads);
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t first = next.fetch_add(step); first < count; first = next.fetch_add(step))
      body(first, std::min(first + step, count));
  };
  const auto call = [](int64_t /*first*/, int64_t /*end*/, void* context) {
    (*static_cast<decltype(work)*>(context))();
  };
  if (pool(0, threads, 1, call, &work) != 0) fail("cpu: the host's pool of threads has failed");
}

}  // namespace onepass
