// Writing in place, moving between devices, and running out of memory.

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

/// Long enough to take many blocks, so that a write that comes too early is seen.
constexpr int64_t kLong = 20000;

template <class Function>
Values values_of(int64_t count, Function f) {
  Values values;
  for (int64_t i = 0; i < count; ++i) values.push_back(static_cast<double>(f(i)));
  return values;
}

DEVICE_TEST("in place: an update of each element by itself is one launch and keeps no copy") {
  const Tensor x = counting({kLong}, device);
  const void* address = x.data();
  const Stats before = stats();
  x.assign(x * 2 + 1).realize();
  CHECK(stats().launches == before.launches + 1);
  CHECK(stats().live_bytes == before.live_bytes);
  CHECK(x.data() == address);
  CHECK(holds(x, values_of(kLong, [](int64_t i) { return 2 * i + 1; })));
}

DEVICE_TEST("in place: one plan serves calls with and without a reader of the old values") {
  const Tensor x = counting({kLong}, device);
  for (int64_t step = 0; step < 4; ++step) {
    const Tensor reader = step % 2 == 0 ? Tensor() : -x;
    x.assign(x + 1).realize();
    if (reader.defined()) CHECK(holds(reader, values_of(kLong, [&](int64_t i) { return -(i + step); })));
  }
  CHECK(holds(x, values_of(kLong, [](int64_t i) { return i + 4; })));
}

DEVICE_TEST("in place: two tensors swap, and a reader of the old values is realized with them") {
  const Tensor a = counting({kLong}, device);
  const Tensor b = (-a).realize();
  const Tensor old_a = a.clone();
  const Tensor reversed = a.flip(0) - b;
  a.assign(b);
  b.assign(old_a);
  realize(a, b, reversed);
  CHECK(holds(a, values_of(kLong, std::negate())));
  CHECK(holds(b, values_of(kLong, std::identity())));
  CHECK(holds(reversed, Values(kLong, kLong - 1)));
}

DEVICE_TEST("in place: reductions, scans, broadcasts and gathers of the target see only old values") {
  const auto updated = [&](const auto& update) {
    const Tensor x = counting({kLong}, device, DType::Int64);
    return x.assign(update(x));
  };
  CHECK(holds(updated([](const Tensor& x) { return x - amax(x); }),
              values_of(kLong, [](int64_t i) { return i - (kLong - 1); })));
  CHECK(holds(updated([](const Tensor& x) { return cumsum(x, 0); }),
              values_of(kLong, [](int64_t i) { return i * (i + 1) / 2; })));
  CHECK(holds(updated([](const Tensor& x) { return x + x[1]; }), values_of(kLong, [](int64_t i) { return i + 1; })));
  CHECK(holds(updated([](const Tensor& x) { return index_select(x, 0, (x + 7777) % kLong); }),
              values_of(kLong, [](int64_t i) { return (i + 7777) % kLong; })));

  const Tensor square = counting({100, 100}, device, DType::Int64);
  square[0].assign(sum(square, 1));
  CHECK(holds(square, values_of(10000, [](int64_t i) { return i < 100 ? i * 10000 + 4950 : i; })));
}

DEVICE_TEST("in place: two blobs over the same memory, one element apart") {
  const Tensor memory = counting({kLong + 1}, device);
  auto* const first = static_cast<float*>(memory.data());
  const Tensor from = from_blob(first, {kLong}, DType::Float32, device);
  const Tensor to = from_blob(first + 1, {kLong}, DType::Float32, device);
  to.assign(from * 2).realize();
  CHECK(holds(memory, values_of(kLong + 1, [](int64_t i) { return i == 0 ? 0 : 2 * (i - 1); })));
}

DEVICE_TEST("in place: tuning, which runs a kernel many times, applies an update once") {
  const Tensor x = counting({4, 8}, device);
  x.assign(tune(x + 1));
  CHECK(holds(x, values_of(32, [](int64_t i) { return i + 1; })));
}

DEVICE_TEST("copies: a graph may change device many times, and a strided source arrives in order") {
  const Device other = device == kSim ? kCpu : kSim;
  Tensor y = counting({2, 3}, device).transpose(0, 1);
  for (int trip = 0; trip < 100; ++trip) y = (y.to(other) + 1).to(device) + 2;
  CHECK(explain(y).kernels.size() >= 200);
  CHECK(y.device() == device);
  CHECK(matches(y, {{3, 2}, {300, 303, 301, 304, 302, 305}}));
}

DEVICE_TEST("copies: each keeps the value that its source had when it was written") {
  const Device other = device == kSim ? kCpu : kSim;
  const Tensor x = counting({4}, device);
  const Tensor before = x.to(other);
  x += 10;
  const Tensor after = x.to(other);
  x.assign((after * 2).to(device));
  CHECK(holds(x, {20, 22, 24, 26}));
  after += 1;
  CHECK(holds(after, {11, 12, 13, 14}));
  CHECK(holds(before, {0, 1, 2, 3}));
  CHECK(holds(x, {20, 22, 24, 26}));
}

DEVICE_TEST("copies: bad data on the source device is an error rather than a wrong copy") {
  const Tensor x = counting({4}, device);
  const Tensor picked = index_select(x, 0, vector_on(device, {4}, DType::Int64));
  CHECK_REFUSED(picked.to(device == kSim ? kCpu : kSim).item(), "out of range", device.str());
  CHECK(holds(x + 1, {1, 2, 3, 4}));
}

DEVICE_TEST("out of memory: it is an error that leaves earlier tensors and pending work intact") {
  const Tensor x = counting({1024}, device);
  const Tensor state = counting({4}, device);
  const Tensor pending = x + 1;
  const int64_t live = stats().live_bytes;
  const Tensor huge = x.expand({int64_t{1} << 36, 1024}) + 1;  // 256 TiB: more than there are addresses.
  CHECK_REFUSED(empty(huge.shape(), DType::Float32, device), "out of memory");
  CHECK_REFUSED(realize(pending, huge), "out of memory");

  // Here it is a temporary that does not fit, in a plan that also writes in place.
  state += 1;
  CHECK_REFUSED(realize(state, tune(huge).slice(0, 0, 1) + 1), "out of memory");
  CHECK(stats().live_bytes == live);
  CHECK(holds(state, {1, 2, 3, 4}));
  CHECK(holds(pending, values_of(1024, [](int64_t i) { return i + 1; })));
  CHECK(holds(huge[12345].clone(), values_of(1024, [](int64_t i) { return i + 1; })));
}

}  // namespace
}  // namespace onepass::testing
