#include <array>

#include "tests/support/plans.h"
#include "uop/uop.h"

namespace onepass::testing {
namespace {

Tensor numbered_from(const Shape& shape, Device device, double first = 0) {
  return (arange(product(shape), DType::Float32, device) + first).view(shape).clone().realize();
}

/// Replays `function` three times, on arrays and on outside tensors, beside plain calls of it.
void check_replayed(Device device, const Replay::Function& function) {
  const auto fresh = [&] { return Tensors{numbered_from({4, 6}, device), numbered_from({4, 6}, device, 100)}; };
  const Tensors plain = fresh();
  const Tensors arrays = fresh();
  const Tensors outside = fresh();
  const Replay on_arrays(arrays, {}, function);
  const Replay on_outside(device, {}, {}, [&](const Tensors& /*none*/) { return function(outside); });
  const auto values = [](const Tensors& results, const Tensors& state) {
    Values all;
    for (const Tensors& some : {results, state}) {
      for (const Tensor& x : some) std::ranges::copy(x.to_vector<double>(), std::back_inserter(all));
    }
    return all;
  };
  for (int run = 0; run < 3; ++run) {
    const Values expected = values(function(plain), plain);
    CHECK(values(on_arrays.run(arrays), arrays) == expected);
    CHECK(values(on_outside.run(), outside) == expected);
  }
}

DEVICE_TEST("a replay writes to whole tensors") {
  check_replayed(device, [](const Tensors& x) -> Tensors {
    const Tensor old = x[0].clone();
    x[0].assign(x[1].flip(0));
    x[1].assign(old + sum(x[1], 0));
    return {sum(old, 1), x[0] * 2};
  });
}

DEVICE_TEST("a replay reads each version of a tensor that it writes in parts") {
  check_replayed(device, [](const Tensors& x) -> Tensors {
    const Tensor before = sum(x[0], 0);
    x[0][0].assign(x[1][1]);
    const Tensor between = x[0].clone();
    between[3].assign(-1);
    x[0].slice(0, 1).assign(x[0].slice(0, 0, 3));
    x[0].select(1, 2).assign(amax(x[0], 1));
    x[1][2].assign(7);
    x[1].assign(x[1] + x[0]);
    x[1][0].assign(before);
    return {before, between, x[0] - x[1]};
  });
}

DEVICE_TEST("a replay fills a cache at a position that it advances") {
  const Tensor cache = zeros({2, 500, 4}, DType::Float32, device);
  const Tensor position = zeros({}, DType::Int64, device);
  const Tensor row = ones({1, 4}, DType::Float32, device);
  const Replay step({row}, {DType::Float32}, [&](const Tensors& in) -> Tensors {
    for (const int layer : {0, 1}) assign_at(cache[layer], 0, position, in[0] * in[1] + layer);
    position.assign(position + 1);
    return {sum(cache)};
  });
  int64_t written = 0;
  for (const KernelInfo& kernel : step.explain().kernels) written += kernel.bytes_written;
  CHECK(written < 100);

  CHECK(step.run({row}, {1})[0].item() == 12);
  const Tensor earlier = sum(cache);
  const void* address = cache.data();
  const int64_t plans = stats().plans;
  CHECK(step.run({row}, {2})[0].item() == 32);
  CHECK(stats().plans == plans);
  CHECK(cache.data() == address);
  CHECK(earlier.item() == 12);
  CHECK(position.item() == 2);

  position.assign(500);
  const Tensor bad = step.run({row}, {1})[0];
  CHECK_REFUSED(bad.item(), "assign_at: the start 500");
  CHECK_REFUSED(bad.item(), "assign_at: the start 500");
  CHECK_REFUSED(cache[0][0][0].item(), "assign_at: the start 500");
  position.assign(0);
  cache.assign(0);
  CHECK(step.run({row}, {1})[0].item() == 12);
}

DEVICE_TEST("a replay takes views and tensors of other strides") {
  const Tensor memory = numbered_from({4, 4}, device);
  const Replay add({memory[0], memory[1]}, {}, [](const Tensors& in) -> Tensors {
    in[0].assign(in[0] + in[1]);
    return {};
  });
  add.run({memory[3], memory[2]});
  add.run({memory.select(1, 1), memory.flatten().slice(0, 1, 5)});
  CHECK(memory.to_vector<int>() == std::vector{0, 2, 2, 3, 4, 7, 6, 7, 8, 12, 10, 11, 20, 26, 24, 26});
  CHECK_REFUSED(add.run({memory[0], memory[0]}), "overlaps");
  CHECK_REFUSED(add.run({memory, memory[0]}), "array 0 is f32[4, 4], but it was traced as f32[4]");
  CHECK_REFUSED(add.run({memory[0]}), "it needs 2 arrays");
  CHECK_REFUSED(add.run({memory[0][0].expand({4}), memory[1]}), "may overlap");
}

DEVICE_TEST("a replay trains an outside parameter") {
  const Tensor weight = numbered_from({4}, device).requires_grad_();
  const Replay step(device, {}, {}, [&](const Tensors& /*none*/) -> Tensors {
    const Tensor loss = sum(weight * weight);
    weight.assign(weight - 0.25 * grad(loss, {weight})[0]);
    return {loss};
  });
  CHECK(step.run()[0].item() == 14);
  CHECK(step.run()[0].item() == 3.5);
  CHECK(grad(sum(weight * weight), {weight})[0].to_vector<double>() == Values{0, 0.5, 1, 1.5});
}

TEST_CASE("a replay writes to the caller's memory") {
  alignas(16) std::array<float, 4> memory = {1, 2, 3, 4};
  const Tensor seen = from_blob(memory.data(), {4}, DType::Float32, Device::cpu());
  const auto add = [&](const std::optional<Tensor>& other) {
    return Replay(Device::cpu(), {{DType::Float32, {4}}}, {}, [&](const Tensors& in) -> Tensors {
      in[0].slice(0, 2).assign(other.value_or(in[0]).slice(0, 1, 3));
      return {};
    });
  };
  add({}).run(std::array<const void*, 1>{memory.data()}, {}, {});
  CHECK(memory == std::array<float, 4>{1, 2, 2, 3});
  CHECK_REFUSED(add(seen).run(std::array<const void*, 1>{memory.data()}, {}, {}), "overlaps");
}

DEVICE_TEST("replay: a scatter into a cache is stored first, and then read from there") {
  const Tensor cache = zeros({2, 100}, DType::Float32, device).realize();
  const Tensor places = tensor(std::vector<int64_t>{3, 50}, {2, 1}, DType::Int64, device);
  const Replay step(device, {}, {}, [&](const Tensors& /*none*/) {
    cache.assign(scatter(cache, 1, places, 2));
    places.assign(places + 1);
    return Tensors{sum(cache, 1)};
  });
  for (const KernelInfo& kernel : step.explain().kernels) {
    CHECK(kernel.bytes_written < cache.numel());
    CHECK(std::ranges::count(kernel.ops, "scatter") * std::ranges::count(kernel.ops, "sum") == 0);
  }
  for (const double total : {2, 4, 6}) CHECK(holds(step.run({})[0], {total, total}));
  CHECK(holds(cache.select(0, 1).slice(0, 49, 54), {0, 2, 2, 2, 0}));

  check_replayed(device, [](const Tensors& x) -> Tensors {
    const Tensor before = sum(x[0], 1, true);
    for (const Tensor& index : {argmin(x[0], 1, true), argmax(x[1], 1, true)})
      x[0].assign(scatter(x[0], 1, index, before + amax(x[0], 1, true)));
    return {before, x[0] + 1};
  });
}

}  // namespace
}  // namespace onepass::testing
