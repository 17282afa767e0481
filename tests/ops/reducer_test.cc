#include <algorithm>

#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

Tensors add_each(const Tensors& a, const Tensors& b) {
  Tensors sums;
  for (size_t i = 0; i < a.size(); ++i) sums.push_back(a[i] + b[i]);
  return sums;
}

/// The state (a, b) is the map h -> a * h + b.
Tensors compose(const Tensors& first, const Tensors& then) {
  return {first[0] * then[0], first[1] * then[0] + then[1]};
}

/// The state is (max, the sum of exp(x - max)).
Tensors merge_exponentials(const Tensors& a, const Tensors& b) {
  const Tensor top = maximum(a[0], b[0]);
  const Tensor shift = where(isinf(top), 0, top);
  return {top, a[1] * exp(a[0] - shift) + b[1] * exp(b[0] - shift)};
}

Tensors summarise_exponentials(const Reducer::Tile& tile) {
  const Tensor top = tile.amax(tile[0]);
  return {top, tile.sum(tile[1] * exp(tile[0] - where(isinf(top), 0, top)))};
}

DEVICE_TEST("reduce: the two greatest values") {
  const Reducer top2("top2", {-kInf, -kInf}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {maximum(a[0], b[0]), maximum(minimum(a[0], b[0]), maximum(a[1], b[1]))};
  });
  const Tensor x = to_tensor(random_array({3, 700}, 1), DType::Float32, device);
  const Tensors best = reduce({x, full_like(x, -kInf)}, top2, {.dim = -1});
  CHECK(explain(best).kernels.size() == 1);
  realize(best);
  Values sorted = x.to_vector<double>();
  for (auto row = sorted.begin(); row != sorted.end(); row += 700) std::sort(row, row + 700, std::greater());
  CHECK(matches(best[0], {{3}, {sorted[0], sorted[700], sorted[1400]}}));
  CHECK(matches(best[1], {{3}, {sorted[1], sorted[701], sorted[1401]}}));

  const Tensor negative = vector_on(device, {-5, -3, -9}, DType::Int32);
  CHECK(holds(reduce({negative, full_like(negative, INT32_MIN)}, top2)[1], {-5}));
}

DEVICE_TEST("reduce: a masked mean") {
  const Reducer totals("totals", {0, 0}, add_each);
  const Tensor x = tensor(Values{1, kNan, 3, 4, 5, 9}, {3, 2}, DType::Float32, device);
  const Tensor one = ones({}, DType::Int32, device);
  const Tensors state = reduce({x, one}, totals, {.dim = 0, .keepdim = true, .condition = !isnan(x)});
  CHECK(state[1].dtype() == DType::Int32);
  CHECK(matches(state[0] / state[1], {{1, 2}, {3, 6.5}}));
}

DEVICE_TEST("reduce: positions as a source") {
  const Reducer last_least("last_least", {kInf, -1}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {minimum(a[0], b[0]), where((a[0] < b[0]) | ((a[0] == b[0]) & (a[1] > b[1])), a[1], b[1])};
  });
  Values values(600, 1);
  values[7] = values[250] = values[310] = 0;
  const Tensor x = tensor(values, {2, 300}, DType::Float32, device);
  CHECK(holds(reduce({x, arange(300, std::nullopt, device)}, last_least, {.dim = 1})[1], {250, 10}));
}

DEVICE_TEST("reduce: init enters once, and 16-bit floats are carried in float32") {
  const Reducer total("total", {0}, add_each);
  const Tensor x = ones({2, 3072}, DType::BFloat16, device).realize();
  const Tensor from_tensor = reduce({x}, total, {.dim = 1, .init = {vector_on(device, {1024, -3071})}})[0];
  CHECK(from_tensor.dtype() == DType::BFloat16);
  CHECK(holds(from_tensor, {4096, 1}));
  CHECK(holds(reduce({x}, total, {.init = {-6143}})[0], {1}));
  CHECK(matches(reduce({x.slice(1, 0, 0)}, total, {.dim = 1, .init = {7}})[0], {{2}, {7, 7}}));
  CHECK(matches(reduce({x[0][0]}, total, {.dim = 0, .keepdim = true})[0], {{}, {1}}));
}

DEVICE_TEST("reduce: logsumexp, merged element by element and tile by tile") {
  const Reducer plain("lse", {-kInf, 0}, merge_exponentials);
  const Reducer tiled("lse", {-kInf, 0}, merge_exponentials, summarise_exponentials);
  const Reducer folded("lse", {-kInf, 0}, merge_exponentials, [&](const Reducer::Tile& tile) {
    return tile.fold(plain, {tile[0], tile[1]});
  });
  Array array = random_array({3, 1001}, 2, 1000, 3);
  std::fill_n(array.values.begin(), 1900, -kInf);
  const Tensor x = to_tensor(array, DType::Float32, device);
  for (const Reducer& reducer : {plain, tiled, folded}) {
    const Tensors state = reduce({x, ones_like(x)}, reducer, {.dim = 1});
    CHECK(matches(state[0] + log(state[1]), reference("logsumexp", to_array(x), {1})[0], {1e-6}));
  }
}

