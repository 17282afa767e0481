// Faults that other tensor engines have shipped, each as a small input with the right result.

#include <thread>

#include "tests/support/process.h"
#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

constexpr Tolerance kNearly = {1e-5};

Tensor filled(const Shape& shape, double value, Device device, DType dtype = DType::Float32) {
  Values values(1, value);
  for (const int64_t size : shape) values.resize(values.size() * size, value);
  return tensor(values, shape, dtype, device);
}

DEVICE_TEST("pitfall: an online softmax subtracts -inf from -inf") {
  Values x(10000, -kInf);
  x[4997] = 0;
  x[4999] = std::log(3.0);
  Values expected(5000, 0);
  expected[4997] = 0.25;
  expected[4999] = 0.75;
  expected.resize(10000, kNan);
  CHECK(holds(softmax(tensor(x, {2, 5000}, DType::Float32, device), 1), expected, kNearly));
}

DEVICE_TEST("pitfall: NaN is skipped, or ties depend on the order of merging") {
  constexpr size_t kWidth = 1025;
  Values values(3 * kWidth, 0);
  values[3] = 9;
  values[700] = values[1024] = kNan;
  values[kWidth + 33] = values[kWidth + 512] = values[kWidth + 1024] = 5;
  values[2 * kWidth] = -0.0;
  const Tensor x = tensor(values, {3, kWidth}, DType::Float32, device);
  CHECK(holds(argmax(x, 1), {700, 33, 0}));
  CHECK(holds(argmin(x, 1), {700, 0, 0}));
  CHECK(holds(amax(x, 1), {kNan, 5, 0}));
}

DEVICE_TEST("pitfall: the largest finite value serves as the identity") {
  CHECK(holds(amax(filled({37}, -kInf, device)), {-kInf}));
  CHECK(holds(argmax(filled({37}, -kInf, device)), {0}));
  CHECK(holds(amin(filled({37}, kInf, device)), {kInf}));
  CHECK(holds(argmin(filled({37}, kInf, device)), {0}));
}

DEVICE_TEST("pitfall: axes of size 0 and 1") {
  const Warnings silenced;
  const auto each = [](double value) { return Array{{3}, Values(3, value)}; };
  const Tensor none = empty({3, 0}, DType::Float32, device);
  CHECK(matches(sum(none, 1), each(0)));
  CHECK(matches(prod(none, 1), each(1)));
  CHECK(matches(mean(none, 1), each(kNan)));
  CHECK(matches(var_mean(none, 1).first, each(kNan)));
  CHECK(matches(var_mean(none, 1).second, each(kNan)));
  CHECK(matches(all(none, 1), each(1)));
  CHECK(matches(any(none, 1), each(0)));
  CHECK(matches(count_nonzero(none, 1), each(0)));
  CHECK_REFUSED(amax(none, 1), "amax", "f32[3, 0]");
  CHECK_REFUSED(argmax(none, 1), "argmax", "f32[3, 0]");

  const Tensor single = vector_on(device, {2, 5, 7}).unsqueeze(1);
  CHECK(matches(var(single, 1, 0), each(0)));
  CHECK(matches(var(single, 1, 1), each(kNan)));
  CHECK(matches(var(single, 1, 2), each(kNan)));
}

DEVICE_TEST("pitfall: a 16-bit accumulator stalls or overflows") {
  const Tensor x = filled({3072}, 1, device, DType::BFloat16);
  CHECK(holds(sum(x), {3072}));
  const Values running = cumsum(x).to_vector<double>();
  CHECK(close({running[1023], running[2047], running[3071]}, {1024, 2048, 3072}));
  CHECK(holds(mean(filled({4096}, 48, device, DType::Float16)), {48}));
}

HARDWARE_TEST("pitfall: a float32 accumulator stalls at 2^24") {
  CHECK(holds(sum(ones({20000000, 2}, DType::Float32, device).realize(), 0), {2e7, 2e7}, kNearly));
}

DEVICE_TEST("pitfall: a common offset cancels the variance") {
  Values values;
  for (int i = 0; i < 4096; ++i) values.push_back(50000 + 0.25 * (i % 4));
  const Tensor x = vector_on(device, values);
  CHECK(holds(var(x, 0, 0), {0.078125}, {0.01}));
  CHECK(holds(mean(x), {50000.375}, {.absolute = 0.05}));
}

