// What the CPU does with vectors, against the host's own scalars.

#include <bit>
#include <limits>
#include <numeric>

#include "tests/support/process.h"
#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

using enum DType;

Tensor in_lanes(const Tensor& x, int lanes) { return pin(x, RegisterLayout({{}, {{lanes, Level::Vector}}})); }

/// The same bits, unless both are NaN.
bool identical(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.to_vector<double>(), b.to_vector<double>(), [](double x, double y) {
    return std::isnan(x) ? std::isnan(y) : std::bit_cast<uint64_t>(x) == std::bit_cast<uint64_t>(y);
  });
}

/// Floats of every sign and size, many of them near 1, and the special ones.
template <class Float, class Word>
std::vector<Float> all_sorts() {
  using Limits = std::numeric_limits<Float>;
  constexpr Word kCount = 100'003;
  std::vector<Float> all = {
      0, -Float{0}, 1, Limits::infinity(), -Limits::infinity(), Limits::max(), Limits::denorm_min()};
  for (Word i = 0; i < kCount; ++i) {
    const Float fraction = static_cast<Float>(i) / kCount;
    all.insert(all.end(), {std::bit_cast<Float>(i * (~Word{0} / kCount)), 2 * fraction, 1500 * fraction - 750});
  }
  return all;
}

/// The largest error in units of the last place; infinite if a special value or a sign is wrong.
template <class Float>
double worst_ulps(const std::vector<Float>& x, const Tensor& results, long double (*exact)(long double)) {
  const std::vector<Float> y = results.to_vector<Float>();
  double worst = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const long double expected = exact(x[i]);
    const auto rounded = static_cast<Float>(expected);
    if (std::isnan(rounded) && std::isnan(y[i])) continue;
    if (std::isnan(rounded) || std::isnan(y[i]) || std::signbit(rounded) != std::signbit(y[i])) return kInf;
    if (rounded == y[i]) continue;
    if (std::isinf(rounded)) return kInf;
    const Float ulp = std::abs(rounded - std::nextafter(rounded, static_cast<Float>(rounded == 0)));
    worst = std::max(worst, static_cast<double>(std::abs(y[i] - expected) / ulp));
  }
  return worst;
}

TEST_CASE("c: exp, log and tanh are accurate everywhere, and alike at every width [cpu]") {
  const std::vector<float> floats = all_sorts<float, uint32_t>();
  const Tensor x = tensor(floats, Float32, Device::cpu());
  CHECK(worst_ulps(floats, exp(x), expl) < 2);
  CHECK(worst_ulps(floats, log(x), logl) < 2);
  CHECK(worst_ulps(floats, log10(x), log10l) < 2);
  CHECK(worst_ulps(floats, tanh(x), tanhl) < 2);
  const auto mixed = [&] { return exp(x) + log(abs(x)) + log10(abs(x)) + tanh(x) + exp(x, true); };
  CHECK(identical(mixed(), in_lanes(mixed(), 1)));
  CHECK(identical(mixed(), in_lanes(mixed(), 2)));

  const std::vector<double> doubles = all_sorts<double, uint64_t>();
  CHECK(worst_ulps(doubles, exp(tensor(doubles, Float64, Device::cpu())), expl) < 2);
}

TEST_CASE("c: the logarithm of a power of ten is whole [cpu]") {
  Values powers;
  Values exponents;
  for (int exponent = -37; exponent <= 38; ++exponent) {
    powers.push_back(std::pow(10.0, exponent));
    exponents.push_back(exponent);
  }
  CHECK(identical(log10(vector_on(Device::cpu(), powers)), vector_on(Device::cpu(), exponents)));
}

