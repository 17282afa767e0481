// Plans of many kernels: groups, CUDA graphs and the norms inside products.

#include <thread>

#include "device/cuda/nvrtc.h"
#include "engine/early_start.h"
#include "tests/support/plans.h"
#include "uop/build.h"
#include "uop/walk.h"

namespace onepass::testing {
namespace {

struct AdamW {
  void add(const std::function<Tensor()>& make) {
    for (Tensors* list : {&weights, &gradients, &means, &squares}) list->push_back(make());
  }

  /// With the gradients clipped to a global norm of 1.
  void step() const {
    Tensor total = sum(square(gradients[0]));
    for (size_t i = 1; i < gradients.size(); ++i) total = total + sum(square(gradients[i]));
    const Tensor scale = minimum(1 / (sqrt(total) + 1e-6), 1);
    for (size_t i = 0; i < weights.size(); ++i) {
      const Tensor g = gradients[i] * scale;
      const Tensor mean = 0.9 * means[i] + 0.1 * g;
      const Tensor second = 0.99 * squares[i] + 0.01 * g * g;
      weights[i].assign(weights[i] * 0.999 - 0.1 * mean / (sqrt(second) + 1e-8));
      means[i].assign(mean);
      squares[i].assign(second);
    }
  }

  [[nodiscard]] Tensors state() const {
    Tensors all;
    for (const Tensors& list : {weights, means, squares}) all.insert(all.end(), list.begin(), list.end());
    return all;
  }

