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

DEVICE_TEST("bad data: the message names the op, the value and the size") {
  for (const DType dtype : {DType::Int64, DType::Int32}) {
    for (const size_t count : {1, 7, 300}) {
      Values labels(count, 3);
      labels[count * 2 / 3] = -100;
      CHECK_REFUSED(picked_at(device, labels, dtype).sum().item(), "gather: the index -100", "size 10", device.str());
    }
  }
  const Tensor x = counting({6, 4}, device);
  const Tensor six = vector_on(device, {6}, DType::Int64);
  CHECK_THROWS_AS(static_cast<void>(index_select(x, 0, six).to_vector<float>()), IndexError);
  CHECK_REFUSED(index_select(x, 1, six).to_vector<float>(), "index_select: the index 6", "size 4");
  CHECK_REFUSED(subscript(x, {-six, -six}).item(), "index: the index -6", "size 4");
  CHECK_THROWS_AS(static_cast<void>(floor_divide(six, six - 6).item()), ZeroDivisionError);
  CHECK_REFUSED(assign_at(x, 0, six, x.narrow(0, 0, 1)).sum().item(), "assign_at: the start 6", "size 6");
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
