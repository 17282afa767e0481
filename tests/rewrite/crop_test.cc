// Work follows what is read, and planning the size of the graph.

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

using Part = Tensor (*)(const Tensor&);
const std::vector<Part> kParts = {
    [](const Tensor& y) { return y[0].clone(); },
    [](const Tensor& y) { return y.select(1, -1).softmax(0); },
    [](const Tensor& y) { return y.slice(0, 3, 60, 20).flip(0).sum(0); },
    [](const Tensor& y) { return y[5] * y[6] + 1; },
    [](const Tensor& y) { return y.softmax(1)[7].clone(); },
    [](const Tensor& y) { return y.cumsum(0).slice(1, 2, 4).clone(); },
    [](const Tensor& y) {
      return y.reshape({8, 8, -1}).select(1, 7).amax(-1);
    },
    [](const Tensor& y) { return (y - y.mean(1, true)).transpose(0, 1).slice(1, 1, 3).clone(); },
};

TEST_CASE("crop: a part of a product costs a part") {
  const Tensor a = stand_in({64, 1024});
  const Tensor b = stand_in({1024, 64});
  for (size_t i = 0; i < kParts.size(); ++i) {
    INFO("part ", i);
    const Explanation plan = explain(kParts[i](matmul(a, b)));
    CHECK(plan.temporary_bytes <= 64 * 64);
    CHECK(bytes_read(plan) < bytes_of(b) + bytes_of(a) / 4);
  }
}

DEVICE_TEST("crop: a part has the values that it has in the whole") {
  const Tensor a = to_tensor(random_array({64, 20}, 1), DType::Float32, device);
  const Tensor b = to_tensor(random_array({20, 48}, 2), DType::Float32, device);
  const Tensor whole = matmul(a, b).realize();
  for (size_t i = 0; i < kParts.size(); ++i) {
    INFO("part ", i);
    CHECK(matches(kParts[i](matmul(a, b)), to_array(kParts[i](whole)), {1e-4, 1e-4}));
  }
}

DEVICE_TEST("index: a long chain of transposes and reshapes is planned in linear time") {
  constexpr int kRounds = 60;
  Tensor x = counting({52}, device);
  Values expected = to_array(x).values;
  for (int round = 0; round < kRounds; ++round) {
    x = x.view({2, 26}).transpose(0, 1).reshape({52});
    const Values before = expected;
    for (size_t i = 0; i < 52; ++i) expected[i] = before[i % 2 * 26 + i / 2];
  }
  CHECK(holds(x, expected));
}

}  // namespace
}  // namespace onepass::testing