  Tensors weights, gradients, means, squares;
};

TEST_CASE("launches: AdamW with a global clip over 272 tensors takes at most 10") {
  AdamW adam;
  const auto add = [&](const Shape& shape) {
    adam.add([&] { return from_blob(stand_in({}).data(), shape, DType::Float32, kSim); });
  };
  add({49152, 576});
  add({576});
  for (int layer = 0; layer < 30; ++layer) {
    for (const Shape& shape : std::vector<Shape>{
             {576}, {576}, {576, 576}, {192, 576}, {192, 576}, {576, 576}, {1536, 576}, {1536, 576}, {576, 1536}})
      add(shape);
  }
  adam.step();
  const Explanation plan = explain(adam.state());
  CHECK(plan.kernels.size() <= 10);
  int64_t bytes = 0;
  for (const Tensor& x : adam.weights) bytes += bytes_of(x);
  CHECK(bytes_read(plan) < 5.01 * static_cast<double>(bytes));
  for (const KernelInfo& kernel : plan.kernels) {
    if (cuda::nvrtc_available()) CHECK(!cuda::compile_cubin(kernel.source, 90).empty());
  }
}

DEVICE_TEST("launches: grouped updates are right, lazily and in a replay") {
  AdamW adam;
  std::vector<Values> weights;
  std::vector<Values> gradients;
  double total = 0;
  for (int64_t i = 0; i < 18; ++i) {
    const int64_t size = i == 0 ? 17001 : i == 1 ? 16384 : 3 + i % 3 * 500;
    adam.add([&] { return zeros({size}, DType::Float32, device).realize(); });
    adam.weights[i].assign(randn({size}, DType::Float32, device, i)).realize();
    adam.gradients[i].assign(randn({size}, DType::Float32, device, 100 + i)).realize();
    weights.push_back(adam.weights[i].to_vector<double>());
    for (const double g : gradients.emplace_back(adam.gradients[i].to_vector<double>())) total += g * g;
  }
  adam.step();
  const int64_t before = stats().launches;
  realize(adam.state());
  if (device != kCpu) CHECK(stats().launches - before <= 8);
  const Replay replay(device, {}, {}, [&](const Tensors& /*none*/) { return adam.step(), Tensors(); });
  replay.run();
  replay.run();

  for (size_t i = 0; i < weights.size(); ++i) {
    for (size_t j = 0; j < weights[i].size(); ++j) {
      const double g = gradients[i][j] / std::sqrt(total);
      for (const int step : {1, 2, 3}) {
        const double change =
            g * (1 - std::pow(0.9, step)) / (std::abs(g) * std::sqrt(1 - std::pow(0.99, step)) + 1e-8);
        weights[i][j] = weights[i][j] * 0.999 - 0.1 * change;
      }
    }
    CHECK(close(adam.weights[i].to_vector<double>(), weights[i], {0, 1e-5}));
  }
}

/// A chain of kernels, of which every third shares one long row among the blocks of a GPU.
Tensors long_chain(const Tensors& in) {
  Tensor x = in[0];
  for (int round = 0; round < 4; ++round) {
    x = softmax(x.flatten() * in[2], 0).view(x.shape()) * x.numel();
    x = x - mean(x, 0, /*keepdim=*/true);
    x = tanh(x + index_select(amax(x, 1, /*keepdim=*/true), 0, in[1]));
  }
  return {x};
}

HARDWARE_TEST("launches: a replay of many kernels follows its arguments, on any thread and stream") {
  const int64_t side = device == kCpu ? 64 : 2048;
  const auto drawn = [&](int64_t seed) { return randn({side, side}, DType::Float32, device, seed).realize(); };
  const Tensor row = tensor({3}, DType::Int64, device);
  const Replay replay({drawn(0), row}, {DType::Float32}, long_chain);
  REQUIRE(replay.explain().kernels.size() >= 8);
  const auto is_right = [&](int64_t seed) {
    const Tensor x = drawn(seed);
    const double scale = 0.01 * static_cast<double>(seed % 3 + 1);
    const Tensor expected = long_chain({x, row, full({}, scale, DType::Float32, device)})[0].realize();
    return all(replay.run({x, row}, {scale})[0] == expected).item<bool>();
  };
  for (int64_t seed = 0; seed < 6; ++seed) CHECK(is_right(seed));

  std::array<bool, 3> results = {};
  std::vector<std::jthread> threads;
  for (int64_t seed = 0; bool& result : results) {
    threads.emplace_back([&, own = seed++] {
      const StreamGuard guard(device, uintptr_t{own == 0 ? 1U : 2U});
      result = is_right(own) && is_right(own + 10);
    });
  }
  threads.clear();
  CHECK(results == std::array{true, true, true});
  CHECK_REFUSED(sum(replay.run({drawn(0), row + side}, {0.1})[0]).item(), "index_select");
  CHECK(is_right(1));
}

DEVICE_TEST("launches: a small norm is computed inside the matrix-vector product") {
  const Tensor x = randn({1, 200}, DType::Float32, device, 1).realize();
  const Tensor scale = randn({200}, DType::Float32, device, 2).realize();
  const Tensor gate = randn({300, 200}, DType::Float32, device, 3).realize().transpose(0, 1);
  const Tensor up = randn({300, 200}, DType::Float32, device, 4).realize().transpose(0, 1);
  const auto feed = [&](const Tensor& h) { return silu(matmul(h, gate)) * matmul(h, up); };
  for (const bool is_centred : {false, true}) {
    const auto normed = [&] { return is_centred ? layer_norm(x, {200}, scale, scale) : rms_norm(x, {200}, scale); };
    const Tensor y = feed(normed());
    CHECK(explain(y).kernels.size() == (device == kCpu ? 2 : 1));
    CHECK(close(y.to_vector<double>(), feed(normed().realize()).to_vector<double>(), {1e-4, 1e-3}));
  }
}

TEST_CASE("launches: so is each norm along a deep chain of residuals") {
  constexpr int kLayers = 40;
  Tensor x = stand_in({1, 256}, DType::BFloat16);
  const Tensor up = stand_in({512, 256}, DType::BFloat16).transpose(0, 1);
  const Tensor down = stand_in({256, 512}, DType::BFloat16).transpose(0, 1);
  for (int layer = 0; layer < kLayers; ++layer) x = x + matmul(relu(matmul(rms_norm(x, {256}), up)), down);
  CHECK(explain(x).kernels.size() == 2 * kLayers);
}

TEST_CASE("launches: products of one input share a launch, though their widths differ") {
  constexpr int kLayers = 4;
  const auto product = [](const Tensor& x, int64_t width) {
    return matmul(x, stand_in({width, 2048}, DType::BFloat16).transpose(0, 1));
  };
  Tensor x = stand_in({1, 2048}, DType::BFloat16);
  for (int layer = 0; layer < kLayers; ++layer) {
    const Tensor h = rms_norm(x, {2048});
    x = (product(h, 2048).view({4, 512}) * product(h, 512) + product(h, 512)).view({1, 2048});
  }
  const auto has_products = [](const KernelInfo& kernel) { return contains(kernel.name, "matmul"); };
  CHECK(std::ranges::count_if(explain(rms_norm(x, {2048})).kernels, has_products) == kLayers);
}

TEST_CASE("launches: only constant memory is fetched before the previous kernel has ended") {
  using namespace ir;
  const UOp ring(Op::DefineLocal, DType::Float32, {64}, {}, arg::Id{0});
  const UOp used_ring(Op::After, DType::Float32, {}, {ring, UOp(Op::Group, DType::Void, {})});
  const auto fetch = [](const UOp& to, int slot) {
    const UOp from(Op::DefineGlobal, DType::Float32, {64}, {}, arg::Global{arg::Global::Use::Read, slot});
    const UOp load(Op::Load, DType::Float32, {}, {from, index(0), boolean(true)}, arg::Access{1});
    return UOp(Op::Fetch, DType::Void, {}, {to, index(slot), load, boolean(true)}, arg::Access{1});
  };
  const UOps fetches = {fetch(ring, 0), fetch(used_ring, 1), fetch(ring, 1)};
  Program program{.code = toposort(fetches)};
  engine::start_early(
      program, [](int slot) { return slot == 1; }, /*fills_ring=*/true);
  const UOps early = filter(std::span(program.code).first(program.early_nodes.value_or(0)),
                            [](const UOp& u) { return u.is(Op::Fetch); });
  CHECK((early == UOps{fetches[2]}));
}

}  // namespace
}  // namespace onepass::testing
