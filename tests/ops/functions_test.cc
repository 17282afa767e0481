// The C++ spellings of the composed functions. tests/python compares their values with PyTorch's.

#include <numbers>

#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

constexpr Tolerance kRounding{1e-6, 1e-6};

DEVICE_TEST("functions: activations, norms and the loss") {
  const Tensor x = vector_on(device, {-1, 0, 1});
  CHECK(holds(x.relu() + x.sign(), {-1, 0, 2}));
  CHECK(holds(gelu(x) - gelu(-x) + silu(x) - silu(-x) + softplus(x) + logsigmoid(-x), {-2, 0, 2}, kRounding));
  CHECK(holds(x.asin() / std::numbers::pi + x.atan2(0) / std::numbers::pi, {-1, 0, 1}, kRounding));
  CHECK(holds(layer_norm(x + 5, {3}, {}, {}, 0) / rms_norm(x, {3}, {}, 0).amax(), {-1, 0, 1}, kRounding));

  const Tensor labels = vector_on(device, {2, -100}, DType::Int64);
  CHECK(holds(cross_entropy(zeros({2, 4}, DType::Float32, device), labels), {std::log(4.0)}, kRounding));
  CHECK(holds(one_hot(labels[0], 4), {0, 0, 1, 0}));
}

DEVICE_TEST("functions: rearranging, scanning and searching") {
  const Tensor x = vector_on(device, {3, 1, 4, 1, 5, 9}).view({2, 3});
  CHECK(holds(x.split(2, 1)[1], {4, 9}));
  CHECK(holds(x.roll({1}, {1}).triu(), {4, 3, 1, 0, 1, 5}));
  CHECK(holds(x[0].repeat({2}) + x[1].repeat_interleave(2), {4, 2, 9, 8, 10, 13}));
  CHECK(holds(pad(x[0], {2, 0}, Padding::Reflect), {4, 1, 3, 1, 4}));
  CHECK(holds(einsum("ij,kj", {x, x}), {26, 44, 44, 107}));
  CHECK(holds(x.cummax().second, {0, 0, 2, 0, 1, 2}));
  CHECK(holds(searchsorted(x[1], x, {.right = true}), {1, 1, 1, 1, 2, 3}));
  CHECK(holds(x.prod(), {540}));
}

DEVICE_TEST("functions: subscripts") {
  const Tensor x = vector_on(device, {0, 1, 2, 3, 4, 5}).view({2, 3});
  const Tensor last = full({}, -1, DType::Int64, device);
  assign_subscript(x, {last, Slice{.start = 1}}, 9);
  CHECK(holds(subscript(x, {Ellipsis{}, vector_on(device, {-1, 0}, DType::Int64)}), {2, 0, 9, 3}));
  CHECK(subscript(x, {NewAxis{}, last}).shape() == Shape{1, 3});
  CHECK_THROWS_AS(subscript(x, {2}), IndexError);
}

}  // namespace
}  // namespace onepass::testing