TEST_CASE("c: fmod is exact, also beside a multiple and for any size of quotient [cpu]") {
  const std::vector<float> floats = all_sorts<float, uint32_t>();
  std::vector<float> dividends;
  std::vector<float> divisors;
  std::vector<float> expected;
  for (size_t i = 0; i < floats.size(); ++i) {
    const float y = floats[i];
    const float multiple = y * static_cast<float>(i * i % (size_t{2} << i % 26));
    for (const float x : {floats[i * 7919 % floats.size()], floats[i % 7], multiple, std::nextafter(-multiple, 0.0F)}) {
      dividends.push_back(x);
      divisors.push_back(y);
      expected.push_back(std::fmod(x, y));
    }
  }
  const auto on_cpu = [](const std::vector<float>& values) { return tensor(values, Float32, Device::cpu()); };
  CHECK(identical(fmod(on_cpu(dividends), on_cpu(divisors)), on_cpu(expected)));
}

TEST_CASE("c: a vector of floats becomes integers as each float would alone [cpu]") {
  for (const double edge : {100.5, 0x1p31 - 0.5, 0x1p31, 0x1p32 + 3, 0x1p63, kNan}) {
    const Values values = {edge, 0.99, -0.99, -7.5, 1, 2, 3, 4, -edge, 300.9, -40'000.1, 0x1p30, 5, 6, 7, 8};
    for (const DType from : {Float32, Float64}) {
      const Tensor x = vector_on(Device::cpu(), values, from);
      for (const DType to : {UInt8, Int16, Int32, Int64}) {
        INFO(edge, " from ", std::string(name_of(from)), " to ", std::string(name_of(to)));
        CHECK(all(in_lanes(x.to(to), 8).realize() == in_lanes(x.to(to), 1).realize()).item<bool>());
      }
    }
  }
}

TEST_CASE("c: the rough exponential keeps the values that a softmax depends on [cpu]") {
  CHECK(holds(exp(vector_on(Device::cpu(), {0, -kInf, -200, 200, kInf, kNan}), true), {1, 0, 0, kInf, kInf, kNan}));
  std::vector<float> floats = all_sorts<float, uint32_t>();
  std::erase_if(floats, [](float v) { return v < -86; });
  CHECK(worst_ulps(floats, exp(tensor(floats, Float32, Device::cpu()), true), expl) < 8);
}

TEST_CASE("c: 16-bit floats convert as they do on the host [cpu]") {
  std::vector<int16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), std::numeric_limits<int16_t>::min());
  for (const DType half : {Float16, BFloat16}) {
    const Tensor all = bitcast(tensor(patterns, Int16, Device::cpu()), half).realize();
    // Halfway between neighbours, and to either side of that.
    std::vector<float> floats = all_sorts<float, uint32_t>();
    const Values values = all.to_vector<double>();
    for (size_t i = 1; i < values.size(); ++i) {
      const auto tie = static_cast<float>((values[i - 1] + values[i]) / 2);
      floats.insert(floats.end(), {tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    for (const int lanes : {1, 4, 16}) {
      INFO(std::string(name_of(half)), " in ", lanes, " lanes");
      CHECK(identical(in_lanes(all.to(Float32), lanes), all));
      CHECK(identical(in_lanes(tensor(floats, Float32, Device::cpu()).to(half), lanes),
                      tensor(floats, half, Device::cpu())));
    }
  }
}

TEST_CASE("c: vectors of every dtype agree with scalars [cpu]") {
  const Values values = {0, -0.0, 1, -1, 2.5, -7, 100, -128, 127, 255, 3e4, -2e9, 4e18, 1e-40, kInf, -kInf, kNan};
  const Tensor source = vector_on(Device::cpu(), values, Float64);
  const auto count = static_cast<int64_t>(values.size());
  for (const DType dtype : {Bool, UInt8, Int8, Int16, Int32, Int64, Float16, BFloat16, Float32, Float64}) {
    const Tensor typed = source.to(dtype).realize();
    const Tensor a = typed.unsqueeze(0).expand({count, count}).contiguous().flatten().realize();
    const Tensor b = typed.unsqueeze(1).expand({count, count}).contiguous().flatten().realize();
    const auto run = [&](int lanes) {
      Tensors results = {a + b, a * b, maximum(a, b), minimum(a, b), a < b, a <= b, a == b, where(a != b, a, b * b)};
      if (dtype != Bool) results.insert(results.end(), {a - b, -a, abs(a)});
      if (!is_float(dtype)) results.insert(results.end(), {a & b, a ^ b, ~a});
      for (const DType to : {Bool, Int8, Int16, Int64, Float32, Float64}) results.push_back((a + b).to(to));
      for (Tensor& result : results) result = in_lanes(result, lanes);
      realize(results);
      return results;
    };
    const Tensors scalars = run(1);
    const Tensors vectors = run(8);
    for (size_t i = 0; i < scalars.size(); ++i) {
      INFO(std::string(name_of(dtype)), ", result ", i);
      CHECK(identical(vectors[i], scalars[i]));
    }
  }
}

TEST_CASE("c: the sign of a scalar chooses between a vector and zeros [cpu]") {
  for (const DType dtype : {Int16, Int64, Float32}) {
    const Tensor x = arange(64, dtype, Device::cpu()).realize();
    for (const double sign : {-1, 1}) {
      const Tensor scalar = vector_on(Device::cpu(), {sign}, Int64);
      for (const int lanes : {8, 16}) {
        CHECK(identical(in_lanes(where(scalar < 0, zeros_like(x), x), lanes), x * (sign < 0 ? 0 : 1)));
        CHECK(identical(in_lanes(where(scalar < 0, x, zeros_like(x)), lanes), x * (sign < 0 ? 1 : 0)));
      }
    }
  }
}

TEST_CASE("c: a cast there and back loses what it would in two kernels [cpu]") {
  const Values values = {-0.25, 0.1, -0.0, 0.7, -1.3, 300.6, 16'777'217, -4e9, 1e-50, 1e50, 4e18, kNan};
  const Tensor source = vector_on(Device::cpu(), values, Float64).repeat({4});
  for (const DType dtype : {Int64, Float32, Float64}) {
    const Tensor x = source.to(dtype).realize();
    for (const char* layout : {"[][]", "[][register 2]", "[][register 4]", "[][vector 2]", "[][vector 8]"}) {
      for (const DType by_way_of : {Int32, Int64, Float32}) {
        INFO(std::string(name_of(dtype)), " by way of ", std::string(name_of(by_way_of)), " in ", std::string(layout));
        const Tensor fused = pin(x.to(by_way_of).to(dtype), RegisterLayout::parse(layout));
        CHECK(identical(fused, x.to(by_way_of).realize().to(dtype)));
      }
    }
  }
}

TEST_CASE("c: a vector may span several short segments [cpu]") {
  const Tensor x = arange(0, 24, 1, Float32, Device::cpu()).reshape({8, 3}).realize();
  const Tensor offsets = vector_on(Device::cpu(), {0, 1, 3, 3, 6, 8}, Int64);
  for (const char* layout : {"[vector 2][]", "[vector 4][]"}) {
    CHECK(holds(pin(segment_reduce(x, "sum", offsets, 0), RegisterLayout::parse(layout)),
                {0, 1, 2, 9, 11, 13, 0, 0, 0, 36, 39, 42, 39, 41, 43}));
  }
}

TEST_CASE("c: a long float32 cumsum does not drift [cpu]") {
  constexpr int64_t kLength = 3'000'001;
  for (const int64_t columns : {1, 2}) {
    const Tensor x = full({kLength, columns}, 0.1, Float32, Device::cpu()).contiguous().realize();
    CHECK(holds(cumsum(x, 0).select(0, kLength - 1), Values(columns, kLength * double{0.1F}), {3e-7}));
  }
}

TEST_CASE("c: one thread gives the same bits as many [cpu]") {
  const Tensor x = to_tensor(random_array({700, 1001}, 3), Float32, Device::cpu());
  const auto results = [&] { return Tensors{x.sum(), x.var(0), softmax(x.flatten(), 0)}; };
  const Tensors many = results();
  realize(many);
  // A forked child has no workers.
  CHECK(Child([&] { return static_cast<int>(!std::ranges::equal(results(), many, identical)); }).result() == 0);
}

}  // namespace
}  // namespace onepass::testing