DEVICE_TEST("pitfall: more than 65535 blocks in y or z") {
  for (const auto& [shape, dim] : std::map<Shape, int>{{{70001, 2, 3}, 2}, {{2, 70001, 3}, 2}, {{2, 3, 70001}, 0}}) {
    const Tensor x = filled(shape, 1, device);
    for (const char* name : {"sum", "cumsum", "softmax"}) {
      INFO(std::string(name), " with ", x.size(1), " in the middle and ", x.size(2), " last");
      CHECK(matches(call_operator(name, x, dim)[0], reference(name, to_array(x), {dim})[0], kNearly));
    }
  }
}

DEVICE_TEST("pitfall: a vector load from a misaligned or strided view") {
  Values values;
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 1031; ++j) values.push_back((i + j) % 3);
  }
  const Tensor x = tensor(values, {4, 1031}, DType::Float16, device);
  CHECK(holds(x.slice(1, 1, 1028).sum(1), {1027, 1028, 1026, 1027}));
  CHECK(holds(x.slice(1, 3, std::nullopt, 5).sum(1), {206, 205, 207, 206}));
}

DEVICE_TEST("pitfall: identities of the real numbers are applied to floats") {
  const Tensor x = vector_on(device, {kInf, kNan, -kInf, 0, 2});
  const Tensor& same = x;
  CHECK(holds(x * 0, {kNan, kNan, kNan, 0, 0}));
  CHECK(holds(x - same, {kNan, kNan, kNan, 0, 0}));
  CHECK(holds(x / same, {kNan, kNan, kNan, kNan, 1}));
}

DEVICE_TEST("pitfall: the sign of zero is lost") {
  const Tensor z = vector_on(device, {-0.0, 0.0});
  const Tensor y = vector_on(device, {3});
  CHECK(holds(1 / (z + 0.0), {kInf, kInf}));
  CHECK(holds(1 / (0.0 - z), {kInf, kInf}));
  CHECK(holds(1 / (z * 1.0), {-kInf, kInf}));
  CHECK(holds(1 / (y * 0.0) - 1 / (y * -0.0), {kInf}));
}

DEVICE_TEST("pitfall: padding lanes enter a fused reduction") {
  const Tensor x = filled({3, 37}, -2, device);
  CHECK(holds((1 / x).sum(1), Values(3, -18.5)));
  CHECK(holds(x.exp().sum(1), Values(3, 5.0074055), kNearly));
  CHECK(holds(x.amax(1), Values(3, -2)));
  CHECK(holds((x * -0.5).prod(1), Values(3, 1)));
  CHECK(holds(x.var(1), Values(3, 0)));
}

DEVICE_TEST("pitfall: floor and truncating division are mixed up") {
  const Tensor x = vector_on(device, {-9, -8, -1, 0, 5}, DType::Int32);
  CHECK(holds(floor_divide(x, 4), {-3, -2, -1, 0, 1}));
  CHECK(holds(x % 4, {3, 0, 3, 0, 1}));
  CHECK(holds(floor_divide(x * 4 + 3, 8), {-5, -4, -1, 0, 2}));
  const Tensor a = counting({24}, device);
  CHECK(holds(a.reshape({4, 6}).flip(1).permute({1, 0}).reshape({8, 3}).sum(1), {33, 37, 41, 45, 24, 28, 32, 36}));
}

DEVICE_TEST("pitfall: a narrowing cast is dropped") {
  const auto through = [&](DType dtype, const Values& x) { return vector_on(device, x).to(dtype).to(DType::Float32); };
  CHECK(holds(through(DType::Float16, {2049, 70000, 1e-8}), {2048, kInf, 0}));
  CHECK(holds(through(DType::BFloat16, {257, 261}).sum(), {516}));
  CHECK(holds(through(DType::Int32, {2.7, -2.7}), {2, -2}));
}

DEVICE_TEST("pitfall: an earlier reader sees a later write") {
  const Tensor a = vector_on(device, {3, 4, 5, 6});
  const Tensor r = a * 2;
  const Tensor s = a.sum();
  a.slice(0, 1, 3).assign(vector_on(device, {0, 0}));
  CHECK(holds(a.realize(), {3, 0, 0, 6}));
  CHECK(holds(r, {6, 8, 10, 12}));
  CHECK(holds(s, {18}));
}

