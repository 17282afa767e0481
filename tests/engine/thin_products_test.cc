// Batch-invariant products, whose tiles follow the number of rows although their bits do not.

#include "device/runtime.h"
#include "tests/support/batches.h"
#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

Tensor factor_on(Device device, const Shape& shape, DType dtype = DType::BFloat16) {
  return to_tensor(random_array(shape, shape[0]), dtype, device);
}

KernelInfo first_kernel_of_product(int64_t rows, int64_t depth, int64_t columns) {
  const BatchInvariant guard;
  const Tensor weight = stand_in({columns, depth}, DType::BFloat16).transpose(0, 1);
  return explain(matmul(stand_in({rows, depth}, DType::BFloat16), weight)).kernels[0];
}

TEST_CASE("thin products: a few rows have the bits that they have among many") {
  // On the first, four warps share a block and the ring goes round.
  std::vector<Device> devices = {add_simulator({.multiprocessors = 1, .shared_bytes_on_request = 48 * 1024}), kSim};
  if (cuda_available()) devices.push_back(Device::cuda());
  for (const Device device : devices) {
    const Tensor x = factor_on(device, {19, 520});
    for (const Tensor& weight : {factor_on(device, {56, 520}).transpose(0, 1), factor_on(device, {520, 56})}) {
      for (const int64_t count : {1, 5})
        CHECK(same_bits_alone([&](const Tensor& rows) { return matmul(rows, weight); }, x, 0, 2, count));
    }
  }
}

TEST_CASE("thin products: one row spreads over the GPU") {
  const RegisterLayout layout = first_kernel_of_product(1, 2048, 2048).layout;
  CHECK(layout.extent(1, Level::Grid) == 128);
  CHECK(layout.step(2, Level::Grid) == 256);
}

TEST_CASE("thin products: a great depth is split at the same terms for any number of rows") {
  const auto terms_in_part = [](int64_t rows) {
    const RegisterLayout layout = first_kernel_of_product(rows, 70000, 4096).layout;
    return layout.size(2) / layout.extent(2, Level::Grid);
  };
  CHECK(terms_in_part(1) < 70000);
  for (const int64_t rows : {20, 1000}) CHECK(terms_in_part(rows) == terms_in_part(1));
}

TEST_CASE("thin products: the grouping is kept where no large tile fits") {
  const Device device = add_simulator({.multiprocessors = 1, .threads_per_block = 32, .blocks_per_cluster = 1});
  const Tensor weight = factor_on(device, {40, 64}, DType::Float64);
  const Tensor x = factor_on(device, {64, 40}, DType::Float64);
  CHECK(same_bits_alone([&](const Tensor& rows) { return matmul(rows, weight); }, x, 0, 7));
}

TEST_CASE("invariance: one block stores a value of the row, though several share the row") {
  const Device device = add_simulator({.multiprocessors = 1, .threads_per_block = 32, .blocks_per_cluster = 1});
  const Tensor x = ones({2, 20000}, DType::Float32, device).realize();
  const BatchInvariant guard;
  const Tensor scale = counting({2, 1}, device) + 1;
  const Tensor total = sum(x * scale, 1);
  realize(scale, total);
  CHECK(holds(scale, {1, 2}));
  CHECK(holds(total, {20000, 40000}));
}

}  // namespace
}  // namespace onepass::testing
