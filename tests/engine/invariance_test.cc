// Batch invariance where the plan or the layout changes with a size. tests/fuzz/batches.cc has random programs.

#include <numeric>

#include "device/runtime.h"
#include "tests/support/batches.h"
#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

/// A GPU, and the longest row and column that one of its clusters takes.
struct Reach {
  Device device;
  int64_t row;
  int64_t column;
};

std::vector<Reach> reaches() {
  static const Device kOneWarp = add_simulator(
      {.multiprocessors = 1, .threads_per_block = 32, .threads_per_multiprocessor = 32, .blocks_per_cluster = 1});
  std::vector<Reach> all = {{kOneWarp, 16384, 512}};
  if (cuda_available()) all.push_back({Device::cuda(), 1 << 20, 32768});
  return all;
}

Tensor normal_on(Device device, const Shape& shape) {
  return to_tensor(random_array(shape, 1), DType::Float32, device);
}

TEST_CASE("invariance: a huge row is scanned in blocks") {
  for (const auto& [device, row, column] : reaches()) {
    for (const int64_t length : {row / 16 * 17, row + 27}) {
      const Tensor x = normal_on(device, {2, length});
      CHECK(same_bits_alone([](const Tensor& rows) { return cumsum(rows, 1); }, x, 0, 1));

      const Tensor whole_numbers = round(x.select(0, 0) * 3).realize();
      Values expected = whole_numbers.to_vector<double>();
      std::partial_sum(expected.begin(), expected.end(), expected.begin());
      const BatchInvariant guard;
      const Tensor sums = cumsum(whole_numbers, 0);
      CHECK(explain(sums).kernels[0].rows > 1);
      CHECK(holds(sums, expected));
    }
  }
}

TEST_CASE("invariance: the blocks of a scan keep their order") {
  const Reducer latest("latest", {0},
                       [](const Tensors& a, const Tensors& b) -> Tensors { return {where(b[0] != 0, b[0], a[0])}; });
  const BatchInvariant guard;
  for (const auto& [device, row, column] : reaches()) {
    Values marks(row + 27);
    for (size_t i = 0; i < marks.size(); i += 1237) marks[i] = static_cast<double>(i + 1);
    Values expected = marks;
    for (double last = 0; double& value : expected) value = std::exchange(last, value != 0 ? value : last);
    CHECK(holds(scan({vector_on(device, marks)}, latest, {.exclusive = true})[0], expected));
  }
}

TEST_CASE("invariance: a few long columns are dealt out to many") {
  for (const auto& [device, row, column] : reaches()) {
    for (const int64_t length : {column + 1, column + 32, column + 55}) {
      const Tensor x = normal_on(device, {length, 3});
      CHECK(same_bits_alone([](const Tensor& columns) { return var(columns, 0, 1, true); }, x, 1, 2));
      const Values variances = var(x, 0).to_vector<double>();
      x.select(0, -1).select(0, 1).assign(full({}, kInf, DType::Float32, device));
      const Values places = argmax(x, 0).to_vector<double>();

      const BatchInvariant guard;
      CHECK(explain(sum(x, 0)).kernels[0].rows >= 96);
      CHECK(holds(var(x, 0), {variances[0], kNan, variances[2]}, {1e-5}));
      CHECK(holds(argmax(x, 0), places));
    }
  }
}

TEST_CASE("invariance: a thread may take several short rows") {
  const Device device = reaches()[0].device;
  for (const int64_t length : {5, 24, 256}) {
    const Tensor x = normal_on(device, {131, length});
    CHECK(same_bits_alone([](const Tensor& rows) { return softmax(rows, 1); }, x, 0, 130));
    CHECK(same_bits_alone([](const Tensor& rows) { return var(rows, 1); }, x, 0, 77));
    CHECK(same_bits_alone([](const Tensor& rows) { return cumsum(rows, 1); }, x, 0, 6));
    const BatchInvariant guard;
    CHECK(explain(softmax(x, 1)).kernels[0].layout.extent(0, Level::Register) == 4);
  }
}

TEST_CASE("invariance: long rows are read once, by neighbouring lanes") {
  const BatchInvariant guard;
  const Tensor x = stand_in({100, 200000});
  CHECK(bytes_read(explain(softmax(x, 1))) == bytes_of(x));
  const Tensor odd = stand_in({100, 30001}, DType::BFloat16);
  CHECK(explain(softmax(odd, 1)).kernels[0].layout.extent(1, Level::Vector) == 1);
}

DEVICE_TEST("invariance: a sum or an extreme of zeros has one sign, alone and beside the other") {
  const BatchInvariant guard;
  for (const int64_t length : {3072, 5000, 7168}) {
    for (const double first : {-0.0, 0.0}) {
      Values zeros;
      for (int64_t i = 0; i < length; ++i) zeros.push_back(i % 16 < 8 ? first : -0.0);
      const Tensor x = vector_on(device, zeros);
      const Values alone = {(1 / sum(x)).item<double>(), (1 / amax(x)).item<double>()};
      const Tensor total = sum(x);
      const Tensor most = amax(x);
      realize(total, most);
      CHECK(holds(1 / stack({total, most}), alone));
    }
  }
}

DEVICE_TEST("invariance: zeros at the end of a row do not change its sum") {
  const BatchInvariant guard;
  for (const int64_t length : {8, 248, 1032}) {
    const Tensor x = normal_on(device, {3, length});
    CHECK(holds(sum(pad(x, {0, 9000}).realize(), 1), sum(x, 1).to_vector<double>()));
  }
}

}  // namespace
}  // namespace onepass::testing
