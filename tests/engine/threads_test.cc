// Many threads over shared tensors, operators and caches. These also run under ThreadSanitizer.

#include <barrier>
#include <thread>

#include "tests/support/process.h"
#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

constexpr int kThreadCount = 8;

/// Starts `body(thread)` on all threads at the same moment, and waits for them.
void on_all_threads(const std::function<void(int)>& body) {
  std::barrier start(kThreadCount);
  std::vector<std::jthread> threads(kThreadCount);
  for (int i = 0; i < kThreadCount; ++i) {
    threads[i] = std::jthread([&, i] {
      start.arrive_and_wait();
      CHECK_NOTHROW(body(i));
    });
  }
}

DEVICE_TEST("threads: they build on, explain, realize and drop the same lazy nodes") {
  for (int round = 0; round < 20; ++round) {
    const Tensor x = counting({8}, device, DType::Int64);
    const Tensor shifted = x + 1;
    const Tensor total = sum(shifted);
    std::vector<Tensor> handles(kThreadCount, shifted * total);
    on_all_threads([&](int thread) {
      const Tensor product = std::move(handles[thread]);
      if (thread % 4 == 0) CHECK(total.item() == 36);
      if (thread % 4 == 1) CHECK(holds(shifted, {1, 2, 3, 4, 5, 6, 7, 8}));
      if (thread % 4 == 2) CHECK(explain(product).kernels.size() <= 1);
      CHECK(amax(product).item() == 8 * 36);
    });
  }
}

DEVICE_TEST("threads: they share operator objects, tuned or not, and a reducer") {
  const ops::SumFwdOp tuned({.dim = 0, .tune = true});
  const ops::ArgmaxFwdOp position({.dim = 0});
  const Reducer least("least", {kInf},
                      [](const Tensors& a, const Tensors& b) -> Tensors { return {minimum(a[0], b[0])}; });
  on_all_threads([&](int thread) {
    for (int round = 0; round < 10; ++round) {
      const double value = thread * 100 + round;
      const Tensor x = vector_on(device, {value, value + 2, value + 1, value});
      CHECK(tuned(x).item() == 4 * value + 3);
      CHECK(position(x).item() == 1);
      CHECK(reduce({x}, least)[0].item() == value);
    }
  });
}

DEVICE_TEST("threads: one kernel that all want at once is compiled once") {
  const TemporaryFolder folder;
  const ScopedVariable cache("ONEPASS_CACHE_DIR", folder.path().c_str());
  const int64_t compiles = stats().compiles;
  on_all_threads([&](int thread) {
    // An expression that no other test has left in memory.
    const Tensor x = vector_on(device, {thread + 0.25, 1.75, -0.5});
    CHECK(sum(ceil(x) * floor(x) - trunc(x)).item() == thread * thread + 1);
  });
  CHECK(stats().compiles == compiles + 1);
}

DEVICE_TEST("threads: an expression sees all of another thread's assign, or none of it") {
  const Tensor x = vector_on(device, Values(256, 0), DType::Int32);
  constexpr int kRounds = 50;
  on_all_threads([&](int thread) {
    for (int round = 1; round <= kRounds; ++round) {
      if (thread == 0) {
        x.assign(round).realize();
        continue;
      }
      const Tensor seen = x.clone();
      CHECK((amax(seen) - amin(seen)).item() == 0);
      const Values elsewhere = x.to(device == kSim ? kCpu : kSim).to_vector<double>();
      CHECK(close(elsewhere, Values(256, elsewhere[0])));
      const Values read = x.to_vector<double>();
      CHECK(close(read, Values(256, read[0])));
    }
  });
  CHECK(holds(x, Values(256, kRounds)));
}

}  // namespace
}  // namespace onepass::testing
