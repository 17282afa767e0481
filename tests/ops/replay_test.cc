#include <doctest/doctest.h>

#include <array>

#include "onepass.h"

namespace onepass {
namespace {

TEST_CASE("a replay takes its temporaries from the caller's workspace") {
  // The product is read along both axes, so it goes through memory.
  const auto function = [](const Tensors& in) -> Tensors { return {sum(softmax(matmul(in[0], in[0]), -1), 0)}; };
  const Replay replay(Device::cpu(), {{DType::Float32, {16, 16}}}, {}, function);
  REQUIRE(replay.explain().kernels.size() > 1);
  REQUIRE(replay.workspace_bytes() > 0);

  const Tensor x = ones({16, 16}, DType::Float32, Device::cpu());
  const Tensor workspace = zeros({replay.workspace_bytes()}, DType::UInt8, Device::cpu());
  alignas(16) std::array<float, 16> sums = {};
  replay.run(std::array<const void*, 1>{x.data()}, {}, std::array<void*, 1>{sums.data()}, workspace.data());
  CHECK(sums[15] == doctest::Approx(1));
  CHECK(any(workspace).item<bool>());
  CHECK_THROWS_AS(replay.run(std::array<const void*, 1>{x.data()}, {}, std::array{workspace.data()}, workspace.data()),
                  ValueError);
}

TEST_CASE("a replay refuses results that overlap its arrays or each other") {
  const auto function = [](const Tensors& in) -> Tensors { return {in[0] + in[1], in[0] * in[1]}; };
  const Replay replay(Device::cpu(), {{DType::Float32, {8}}, {DType::Float32, {8}}}, {}, function);
  alignas(16) std::array<float, 24> memory = {3};
  const auto run = [&](size_t first, size_t second) {
    replay.run(std::array<const void*, 2>{memory.data(), memory.data()}, {},
               std::array<void*, 2>{&memory[first], &memory[second]});
  };
  CHECK_THROWS_AS(run(4, 16), ValueError);
  CHECK_THROWS_AS(run(8, 12), ValueError);
  run(16, 8);
  CHECK(memory[16] == 6);
  CHECK(memory[8] == 9);
}

TEST_CASE("a traced function makes tensors on its device, and writes to parts of them") {
  const Device sim = Device::parse("sim");
  const Replay replay(sim, {{DType::Int64, {}}}, {}, [](const Tensors& in) -> Tensors {
    const Tensor y = arange(6).reshape({2, 3});
    y.select(1, 0).assign(in[0] + 7);
    assign_at(y, 0, in[0], full({1, 3}, -1));
    return {y};
  });
  const Tensor row = full({}, 1, DType::Int64, sim);
  const Tensor y = empty({2, 3}, DType::Int64, sim);
  replay.run(std::array<const void*, 1>{row.data()}, {}, std::array{y.data()});
  CHECK(y.to_vector<int64_t>() == std::vector<int64_t>{8, 1, 2, -1, -1, -1});
}

}  // namespace
}  // namespace onepass
