// Bad data is reported by each read of what depends on it, and by no other.

#include "engine/faults.h"

#include <thread>

#include "ops/internal/base.h"
#include "tests/support/cuda_host.h"
#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

Tensor picked_at(Device device, const Values& indices, DType dtype = DType::Int64) {
  return gather(counting({10}, device), 0, vector_on(device, indices, dtype));
}

DEVICE_TEST("bad data: every read of what depends on it throws") {
  const Tensor bad = picked_at(device, {1, 10}).realize();
  const Tensor later = (bad * 2).realize();
  const Tensor moved = later.to(device == kCpu ? kSim : kCpu).realize();
  const Tensor partly = counting({4}, device);
  partly.narrow(0, 0, 2).assign(later);
  for (int time = 0; time < 2; ++time) {
    for (const Tensor& x : {bad, bad[0], later, later.sum(), moved + 1, partly}) {
      CHECK_REFUSED(x.to_vector<float>(), "out of range");
    }
  }
  CHECK_NOTHROW(synchronize(device));
}

DEVICE_TEST("bad data: no other read throws") {
  const Tensor bad = picked_at(device, {1, 10});
  const Tensor good = picked_at(device, {1, 9});
  const Tensor plain = counting({2}, device) + 1;
  const Tensor both = bad + good;
  realize(bad, good, plain, both);
  CHECK(holds(good, {1, 9}));
  CHECK(holds(plain, {1, 2}));
  CHECK_REFUSED(both.to_vector<float>(), "out of range");

  const Tensor before_spoiling = plain * 2;
  plain.assign(bad).realize();
  CHECK(holds(before_spoiling, {2, 4}));
  const Tensor before_mending = plain * 2;
  plain.assign(good).realize();
  CHECK(holds(plain, {1, 9}));
  CHECK_REFUSED(before_mending.to_vector<float>(), "out of range");
}

DEVICE_TEST("bad data: synchronize reports once what no read has") {
  picked_at(device, {10}).realize();
  CHECK(holds(picked_at(device, {2}), {2}));
  std::thread([&] { CHECK_NOTHROW(synchronize(device)); }).join();
  CHECK_REFUSED(synchronize(device), "out of range");
  CHECK_NOTHROW(synchronize(device));
}

DEVICE_TEST("bad data: a loop that is never read keeps few records") {
  const Tensor total = zeros({1}, DType::Float32, device);
  for (int step = 0; step < 200; ++step) {
    total.assign(total + picked_at(device, {1})).realize();
    if (step % 10 == 0) runtime_of(device).synchronize();
  }
  const engine::TaintPtr taint = total.impl().base->value().arg<arg::Storage>().taint;
  CHECK((taint == nullptr || taint->records.size() <= 10));
  CHECK(total.item() == 200);
}

TEST_CASE("bad data: each replay of a CUDA graph is judged by itself [cuda]" * doctest::skip(!cuda_available())) {
  const Device device = Device::cuda();
  const HostStream side;
  const StreamGuard guard(device, side.handle());
  const Tensor x = counting({10}, device);
  const Tensor index = vector_on(device, {0}, DType::Int64);
  Tensor picked = gather(x, 0, index).realize();
  const HostGraph graph(side, [&] { picked = gather(x, 0, index).realize(); });
  for (const int at : {3, 12, 4}) {
    index.assign(at).realize();
    graph.replay();
    CHECK((at < 10 ? holds(picked, {1.0 * at}) : refused([&] { return picked.item(); }, {"index 12"})));
  }
}

DEVICE_TEST("threads: bad data in one thread is no error in another") {
  const Tensor shared = picked_at(device, {10}).realize();
  std::vector<std::thread> threads;
  for (const double index : {3, 10, 4, -1}) {
    threads.emplace_back([&, index] {
      for (int time = 0; time < 20; ++time) {
        const Tensor picked = picked_at(device, {index});
        CHECK((index == 3 || index == 4 ? holds(picked, {index}) : refused([&] { return picked.item(); }, {"range"})));
        CHECK_REFUSED((shared + 1).item(), "out of range");
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace onepass::testing
