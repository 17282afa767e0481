// Sums that wait for a maximum: which of them take one pass, and that masks leave them finite.

#include <cfloat>

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

/// A term as a function of x - max(x), for tensors and for float64.
struct Weight {
  const char* name;
  Tensor (*of_tensor)(const Tensor& shifted, const Tensor& temperature);
  double (*of_number)(double shifted, double temperature);
};

#define WEIGHT(...)                                                                                                  \
  Weight {                                                                                                           \
#__VA_ARGS__, [](const Tensor& d,                                                                                \
                     [[maybe_unused]] const Tensor&                                                                  \
                         t) { return __VA_ARGS__; }, [](double d, [[maybe_unused]] double t) { return __VA_ARGS__; } \
  }

const std::vector<Weight>& weights() {
  using std::exp;
  using std::exp2;
  static const std::vector<Weight> all = {WEIGHT(exp2(d)),        WEIGHT(exp(d / 0.7)),
                                          WEIGHT(exp(d / t)),     WEIGHT(exp2(t * d + 1)),
                                          WEIGHT(exp(d * -0.25)), WEIGHT(-exp(d / t) * (d / t))};
  return all;
}

TEST_CASE("merge: a sum of weights in any base and at any temperature reads a long row once") {
  const Tensor x = stand_in({4, 1 << 25});
  const Tensor t = stand_in({4, 1});
  for (const Weight& weight : weights()) {
    INFO(std::string(weight.name));
    const Explanation plan = explain(weight.of_tensor(x - x.amax(1, true), t).sum(1));
    CHECK(plan.kernels.size() == 1);
    CHECK(bytes_read(plan) <= bytes_of(x) + bytes_of(t));
  }
}

DEVICE_TEST("merge: such a sum is right, with a large offset and with a negative temperature") {
  constexpr int64_t kLength = 3001;
  const Tensor x = to_tensor(random_array({3, kLength}, 5, 10000), DType::Float32, device);
  const Values temperatures = {0.5, 3, -4};
  const Tensor t = to_tensor({{3, 1}, temperatures}, DType::Float32, device);
  const Array values = to_array(x);
  const Values maxima = reference("amax", values, {1}, true)[0].values;
  for (const Weight& weight : weights()) {
    INFO(std::string(weight.name));
    Values sums(3);
    for (size_t i = 0; i < values.values.size(); ++i)
      sums[i / kLength] += weight.of_number(values.values[i] - maxima[i / kLength], temperatures[i / kLength]);
    CHECK(holds(weight.of_tensor(x - x.amax(1, true), t).sum(1), sums, {2e-5, 0}));
  }
}

DEVICE_TEST("merge: weights that are stored beside their sum are 0 where a row has an infinity elsewhere") {
  Array values = random_array({4, 1024}, 1);
  values.values[5] = kInf;
  const Tensor x = to_tensor(values, DType::Float32, device);
  const Tensor weights = exp(x - x.amax(-1, true), /*fastmath=*/true);
  realize(weights, weights.sum(-1));
  CHECK(holds((weights[0] == 0).sum(), {1023}));
}

DEVICE_TEST("merge: an infinite factor at a nonzero weight makes the sum infinite") {
  constexpr int64_t kLength = 3001;
  const Tensor x = to_tensor(random_array({kLength}, 1), DType::Float32, device);
  Array masked = random_array({kLength}, 2);
  std::fill_n(masked.values.begin() + 500, 1500, -kInf);
  const Tensor y = to_tensor(masked, DType::Float32, device);
  CHECK(holds((x.softmax(0) * y).sum(), {-kInf}));
  CHECK(holds((x.softmax(0) * (x.log_softmax(0) - y.log_softmax(0))).sum(), {kInf}));
}

DEVICE_TEST("merge: an infinite factor of the whole row meets each weight") {
  const Tensor x = to_tensor({{2, 2}, {1, -kInf, 1, 2}}, DType::Float32, device);
  const Tensor factor = to_tensor({{2, 1}, {-kInf, -kInf}}, DType::Float32, device);
  CHECK(holds((exp(x - x.amax(1, true)) * factor).sum(1), {NAN, -kInf}));
}

DEVICE_TEST("merge: a temperature whose reciprocal overflows leaves the maxima") {
  const Tensor x = to_tensor({{3, 3}, {1, 5, 5, 1, 2, 3, 1, 2, 3}}, DType::Float32, device);
  const Tensor t = to_tensor({{3, 1}, {1e-40, 1e-39, 0}}, DType::Float32, device);
  CHECK(holds(exp((x - x.amax(1, true)) / t).sum(1), {2, 1, NAN}));
  CHECK(holds(exp((x - x.amax(1, true)) / 1e-40).sum(1), {2, 1, 1}));
}

DEVICE_TEST("merge: two masked factors each meet the weight of 0") {
  Values logits(2048, -FLT_MAX);
  logits[5] = logits[2000] = 3;
  const Tensor x = to_tensor({{2048}, logits}, DType::Float32, device);
  CHECK(holds((x.softmax(0) * x * x).sum(), {9}, {1e-6, 0}));
  CHECK(holds((x.softmax(0) * x * x.log_softmax(0)).sum(), {3 * std::log(0.5)}, {1e-6, 0}));
}

