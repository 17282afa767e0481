// How gradients fuse, and how they live with laziness. tests/python/test_gradients.py compares each op's with
// PyTorch's.

#include <thread>

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

Tensor marked(Device device, const Values& values) { return vector_on(device, values).requires_grad_(); }
Tensor slope(const Tensor& loss, const Tensor& x) { return grad(loss, {x})[0]; }

TEST_CASE("gradients: the backward of softmax is one kernel") {
  for (const DType dtype : {DType::Float32, DType::BFloat16}) {
    for (const int64_t dim : {-1, 0}) {
      const Tensor x = stand_in({512, 4096}, dtype).requires_grad_();
      const Explanation plan = explain(slope(sum(softmax(x, dim) * stand_in(x.shape(), dtype)), x));
      CHECK(plan.kernels.size() == 1);
      if (dim == -1) CHECK(bytes_read(plan) == 2 * bytes_of(x));
    }
  }
}

TEST_CASE("gradients: the backward of layer norm is at most three kernels") {
  for (const Shape& shape : {Shape{4096, 768}, Shape{8, 512, 768}}) {
    for (const DType dtype : {DType::Float32, DType::BFloat16}) {
      const Tensor x = stand_in(shape, dtype).requires_grad_();
      const Tensor weight = stand_in({768}, dtype).requires_grad_();
      const Tensor bias = stand_in({768}, dtype).requires_grad_();
      const Tensor wide = x.to(DType::Float32);
      const Tensor centred = wide - mean(wide, -1, true);
      for (const Tensor& variance : {var(wide, -1, 0, true), mean(square(centred), -1, true)}) {
        const Tensor y = (centred * rsqrt(variance + 1e-5) * weight + bias).to(dtype);
        const Explanation plan = explain(grad(sum(y * stand_in(shape, dtype)), {x, weight, bias}));
        CHECK(plan.kernels.size() <= 3);
        int64_t written = 0;
        for (const KernelInfo& kernel : plan.kernels) written += kernel.bytes_written;
        // The gradient of x, and partial sums of the other two, which are at most an eighth of what is read.
        CHECK(written < bytes_of(x) * 1.01 + bytes_read(plan) / 8.0);
        CHECK(bytes_read(plan) < 2.3 * bytes_of(x));
      }
    }
  }
}

TEST_CASE("gradients: the backward of cross entropy is one kernel, and that of a slice, pad or cat has no reduction") {
  const Tensor x = stand_in({512, 4096}).requires_grad_();
  CHECK(explain(slope(-mean(log_softmax(x, -1).gather(1, stand_in({512, 1}, DType::Int64))), x)).kernels.size() == 1);
  for (const Tensor& y : {x.slice(1, 3, 4000, 2), pad(x, {1, 2, 3, 4}), cat({x, x}, 1)}) {
    const Explanation plan = explain(slope(sum(y * stand_in(y.shape())), x));
    REQUIRE(plan.kernels.size() == 1);
    CHECK(plan.kernels[0].name == "elementwise_kernel");
  }
}

TEST_CASE("gradients: a weight that a batch shares gets one matrix product") {
  const Tensor weight = stand_in({64, 96}).requires_grad_();
  const Explanation plan = explain(grad({matmul(stand_in({8, 32, 64}), weight)}, {weight}, {stand_in({8, 32, 96})}));
  REQUIRE(plan.kernels.size() == 1);
  CHECK(plan.kernels[0].name == "matmul_kernel");
}

DEVICE_TEST("gradients: they work after the loss has been read, twice, and again on themselves") {
  const Tensor x = marked(device, {1, 2, 3});
  const Tensor cube = (x * x * x).realize();
  const Tensor loss = sum(cube);
  CHECK(loss.item() == 36);
  for (int round = 0; round < 2; ++round) {
    const Tensors first = grad(loss, {x, cube});
    CHECK(holds(first[0], {3, 12, 27}));
    CHECK(holds(first[1], {1, 1, 1}));
    CHECK(holds(slope(sum(first[0]), x), {6, 12, 18}));
  }
}

