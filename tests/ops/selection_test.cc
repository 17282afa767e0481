#include <numeric>

#include "device/runtime.h"
#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

/// The positions of a stable sort of each row, from the greatest down, up to `count` of them.
Values top_positions(const Tensor& x, int64_t count) {
  const Values values = x.to_vector<double>();
  Values all;
  for (auto row = values.begin(); row != values.end(); row += x.size(-1)) {
    std::vector<int64_t> order(x.size(-1));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return row[i]; });
    all.insert(all.end(), order.begin(), order.begin() + count);
  }
  return all;
}

DEVICE_TEST("selection: each function is a method") {
  const Tensor x = vector_on(device, {3, 9, 1, 9, 4});
  CHECK(holds(x.sort().first, {1, 3, 4, 9, 9}));
  CHECK(holds(x.argsort(0, true), {1, 3, 4, 0, 2}));
  CHECK(holds(x.topk(2, 0, false).second, {2, 0}));
  CHECK(holds(x.kthvalue(5).second, {3}));
  CHECK(holds(x.median(0).second, {4}));
  CHECK(holds(x.median(), {4}));
  CHECK(holds(x.filter_logits({.top_k = 1}), {-kInf, 9, -kInf, 9, -kInf}));
  CHECK(holds(x.sample({.temperature = 0}), {1}));
  CHECK(holds(where(x == 1, 0, -kInf).sample(), {2}));
  CHECK(holds((x == 4).to(DType::Float32).multinomial(3, true), {4, 4, 4}));
}

TEST_CASE("selection: GPUs with small blocks, little shared memory or slow float64 agree") {
  for (const DeviceLimits& limits :
       {DeviceLimits{.multiprocessors = 2, .threads_per_block = 32, .blocks_per_cluster = 1, .fast_float64 = false},
        DeviceLimits{.threads_per_block = 64, .shared_bytes_per_block = 24 * 1024, .blocks_per_cluster = 2}}) {
    const Tensor x = round(to_tensor(random_array({2, 9001}, 1), DType::Float32, add_simulator(limits)) * 50).realize();
    for (const int64_t k : {3, 200, 9001}) CHECK(holds(x.topk(k).second, top_positions(x, k)));
    CHECK(holds(x.narrow(1, 0, 900).argsort(-1, true), top_positions(x.narrow(1, 0, 900), 900)));
    CHECK(holds(x.kthvalue(9001 - 4000).first, x.topk(4001).first.select(1, -1).to_vector<double>()));
    const SampleOptions options = {.temperature = 30, .top_k = 500, .top_p = 0.9, .seed = 2};
    CHECK(holds(x.sample(options), x.to(kCpu).sample(options).to_vector<double>()));
  }
}

DEVICE_TEST("selection: logits that come from their positions alone, in a long row of odd length") {
  constexpr int64_t kLength = 1031;
  for (const Device on :
       {device, add_simulator({.multiprocessors = 1, .threads_per_block = 32, .blocks_per_cluster = 1})}) {
    const Tensor x = arange(kLength, DType::Float32, on).view({1, -1}) / 100;
    const Tensor loaded = x.clone().realize();
    const Filters filters = {.top_k = 9, .top_p = 0.5};
    CHECK(holds(x.filter_logits(filters) + loaded, (loaded.filter_logits(filters) + loaded).to_vector<double>()));
  }
}

DEVICE_TEST("selection: a shortlist of many long rows gives the tokens that the whole rows do") {
  const Device small =
      add_simulator({.multiprocessors = 1, .threads_per_multiprocessor = 1024, .blocks_per_cluster = 1});
  const Device on = device.kind == Device::Kind::Sim ? small : device;
  const int64_t rows = device.kind == Device::Kind::Sim ? 6 : device.kind == Device::Kind::Cpu ? 24 : 1500;
  for (const int64_t length : {3072, 3001}) {
    const DType dtype = length % 2 == 0 ? DType::BFloat16 : DType::Float32;
    CAPTURE(length);
    // Rows with no ties, with some, with nothing else, and with fewer unmasked logits than are kept.
    const Tensor kind = arange(rows, DType::Int64, on).view({-1, 1}) % 4;
    const Tensor drawn = randn({rows, length}, DType::Float32, on, 1);
    const Tensor is_late = arange(length, DType::Int64, on) >= length - 3;
    const Tensor tied = where(kind == 1, round(drawn), where(kind == 2, 1, where(is_late, drawn, -kInf)));
    const Tensor x = where(kind == 0, drawn, tied).to(dtype).realize();
    const Tensor heat = (arange(rows, DType::Float32, on) % 3).realize();
    const Tensor five = full({rows}, 5, DType::Int64, on).realize();

    const Tensor tokens = x.sample({.temperature = heat, .top_k = 5, .top_p = 0.9, .seed = 3});
    const Tensor whole = x.sample({.temperature = heat, .top_k = five, .top_p = 0.9, .seed = 3});
    CHECK(explain(tokens).kernels.size() > explain(whole).kernels.size());
    CHECK(holds(tokens, whole.to_vector<double>()));

    const Tensor y = where(is_late & (kind < 2), -NAN, x).realize();
    const Tensor differs = isfinite(y.filter_logits({.top_k = 5, .min_p = 0.5})) !=
                           isfinite(y.filter_logits({.top_k = five, .min_p = 0.5}));
    CHECK(holds(count_nonzero(differs), {0}));
  }
}

DEVICE_TEST("selection: rows of one element, and no rows") {
  const Tensor column = counting({3, 1}, device);
  CHECK(holds(column.sort().first, {0, 1, 2}));
  CHECK(holds(column.median(1).second, {0, 0, 0}));
  CHECK(holds(column.sample({.top_k = 1, .top_p = 0.5}), {0, 0, 0}));
  const Tensor none = zeros({0, 5000}, DType::Float32, device);
  CHECK(none.topk(7).second.realize().shape() == Shape{0, 7});
  CHECK(none.median(1).first.realize().shape() == Shape{0});
  CHECK(none.sample({.top_p = 0.5}).realize().shape() == Shape{0});
  CHECK(none.filter_logits({.top_k = 2}).realize().shape() == Shape{0, 5000});
  CHECK(none.multinomial(2).realize().shape() == Shape{0, 2});
}

}  // namespace
}  // namespace onepass::testing