DEVICE_TEST("merge: masks of the least finite number leave a weighted sum finite") {
  constexpr int64_t kLength = 2048;
  for (const auto& [dtype, least] :
       {std::pair(DType::Float32, -double{FLT_MAX}), std::pair(DType::Float64, -DBL_MAX)}) {
    // The first row keeps its head, the second its tail, and the third nothing.
    const auto masked = [&, dtype = dtype, least = least](unsigned seed) {
      Array x = random_array({3, kLength}, seed);
      for (int64_t i = 0; i < std::ssize(x.values); ++i) {
        if (i >= 100 && (i < 2 * kLength - 100 || i >= 2 * kLength)) x.values[i] = least;
      }
      return to_tensor(x, dtype, device);
    };
    const Tensor x = masked(1);
    const Tensor y = masked(2);
    const Tensor unmasked = to_tensor(random_array({3, kLength}, 3), dtype, device);
    for (const Tensor& logits : {x, unmasked}) {
      const auto factors = [&] { return Tensors{x, y.log_softmax(1), logits.log_softmax(1) - y.log_softmax(1)}; };
      for (size_t i = 0; i < 3; ++i) {
        const Values p = to_array(logits.softmax(1)).values;
        const Values f = to_array(factors()[i]).values;
        std::array<long double, 3> sums = {};
        for (size_t at = 0; at < p.size(); ++at) sums.at(at / kLength) += static_cast<long double>(p[at]) * f[at];
        Values expected;
        for (const long double sum : sums)
          expected.push_back(static_cast<double>(std::clamp<long double>(sum, least, -least)));
        CHECK(holds((logits.softmax(1) * factors()[i]).sum(1), expected, {1e-4, 1e-4}));
      }
    }
  }
}

DEVICE_TEST("merge: one huge value does not overflow the mean of a co-moment") {
  const Tensor x = vector_on(device, {0, 0, 0, 0, 0});
  const Tensor y = vector_on(device, {-1, 0, 1, 3, 3e38});
  CHECK(holds(sum((x - mean(x)) * (y - mean(y))), {0}));
  CHECK(holds(var(y), {kInf}));
}

DEVICE_TEST("merge: a co-moment keeps the least difference of one variable beside a large one of the other") {
  const Tensor x = vector_on(device, {0, 0, 0x1p40, 0x1p40}).view({2, 2});
  const Tensor y = vector_on(device, {-0x1p-149, -0x1p-149, 0x1p-149, 0x1p-149}).view({2, 2});
  const Tensor terms = (x - mean(x, 0, true)) * (y - mean(y, 0, true));
  const char* one_at_a_time = device == kCpu ? "[][loop 2]" : "[lane 32][loop 2]";
  CHECK(holds(pin(sum(terms, 0), RegisterLayout::parse(one_at_a_time)), {0x1p-109, 0x1p-109}));
}

DEVICE_TEST("merge: a co-moment does not multiply the rounding of one mean by the spread of the other variable") {
  for (const auto& [offset, step] : {std::pair(0.0, 0x1p-149), std::pair(1.0, 0x1p-23), std::pair(0x1p20, 0.125)}) {
    for (const int64_t length : {3, 300, 70000}) {
      Values large;
      Values close;
      for (int64_t i = 0; i < length; ++i) {
        large.push_back(std::ldexp(static_cast<double>(i % 3 - 1), 40));
        close.push_back(i % 3 == 2 ? offset + step : offset);
      }
      const double expected = std::ldexp(step * static_cast<double>(length) / 3, 40);
      CAPTURE(expected);
      const Tensor x = vector_on(device, large);
      const Tensor y = vector_on(device, close);
      // One element at a time, so that every mean is a running one.
      const RegisterLayout layout = RegisterLayout::parse(device == kCpu ? "[][]" : "[][lane 32]");
      for (const Tensor& terms : {(x - mean(x)) * (y - mean(y)), (y - mean(y)) * (x - mean(x))}) {
        CHECK(holds(sum(terms), {expected}, {1e-4, 0}));
        CHECK(holds(pin(sum(terms), layout), {expected}, {1e-3, 0}));
      }
    }
  }
}

DEVICE_TEST("merge: a co-moment is finite where the difference of two values is not") {
  for (const int64_t length : {2, 5, 300, 70000}) {
    for (const int64_t place : {int64_t{1}, length - 1}) {
      CAPTURE(length);
      CAPTURE(place);
      const Tensor at = arange(0, length, 1, DType::Int64, device);
      const Tensor x = ((at == 0).to(DType::Float32) - (at == place).to(DType::Float32)).realize();
      const Tensor y = (x * 3e38).realize();
      const Tensor small = (x * 0.25).realize();
      CHECK(holds(sum((small - mean(small)) * (y - mean(y))), {1.5e38}, {1e-5, 0}));
      CHECK(holds(var(y), {kInf}));
    }
  }
}

DEVICE_TEST("merge: a co-moment is finite where that of some of its elements is not") {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const double huge = dtype == DType::Float32 ? 3e38 : 1.6e308;
    for (const int64_t run : {1, 8, 20000}) {
      CAPTURE(huge);
      CAPTURE(run);
      // Each huge x has a y that is near the mean of all, but far from that of its neighbours.
      const Tensor at = arange(0, 4 * run, 1, DType::Int64, device);
      const auto spike = [&](int64_t place) { return (at == place).to(dtype); };
      const Tensor x = ((spike(run) - spike(3 * run)) * huge).realize();
      const Tensor y =
          (((at < run).to(dtype) - (at > 3 * run).to(dtype) - spike(2 * run)) * 16 + spike(run) / 2).realize();
      const Tensor total = sum((x - mean(x)) * (y - mean(y)));
      const char* one_at_a_time = device == kCpu ? "[][]" : "[lane 32][]";
      CHECK(holds(run == 1 ? pin(total, RegisterLayout::parse(one_at_a_time)) : total, {huge / 2}, {1e-4, 0}));
    }
  }
}

}  // namespace
}  // namespace onepass::testing
