// What a tape keeps and what it frees, as tensors are updated and memory is written to.

#include <thread>

#include "ops/internal/base.h"
#include "ops/internal/tape.h"
#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

Tensor leaf_of(const Values& values, Device device = kSim) { return vector_on(device, values).requires_grad_(); }
Tensor gradient_of(const Tensor& y, const Tensor& x) { return grad(sum(y), {x})[0]; }
size_t tape_length(const Tensor& y) { return api::tape_of({y.impl().base->value()}).size(); }

/// Whether the tape of what `step` returns, and the memory in use, are no larger late in a loop than early on.
template <class Step>
bool stays_level(Step step) {
  std::array<std::pair<size_t, int64_t>, 2> most = {};
  for (int i = 0; i < 60; ++i) {
    auto& [length, bytes] = most[i / 30];
    length = std::max(length, tape_length(step()));
    bytes = std::max(bytes, stats().live_bytes);
  }
  return most[1].first <= most[0].first && most[1].second <= most[0].second;
}

TEST_CASE("tapes: an update does not cut the way to a tensor that is still held") {
  const Tensor w = leaf_of({1});
  const Tensor other = leaf_of({5});
  const Tensor h = w * 2;
  const Tensor y = h * 3;
  const Tensor total = (w + other).realize();
  for (int step = 0; step < 3; ++step) {
    w -= 1;
    y += h;
  }
  CHECK(holds(gradient_of(y, h), {6}));
  for (int step = 0; step < 30; ++step) {
    w -= 1;
    total += w + other;
  }
  CHECK(holds(gradient_of(total, other), {31}));
}

TEST_CASE("tapes: running averages stay level, whatever else is marked or held") {
  Tensor w = leaf_of({1, 2});
  const Tensor frozen = leaf_of({3});
  Tensor average = zeros_like(w);
  SUBCASE("momentum beside a tensor that is never updated") {
    CHECK(stays_level([&] {
      average.assign(0.5 * average + gradient_of(square(w + frozen), w));
      realize(w -= 0.1 * average, average);
      return average;
    }));
    CHECK_REFUSED(gradient_of(average, frozen), "input 0", "freed its autograd history");
    CHECK(holds(gradient_of(average.detach() + frozen, frozen), {2}));
  }
  SUBCASE("a sum of losses, the first of which is held") {
    const Tensor first = square(w);
    average += first;
    CHECK(stays_level([&] {
      realize(average += square(w), w *= 0.5);
      return average;
    }));
    CHECK_REFUSED(gradient_of(average, first), "freed its autograd history");
  }
  SUBCASE("new tensors in place of assigns") {
    CHECK(stays_level([&] {
      average = (0.5 * average + gradient_of(square(w), w)).realize();
      w = (w - 0.1 * average).detach().realize().requires_grad_();
      return average;
    }));
  }
}

TEST_CASE("tapes: a freed one stands in the way of no gradient that it does not lead to") {
  const Tensor w = leaf_of({1});
  const Tensor frozen = leaf_of({3});
  const Tensor unrelated = leaf_of({2});
  const Tensor momentum = zeros_like(w);
  for (int step = 0; step < 3; ++step) realize(w -= momentum += gradient_of(w * frozen, w), momentum);
  CHECK(holds(gradient_of(momentum * unrelated, unrelated), {9}));
  CHECK(holds(gradient_of(momentum * w, w), {9}));
}

TEST_CASE("tapes: the tensors of an optimiser summarise their graph once between them") {
  Tensors weights;
  Tensors momenta;
  Tensor h = ones({1}, DType::Float32, kSim);
  for (int i = 0; i < 50; ++i) h = tanh(h * weights.emplace_back(leaf_of({1})));
  for (const Tensor& slope : grad(h, weights)) momenta.push_back(slope * 2);
  const UOp beneath_all = h.impl().base->value();
  weights[0] -= 1;
  momenta[0].assign(0);
  const std::shared_ptr<const Past> summary = beneath_all.notes().past;
  REQUIRE(summary != nullptr);
  for (size_t i = 1; i < weights.size(); ++i) {
    weights[i] -= 1;
    momenta[i].assign(0);
  }
  CHECK(beneath_all.notes().past == summary);
}

DEVICE_TEST("tapes: a gradient is that of the loss, whatever is written to borrowed memory afterwards") {
  const Tensor memory = vector_on(device, {1, 2});
  const Tensor batch = from_blob(memory.data(), {2}, DType::Float32, device);
  const Tensor scaled = batch * 2;
  const Tensor w = leaf_of({1, 1}, device);
  const Tensor h = scaled * w;
  const Tensor first = sum(square(h)).realize();
  (memory *= 10).realize();
  const Tensor second = sum(square(h)).realize();
  memory.assign(0).realize();
  CHECK(holds(gradient_of(first, w), {8, 32}));
  CHECK(holds(gradient_of(first + second, w), {808, 3232}));
  CHECK(holds(gradient_of(first + second, h), {44, 88}));
  CHECK(holds(scaled, {0, 0}));

  memory.assign(3).realize();
  const Tensor cubes = sum(pow(batch.requires_grad_(), 3)).realize();
  memory.assign(0).realize();
  const Tensor slope = gradient_of(cubes, batch);
  CHECK(holds(slope, {27, 27}));
  CHECK(holds(gradient_of(slope, batch), {18, 18}));
}

