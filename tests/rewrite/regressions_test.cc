// Faults that the fuzzer has found, each as a small program.

#include <algorithm>

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

/// A layout with vectors of four rows.
RegisterLayout four_rows(Device device) {
  return RegisterLayout::parse(device == Device::cpu() ? "[vector 4][]" : "[vector 4, lane 4][lane 8]");
}

DEVICE_TEST("regressions: a vector of rows stores one element when there is one row") {
  CHECK(holds(pin(vector_on(device, {1, 2}).sum(), four_rows(device)), {3}));
}

DEVICE_TEST("regressions: lanes that gather the same element do not read its neighbours") {
  const Tensor x = counting({3}, device).reshape({3, 1}).expand({3, 16});
  Values expected(64, -1);
  for (size_t row = 0; row < 3; ++row) std::fill_n(&expected[16 * (row + 1)], 16, row);
  CHECK(holds(x.pad({0, 0, 1, 0}, -1), expected));
}

TEST_CASE("regressions: short columns of 8-byte elements keep a vector of at least one") {
  const Tensor x = counting({32, 17}, Device::sim(), DType::Int64);
  const Tensor products = x * x.flip(0);
  const Tensor greatest = products.amax(0).realize();
  CHECK(matches(greatest, reference("amax", to_array(products), {0})[0]));
}

TEST_CASE("regressions: idle threads do not read an element that is updated in place") {
  const Tensor x = vector_on(Device::sim(), {1});
  x += 1;
  CHECK(holds(x, {2}));
}

TEST_CASE("regressions: a merged sum keeps the cancellation of a large offset") {
  const Tensor x = vector_on(Device::sim(), {10000.685546875, 9999.818359375});
  const Tensor summand = exp(x - x.amax(0)) * (x.log_softmax(0) - (x - x.inf_norm(0)));
  const double total = 1 + std::exp(-0.8671875);
  CHECK(holds(summand.sum(), {-total * std::log(total)}, {1e-5}));
}

DEVICE_TEST("regressions: a bad index is reported even where every choice has the same value") {
  const Tensor index = tensor(std::vector<int64_t>{5, 0}, {2, 1}, DType::Int64, device);
  CHECK_REFUSED(ones({2, 3}, DType::Float32, device).gather(1, index).to_vector<double>(), "5");
  CHECK_REFUSED(ones({2, 1}, DType::Float32, device).realize().gather(1, index).to_vector<double>(), "5");
}

DEVICE_TEST("regressions: extremes of negated integers keep every sign") {
  for (const DType dtype : {DType::Int8, DType::Int32}) {
    const Tensor x = round(randn({16, 64}, DType::Float32, device, 1) * 30).to(dtype).realize();
    const Tensor zero = zeros_like(x).realize();
    const auto extremes = [](const Tensor& y) {
      const Tensor lesser = where(y[0] < y[1], y[0], y[1]);
      return cat({y.argmin(0), y.to(DType::Int64).amax(0), y.amin(1), where(lesser < y[2], lesser, y[2])});
    };
    for (const auto& negated : std::initializer_list<std::function<Tensor()>>{
             [&] { return -x; }, [&] { return zero - zero - x; }, [&] { return abs(x); }})
      CHECK(holds(extremes(negated()), extremes(negated().realize()).to_vector<double>()));
  }
}

TEST_CASE("regressions: a GPU's assembler is shown no negation beneath an integer extreme") {
  const Tensor x = empty({16, 64}, DType::Int32, kSim);
  const auto is_hidden = [](const Tensor& y) {
    return explain(y.amin(0)).kernels.at(0).source.find("^ extent") != std::string::npos;
  };
  CHECK(is_hidden(-x));
  CHECK(!is_hidden(x));
}

DEVICE_TEST("regressions: a large state is one kernel, which prints its combiner only a few times") {
  constexpr int kCount = 40;
  const Reducer greatest("greatest", std::vector<Scalar>(kCount, -kInf), [](const Tensors& a, const Tensors& b) {
    Tensors merged;
    for (int i = 0; i < kCount; ++i) {
      merged.push_back(maximum(a[i], b[i]));
      for (int j = 0; j < i; ++j) merged[i] = maximum(merged[i], minimum(a[j], b[i - 1 - j]));
    }
    return merged;
  });
  const Tensor x = to_tensor(random_array({2, 300}, 1), DType::Float32, device);
  Tensors sources(kCount, full_like(x, -kInf));
  sources[0] = x;
  const Tensors results = reduce(sources, greatest, {.dim = 1});
  const Explanation plan = explain(results);
  REQUIRE(plan.kernels.size() == 1);
  constexpr int kMinima = kCount * (kCount - 1) / 2;
  CHECK(occurrences(plan.kernels[0].source, "min_") <= 3 * kMinima);
  realize(results);
  Values row = x[1].to_vector<double>();
  std::ranges::sort(row, std::greater());
  for (int i = 0; i < kCount; ++i) CHECK(results[i][1].item() == row[i]);
}

DEVICE_TEST("regressions: a result that turns out not to depend on its column's total is stored once") {
  const Tensor x = vector_on(device, {1, 0, 2, -3, 1, -3}).view({2, 3});
  const Tensor rows = x.sum(1);
  const Tensor only_choice = multinomial(softmax(x.sum(0).unsqueeze(1), 1), 1, false, 0);
  realize(rows, only_choice);
  CHECK(holds(rows, {3, -5}));
  CHECK(holds(only_choice, {0, 0, 0}));
}

DEVICE_TEST("regressions: a cluster sends no part of a state while an earlier one is still due") {
  const Tensor x = to_tensor(random_array({3, 384}, 1), DType::Float32, device);
  const auto centred = [](const Tensor& t) { return t - t.mean(1, true); };
  const auto moment = [&](const Tensor& t) {
    const Tensor shifted = centred(t - (exp((t - t.amax(1, true)) / 0.375) * t.log_softmax(1)).sum(1, true));
    return (shifted * centred(shifted)).sum(1);
  };
  const RegisterLayout layout = RegisterLayout::parse(device == kCpu ? "[][]" : "[][lane 32, register 3, cluster 4]");
  CHECK(holds(pin(moment(x), layout), (var(x, 1) * 383).to_vector<double>(), {1e-4, 0}));
}

TEST_CASE("regressions: on sim, kernels with the same source may differ in how their rows are aligned") {
  const Device device = Device::parse("sim");
  const auto layout = RegisterLayout::parse("[vector 8, lane 4][lane 8, register 2, warp 2, cluster 4]");
  for (const int64_t rows : {36, 33}) {
    const Tensor x = to_tensor({{2, rows}, Values(2 * rows, 1)}, DType::Float32, device);
    CHECK(holds(pin(x.cumprod(0), layout), Values(2 * rows, 1)));
  }
}

}  // namespace
}  // namespace onepass::testing