DEVICE_TEST("scan: a linear recurrence, in each direction, with and without each element") {
  constexpr int kSteps = 777;
  const Reducer recurrence("recurrence", {1, 0}, compose);
  const Array a = random_array({2, kSteps}, 3, 0.9, 0.05);
  const Array b = random_array({2, kSteps}, 4);
  const Tensors sources = {to_tensor(a, DType::Float64, device), to_tensor(b, DType::Float64, device)};
  const Values start = {5, -5};
  for (const bool reverse : {false, true}) {
    for (const bool exclusive : {false, true}) {
      INFO("reverse ", reverse, ", exclusive ", exclusive);
      Array expected = b;
      for (int row = 0; row < 2; ++row) {
        double h = start[row];
        for (int step = 0; step < kSteps; ++step) {
          const int at = row * kSteps + (reverse ? kSteps - 1 - step : step);
          const double before = std::exchange(h, a.values[at] * h + b.values[at]);
          expected.values[at] = exclusive ? before : h;
        }
      }
      const ScanOptions options{.reverse = reverse, .exclusive = exclusive, .init = {0, vector_on(device, start)}};
      CHECK(matches(scan(sources, recurrence, options)[1], expected, {1e-11, 1e-11}));
    }
  }
}

DEVICE_TEST("scan: columns, a condition, and degenerate shapes") {
  const Reducer total("total", {0}, add_each);
  const Tensor x = counting({3, 2}, device, DType::Int32);
  CHECK(holds(scan({x}, total, {.dim = 0, .condition = x != 2})[0], {0, 1, 0, 4, 4, 9}));
  CHECK(matches(scan({x[1][1]}, total)[0], {{}, {3}}));
  CHECK(matches(scan({x[1][1]}, total, {.exclusive = true})[0], {{}, {0}}));
  CHECK(matches(scan({x.slice(0, 3)}, total, {.dim = 0})[0], {{0, 2}, {}}));
}

TEST_CASE("reducer: it is traced once for each list of dtypes") {
  int traces = 0;
  const Reducer total("total", {0}, [&](const Tensors& a, const Tensors& b) { return ++traces, add_each(a, b); });
  reduce({counting({4}, Device::cpu())}, total);
  scan({counting({2, 3}, Device::sim(), DType::BFloat16)}, total);
  CHECK(traces == 1);
  reduce({counting({4}, Device::cpu(), DType::Int64)}, total);
  CHECK(traces == 2);
}

TEST_CASE("reducer: misuse is refused at the call") {
  const Tensor x = counting({2, 3}, Device::cpu());
  const auto with = [&](const std::function<Tensor(const Tensor&, const Tensor&)>& f) {
    return reduce({x},
                  Reducer("mine", {0}, [&](const Tensors& a, const Tensors& b) { return Tensors{f(a[0], b[0])}; }));
  };
  CHECK_REFUSED(with([](auto& a, auto& b) { return a.item() > 0 ? a : b; }), "no value");
  CHECK_REFUSED(with([](auto& a, auto& b) { return (a + b).realize(); }), "realize", "no value");
  CHECK_REFUSED(with([](auto& a, auto& b) { return a < b; }), "mine", "bool", "float32");
  CHECK_REFUSED(with([&](auto& a, auto& b) { return a + b + x[0][1]; }), "mine", "another tensor");
  CHECK_REFUSED(with([](auto& a, auto& b) { return a.sum() + b; }), "mine", "sum");

  Tensor escaped;
  with([&](auto& a, auto& b) { return escaped = a + b; });
  CHECK_REFUSED((x + escaped).realize(), "no value");
  CHECK_REFUSED(with([&](auto& a, auto&) { return a + escaped; }), "different functions");

  const Reducer total("total", {0}, add_each);
  const Reducer unfolded("unfolded", {0}, add_each, [](const Reducer::Tile& tile) { return Tensors{tile[0]}; });
  CHECK_REFUSED(reduce({x}, unfolded), "unfolded", "tile[0]");
  CHECK_REFUSED(reduce({x, x}, total), "reduce", "total", "2 sources");
  CHECK_REFUSED(reduce({x}, total, {.dim = 2}), "reduce", "axis 2");
  CHECK_REFUSED(reduce({x}, total, {.condition = x}), "reduce", "bool");
  CHECK_REFUSED(scan({x}, total, {.init = {x}}), "scan", "f32[2, 3]", "[2]");
  CHECK_REFUSED(Reducer("none", {}, add_each), "none", "identity");
}

}  // namespace
}  // namespace onepass::testing
