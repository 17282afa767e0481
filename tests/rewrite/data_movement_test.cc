// Joins, pads, slices with a step and transposes: their values, and that they keep their wide accesses.

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

/// Small integers, which every dtype holds exactly.
double label_of(int64_t position) { return static_cast<double>(position * 7 % 127); }

Tensor labelled(const Shape& shape, DType dtype, Device device) {
  Array x = random_array(shape, 0);
  for (int64_t i = 0; i < std::ssize(x.values); ++i) x.values[i] = label_of(i);
  return to_tensor(x, dtype, device);
}

Values table(int64_t rows, int64_t columns, const std::function<double(int64_t, int64_t)>& value) {
  Values values;
  for (int64_t i = 0; i < rows * columns; ++i) values.push_back(value(i / columns, i % columns));
  return values;
}

/// Whether one kernel computes `y`, and moves nothing but whole vectors.
Verdict moves_vectors(const Tensor& y) {
  const Explanation plan = explain(y);
  if (plan.kernels.size() != 1) return {"several kernels"};
  const std::string& source = plan.kernels[0].source;
  const std::string body = source.substr(source.find(") {", source.find("__global__")));
  const int wide = occurrences(body, "load<uint4>") + occurrences(body, "store<uint4>");
  return {occurrences(body, " in") + occurrences(body, "(in") + occurrences(body, " out") == wide ? "" : body};
}

DEVICE_TEST("data movement: seams anywhere in a vector") {
  for (const auto& widths : {std::pair(16, 32), {6, 10}, {5, 1030}, {1, 1}, {1027, 3}}) {
    const int64_t left = widths.first;
    const int64_t right = widths.second;
    for (const DType dtype : {DType::Int8, DType::BFloat16, DType::Float32}) {
      INFO(left, " and ", right, " of ", std::string(name_of(dtype)));
      const int64_t end = left + right;
      const Tensor joined = cat({labelled({5, left}, dtype, device), labelled({5, right}, dtype, device)}, 1);
      const auto value = [&](int64_t i, int64_t j) {
        return j < 0 || j >= end ? 9 : label_of(j < left ? i * left + j : i * right + j - left);
      };
      CHECK(holds(pad(joined, {3, 5}, 9), table(5, end + 8, [&](int64_t i, int64_t j) { return value(i, j - 3); })));
      CHECK(holds(joined.transpose(0, 1).flip(0),
                  table(end, 5, [&](int64_t j, int64_t i) { return value(i, end - 1 - j); })));
    }
  }
}

DEVICE_TEST("data movement: steps, interleaving and transposes") {
  for (const auto& sizes : {Shape{32, 64}, {48, 40}, {19, 70}, {70, 18}}) {
    for (const DType dtype : {DType::Int8, DType::BFloat16, DType::Float32}) {
      const int64_t rows = sizes[0];
      const int64_t length = sizes[1];
      INFO(rows, " rows of ", length, " of ", std::string(name_of(dtype)));
      const Tensor x = labelled(sizes, dtype, device);
      const auto at = [&](int64_t i, int64_t j) { return label_of(i * length + j); };
      const Tensor swapped = stack({x.slice(1, 1, length, 2), x.slice(1, 0, length, 2)}, -1);
      CHECK(holds(swapped, table(rows, length, [&](int64_t i, int64_t j) { return at(i, j ^ 1); })));
      for (const DType to : {DType::Int8, DType::Float32}) {
        CHECK(holds(x.transpose(0, 1).contiguous().to(to),
                    table(length, rows, [&](int64_t j, int64_t i) { return at(i, j); })));
      }
    }
  }
}

DEVICE_TEST("data movement: a part of a join is checked only where it exists") {
  const Tensor quotients = floor_divide(counting({24}, device, DType::Int32), counting({24}, device, DType::Int32) + 1);
  CHECK(holds(cat({quotients, quotients}, 0).sum(), {0}));
}

HARDWARE_TEST("data movement: a large join whose rows end within cache lines") {
  constexpr int64_t kRowCount = 4000;
  const Tensor joined = cat(
      {labelled({kRowCount, 776}, DType::BFloat16, device), labelled({kRowCount, 400}, DType::BFloat16, device)}, 1);
  CHECK(holds(joined, table(kRowCount, 1176,
                            [](int64_t i, int64_t j) { return label_of(j < 776 ? i * 776 + j : i * 400 + j - 776); })));
}

HARDWARE_TEST("data movement: a large scan down a few columns") {
  constexpr int64_t kLength = 1'100'000;
  const Tensor row = arange(kLength, {}, device).unsqueeze(1);
  const Tensor column = arange(16, {}, device);
  const Tensor x = (row + column).realize();
  CHECK(holds(count_nonzero(x.cumsum(0) * 2 != (row + 1) * (row + column * 2)), {0}));
}

DEVICE_TEST("data movement: such a scan is not stored, though no block divides its length") {
  if (device == kCpu) return;
  const Device machine =
      device == kSim ? add_simulator({.multiprocessors = 4, .threads_per_multiprocessor = 1024}) : device;
  const Reducer latest("latest", {-1},
                       [](const Tensors& a, const Tensors& b) { return Tensors{where(b[0] < 0, a[0], b[0])}; });
  // Primes, of which the first is one more than a multiple of the block.
  for (const int64_t length : device == kSim ? Shape{25601, 25013} : Shape{1602817, 1600033}) {
    INFO("length ", length);
    const Tensor row = arange(length, {}, machine).unsqueeze(1);
    const Tensor column = arange(11, {}, machine).realize();
    const Tensor x = (row + column).realize();
    const Tensor twice = x.cumsum(0) * 2 - column;
    const Tensor earlier = scan({x}, latest, {.dim = 0, .exclusive = true})[0];
    CHECK(explain(twice, earlier).temporary_bytes < bytes_of(x) / 8);
    CHECK(explain(twice).kernels.size() > 2);
    realize(twice, earlier);
    CHECK(holds(count_nonzero(twice != (row + 1) * (row + column * 2) - column), {0}));
    CHECK(holds(count_nonzero(earlier != where(row == 0, -1, x - 1)), {0}));
  }
}

TEST_CASE("data movement: aligned pieces move as whole vectors") {
  const Tensor x = stand_in({4096, 1024}, DType::BFloat16);
  const Tensor y = stand_in({4096, 200}, DType::BFloat16);
  CHECK(moves_vectors(cat({x, y, x}, 1)));
  CHECK(moves_vectors(cat({-x.slice(1, 512), x.slice(1, 0, 512)}, 1) * x));
  CHECK(moves_vectors(pad(y, {8, 48, 1, 2})));
  CHECK(moves_vectors(x.slice(1, 1, 1024, 2) + x.slice(1, 0, 1024, 2)));
  CHECK(moves_vectors(x.transpose(0, 1).contiguous()));
  CHECK(!moves_vectors(pad(y, {1, 7})));
}

TEST_CASE("data movement: what is the same along a row does not narrow its vectors") {
  const Tensor x = stand_in({512, 4096}, DType::BFloat16);
  for (const Tensor& y :
       {index_select(x, 0, stand_in({9000}, DType::Int64)), (x * stand_in({512, 1}, DType::Float64).to(x.dtype()))}) {
    const Explanation plan = explain(y);
    REQUIRE(plan.kernels.size() == 1);
    CHECK(plan.kernels[0].length == 4096);
    CHECK(plan.kernels[0].layout.extent(1, Level::Vector) == 8);
  }
}

}  // namespace
}  // namespace onepass::testing