TEST_CASE("gradients: those of several outputs may be given in place of a loss") {
  const Tensor x = marked(kSim, {1, 2});
  const Tensor y = x * x;
  const Tensor given = vector_on(kSim, {1, 10});
  CHECK(holds(grad({y, y, x.flip(0), given}, {x}, {given, given, given, given})[0], {14, 81}));
  CHECK_REFUSED(grad({y, y}, {x}, {given}), "2 outputs, but 1 grad_outputs");
  CHECK_REFUSED(grad({y}, {x}, {given[0]}), "output 0 is f32[2], so its gradient cannot be f32[]");
}

TEST_CASE("gradients: they use a result that has been realized") {
  const Tensor x = marked(kSim, {1, 2, 3});
  const Tensor y = softmax(x, 0).realize();
  CHECK(explain(slope(sum(y * y), x)).kernels.at(0).name == "sum_kernel");
}

TEST_CASE("gradients: an extreme is found even if its input is computed again with other last bits") {
  const Tensor x = marked(kSim, {1, 3, 2});
  const Tensor loss = amax(x).realize() + inf_norm(x).realize();
  static_cast<float*>(x.data())[1] = std::nextafter(3.0F, 4.0F);
  CHECK(holds(slope(loss, x), {0, 2, 0}));
}

DEVICE_TEST("gradients: an assign does not change what an earlier expression needs") {
  const Tensor x = marked(device, {1, 2, 3});
  const Tensor factor = vector_on(device, {4, 5, 6});
  const Tensor y = x * factor;
  realize(y, factor.assign(0));
  CHECK(holds(slope(sum(y), x), {4, 5, 6}));

  const Tensor z = exp(x * 0).realize();
  z.slice(0, 1).assign(x[0] * 10).realize();
  CHECK(holds(slope(sum(z * z), x), {400, 0, 0}));
  CHECK(holds(slope(sum(z.assign(x * 7)), x), {7, 7, 7}));
}

DEVICE_TEST("gradients: they cross devices, pins and tuning") {
  const Device other = device == kSim ? kCpu : kSim;
  const Tensor x = marked(other, {1, 2, 3});
  const Tensor moved = (x * x).to(device);
  const Tensor loss = sum(tune(moved * moved).to(other) + x);
  CHECK(loss.item() == 104);
  const Tensors found = grad(loss, {x, moved});
  CHECK(found[0].device() == other);
  CHECK(found[1].device() == device);
  CHECK(holds(found[0], {5, 33, 109}));
  CHECK(holds(found[1], {2, 8, 18}));
}

TEST_CASE("gradients: an input may be a view, of memory with any strides") {
  std::array<float, 6> data = {0, 1, 2, 3, 4, 5};
  const Tensor columns =
      from_blob(data.data(), {3, 2}, DType::Float32, kSim, {.strides = Shape{1, 3}}).requires_grad_();
  CHECK(columns.data() == data.data());
  const Tensors found = grad(sum(square(columns)), {columns, columns[2]});
  CHECK(holds(found[0], {0, 6, 2, 8, 4, 10}));
  CHECK(holds(found[1], {4, 10}));

  const Tensor windows = from_blob(data.data(), {3, 3}, DType::Float32, kSim, {.strides = Shape{1, 1}});
  CHECK_REFUSED(windows.requires_grad_(), "requires_grad_", "may overlap");
  const Tensor last = windows[2].requires_grad_();
  CHECK(holds(slope(sum(windows), last), {3, 2, 1}));
}

TEST_CASE("gradients: only what is written after the mark counts") {
  const Tensor x = vector_on(kSim, {1, 2});
  const Tensor w = marked(kSim, {3, 4});
  const Tensor early = sum(x * w);
  x.requires_grad_();
  CHECK_REFUSED(slope(early, x), "does not depend on input 0");
  CHECK(holds(slope(early + sum(x), x), {1, 1}));
}