DEVICE_TEST("tapes: of borrowed memory, only the part that was read is saved") {
  const Tensor memory = counting({1000, 4}, device);
  const Tensor labels = vector_on(device, {2}, DType::Int64);
  const Tensor data = from_blob(memory.data(), {1000, 4}, DType::Float32, device).requires_grad_();
  const Tensor row = from_blob(labels.data(), {1}, DType::Int64, device);
  const Tensor w = leaf_of({1, 1, 1, 1}, device);
  const int64_t before = stats().live_bytes;
  const Tensor loss = sum(data[1] * w + square(index_select(data, 0, row)) * w).realize();
  CHECK(stats().live_bytes - before < 100);
  realize(memory.assign(0), labels.assign(0));
  CHECK(holds(gradient_of(loss, w), {68, 86, 106, 128}));
  CHECK(holds(gradient_of(loss, data).narrow(0, 0, 3), {0, 0, 0, 0, 1, 1, 1, 1, 16, 18, 20, 22}));
}

constexpr int64_t kRows = 12;
constexpr int64_t kRowLength = 512;
constexpr int64_t kBufferBytes = kRows * kRowLength * sizeof(float);

DEVICE_TEST("row writes: lazy readers keep what they read, and no copy of the rest") {
  using Reader = Tensor (*)(const Tensor& x, int64_t i);
  const std::array<Reader, 4> readers = {
      [](const Tensor& x, int64_t i) { return x[i].sum(); },
      [](const Tensor& x, int64_t i) { return index_select(x, 0, tensor({i}, DType::Int64, x.device())).sum(); },
      [](const Tensor& x, int64_t /*i*/) { return amax(x) * kRowLength; },
      [](const Tensor& x, int64_t i) { return amax(x.narrow(0, 0, i + 1) * kRowLength); }};
  for (const Reader read : readers) {
    const Tensor x = zeros({kRows, kRowLength}, DType::Float32, device).realize();
    const int64_t before = stats().live_bytes;
    Tensors seen;
    for (int64_t i = 0; i < kRows; ++i) {
      assign_at(x, 0, tensor({i}, DType::Int64, device), full({1, 1}, i, DType::Float32, device));
      seen.push_back(read(x, i));
    }
    x.assign(-1).realize();
    CHECK(stats().live_bytes - before <= kBufferBytes);
    for (int64_t i = 0; i < kRows; ++i) CHECK(seen[i].item() == i * kRowLength);
  }
}

DEVICE_TEST("row writes: a recurrence in one buffer is differentiated in a few times its size") {
  const Tensor v = full({kRowLength}, 2, DType::Float32, device).realize().requires_grad_();
  const Tensor x = ones({kRows, kRowLength}, DType::Float32, device).realize();
  const int64_t before = stats().live_bytes;
  for (int64_t i = 1; i < kRows; ++i) x[i].assign(x[i - 1] * x[i] * v);
  x.realize();
  CHECK(stats().live_bytes - before < 3 * kBufferBytes);
  CHECK(holds(gradient_of(x[kRows - 1], v), Values(kRowLength, (kRows - 1) * std::exp2(kRows - 2))));
}

TEST_CASE("row writes: their backward pass computes no gradient of the whole buffer") {
  for (const int64_t dim : {0, 1}) {
    const Tensor v = ones({64}, DType::Float32, kSim).realize().requires_grad_();
    const Tensor x = ones({64, 64}, DType::Float32, kSim).realize();
    for (int64_t i = 1; i < 16; ++i) x.select(dim, i).assign(x.select(dim, i - 1) + v);
    const Tensor slope = gradient_of(x.realize(), v);
    for (const KernelInfo& kernel : explain(slope).kernels) CHECK(kernel.rows * kernel.length < x.numel());
    CHECK(holds(slope, Values(64, 120)));
  }
}

TEST_CASE("threads: readers come and go while another thread writes") {
  const Tensor x = zeros({kRows, kRowLength}, DType::Float32, kSim).realize();
  const std::jthread writer([&] {
    for (int i = 0; i < 20; ++i) (x += 1).realize();
  });
  for (int i = 0; i < 20; ++i) {
    const Tensor row = x[0].clone();
    static_cast<void>(x * 2);
    CHECK(amax(row).item() == amin(row).item());
  }
}

}  // namespace
}  // namespace onepass::testing