DEVICE_TEST("pitfall: recursion over a deep graph") {
  const auto chain = [&](int length) {
    Tensor y = zeros({4}, DType::Float32, device);
    for (int i = 0; i < length; ++i) y = y + 1;
    return y;
  };
  CHECK_FALSE(chain(200000).is_realized());
  CHECK(holds(chain(20000), Values(4, 20000)));
}

DEVICE_TEST("pitfall: shared nodes are walked once per path") {
  Tensor y = vector_on(device, {1, 2, 3});
  for (int i = 0; i < 60; ++i) y = y * 0.25 + y * 0.75;
  CHECK(holds(y, {1, 2, 3}));
  y = vector_on(device, {1, 2, 3});
  for (int i = 0; i < 30; ++i) y = y - y.mean(0, true);
  CHECK(holds(y, {-1, 0, 1}));
}

DEVICE_TEST("pitfall: too many kernel arguments") {
  Tensor total = filled({8}, 0, device);
  for (int k = 1; k < 5000; ++k) total = total + filled({8}, k, device);
  CHECK(holds(total, Values(8, 12497500)));
}

DEVICE_TEST("pitfall: a loop of assigns grows without bound") {
  constexpr int kSteps = 20000;
  for (const bool realize_each_step : {false, true}) {
    CAPTURE(realize_each_step);
    const Tensor s = zeros({256}, DType::Float32, device);
    int64_t settled = 0;
    for (int step = 0; step < kSteps; ++step) {
      s.assign(s + filled({256}, 1, device));
      if (realize_each_step) s.realize();
      if (step == 100) settled = stats().live_bytes;
    }
    CHECK(stats().live_bytes <= settled);
    CHECK(holds(s, Values(256, kSteps)));
  }
}

DEVICE_TEST("pitfall: the kernel's key leaves out the dtype or the strides") {
  const auto doubled_sum = [](const Tensor& x) { return (x.to(DType::Float32) * 2).sum(0); };
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Int32, DType::Float32}) {
    CHECK(holds(doubled_sum(counting({4, 4}, device, dtype)), {48, 56, 64, 72}));
  }
  CHECK(holds(doubled_sum(counting({4, 4}, device).permute({1, 0})), {12, 44, 76, 108}));
}

DEVICE_TEST("pitfall: a kernel for each scalar or length") {
  // Sources are compared rather than compiles counted, since the disk cache may hold any of them.
  std::map<std::string, int> sources;
  const Tensor x = vector_on(device, {1, 2, 3});
  for (int k = 1; k <= 200; ++k) {
    const double s = 1 + k / 256.0;
    const Tensor y = (x * s).sum();
    for (const KernelInfo& kernel : explain(y).kernels) ++sources[kernel.source];
    CHECK(y.item() == 6 * s);
  }
  CHECK(sources.size() == 1);

  sources.clear();
  for (int n = 1000; n < 1200; ++n) {
    const Tensor y = filled({n}, 1, device).sum();
    for (const KernelInfo& kernel : explain(y).kernels) ++sources[kernel.source];
    CHECK(y.item() == n);
  }
  CHECK(sources.size() <= 6);
}

DEVICE_TEST("pitfall: a new thread has no context") {
  const auto count = [&] { return filled({640}, 1, device).sum().realize(); };
  CHECK(count().item() == 640);
  Tensor result;
  double value = 0;
  std::thread([&] { value = (result = count()).item(); }).join();
  std::thread([&] { result = Tensor(); }).join();
  CHECK(value == 640);
}

TEST_CASE("pitfall: a child hangs after fork") {
  const auto count = [] { return ones({4000000}, DType::Float32, Device::cpu()).realize().sum().item(); };
  CHECK(count() == 4000000);
  CHECK(Child([&] { return count() == 4000000 ? 0 : 1; }).result() == 0);
}

TEST_CASE("pitfall: a child uses its parent's CUDA" * doctest::skip(!cuda_available())) {
  const auto count = [] { return filled({640}, 1, Device::cuda()).sum().item(); };
  CHECK(count() == 640);
  CHECK(Child([&] { return refused(count, {"fork"}) ? 0 : 1; }).result() == 0);
}

}  // namespace
}  // namespace onepass::testing