TEST_CASE("gradients: none is silently missing") {
  const Tensor x = marked(kSim, {1, 2});
  const Tensor loss = sum(x);
  CHECK_REFUSED(slope(x, x), "f32[2] must have one element");
  CHECK_REFUSED(slope(loss, x.detach()), "input 0, f32[2], does not require grad");
  CHECK_REFUSED(slope(sum(x.detach()), x), "does not depend on input 0");
  CHECK(holds(grad(sum(x.detach()), {x}, {.materialize_grads = true})[0], {0, 0}));
  CHECK(holds(slope(sum(floor(x)), x), {0, 0}));
  CHECK_REFUSED(slope(loss, x.expand({2, 2})), "may overlap");
  CHECK_REFUSED(x.to(DType::Int32).requires_grad_(), "only floats");
  CHECK_REFUSED(loss.requires_grad_(false), "use detach");
  CHECK_REFUSED(slope(sum(x.to(DType::Float16).bitcast(DType::BFloat16)), x), "bitcast has no derivative");

  const Reducer total("total", {0}, [](const Tensors& a, const Tensors& b) -> Tensors { return {a[0] + b[0]}; });
  CHECK(holds(slope(reduce({x}, total)[0], x), {1, 1}));
  CHECK(holds(slope(sum(scan({x}, total)[0]), x), {2, 1}));
  const Tensor w = marked(kSim, {1});
  CHECK(holds(slope(reduce({x}, total)[0] * w, w), {3}));

  x -= 1;
  CHECK(x.requires_grad());
  CHECK_REFUSED(slope(loss, x), "assigned to later");
}

DEVICE_TEST("gradients: a training loop converges in level memory") {
  const Tensor target = counting({64}, device);
  const Tensor w = zeros({64}, DType::Float32, device).requires_grad_();
  const Tensor momentum = zeros_like(w);
  std::vector<int64_t> live;
  for (int step = 0; step < 60; ++step) {
    const Tensor error = (w - target).realize();
    const Tensor loss = sum(square(error)).realize();
    momentum.assign(0.5 * momentum + slope(loss, w));
    w -= 0.125 * momentum;
    realize(w, momentum);
    live.push_back(stats().live_bytes);
  }
  CHECK(live.back() == live[5]);
  CHECK(matches(w, to_array(target), {.absolute = 1e-4}));
}

TEST_CASE("gradients: a tensor that lets go of its past leaves that of others whole") {
  const Tensor w = marked(kSim, {1, 2});
  const Tensor other = marked(kSim, {1});
  const Tensor h = (w * 2).realize();
  const Tensor loss = sum(h * h) + sum(w);
  const Tensor total = zeros({}, DType::Float32, kSim);
  (total += loss).realize();
  w.requires_grad_(false);
  other -= 1;
  total += 1;
  w.requires_grad_();
  CHECK(holds(slope(loss, h), {4, 8}));
  CHECK(holds(slope(loss, w), {9, 17}));
}

TEST_CASE("gradients: a graph is kept only while its result is, and only if that requires grad") {
  const Tensor x = marked(kSim, {1, 2});
  const int64_t before = stats().live_bytes;
  Tensor y = ((x * 2).realize() * 3).realize();
  const int64_t two_tensors = stats().live_bytes - before;
  y = y.detach().realize();
  CHECK(stats().live_bytes - before == two_tensors / 2);
}

TEST_CASE("gradients: a deep graph needs no deep stack") {
  const Tensor x = marked(kSim, {1});
  Tensor y = x;
  for (int i = 0; i < 100'000; ++i) y = clamp(y, 0);
  CHECK(slope(y, x).shape() == Shape{1});
}

TEST_CASE("gradients: threads differentiate, realize and trim one graph") {
  for (int round = 0; round < 10; ++round) {
    const Tensor x = marked(kSim, {1, 2, 3});
    const Tensor y = x * x;
    const Tensor loss = sum(y * y);
    std::array<std::jthread, 4> threads;
    for (size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, i] {
        if (i % 2 == 0) realize(i == 0 ? y : loss);
        CHECK(holds(slope(loss, x), {4, 32, 108}));
        // These updates trim tapes that lead into the shared graph. Each plan is one kernel: several would be compiled
        // through TBB, whose allocator ThreadSanitizer cannot see into.
        const Tensor w = marked(kSim, {1, 1, 1});
        const Tensor average = zeros_like(w);
        for (int step = 0; step < 2; ++step) w -= average.assign(average + slope(sum(w * y), w)).realize();
        CHECK(holds(w, {-2, -11, -26}));
      });
    }
  }
}

}  // namespace
}  // namespace onepass::testing
