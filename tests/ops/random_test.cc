#include <numbers>
#include <numeric>
#include <set>

#include "ops/internal/call.h"
#include "tests/support/plans.h"
#include "uop/threefry.h"

namespace onepass::testing {
namespace {

constexpr auto kPrecisions = std::to_array<std::pair<DType, int>>(
    {{DType::BFloat16, 8}, {DType::Float16, 11}, {DType::Float32, 24}, {DType::Float64, 53}});

/// What `rand` must give from position `first` on: the leading bits of each position's draw.
Values uniform_values(int64_t seed, int64_t count, int precision = 24, int64_t first = 0) {
  Values values;
  for (int64_t i = first; i < first + count; ++i)
    values.push_back(std::ldexp(static_cast<double>(threefry::bits(i, seed) >> (64 - precision)), -precision));
  return values;
}

double mean_power(const Values& values, int exponent) {
  double total = 0;
  for (const double value : values) total += std::pow(value, exponent);
  return total / static_cast<double>(values.size());
}

DEVICE_TEST("random: threefry gives the known answers of Random123") {
  const auto words = [](uint64_t first, uint64_t second) { return static_cast<int64_t>(second << 32 | first); };
  const std::vector counters = {words(0, 0), words(0xffffffff, 0xffffffff), words(0x243f6a88, 0x85a308d3)};
  const std::vector keys = {words(0, 0), words(0xffffffff, 0xffffffff), words(0x13198a2e, 0x03707344)};
  const std::vector answers = {words(0x6b200159, 0x99ba4efe), words(0x1cb996fc, 0xbb002be7),
                               words(0xc4923a9c, 0x483df7a0)};
  api::Call call("threefry");
  const UOps operands = {call.value(tensor(counters, DType::Int64, device)),
                         call.value(tensor(keys, DType::Int64, device))};
  CHECK(call.result(ir::elementwise(Op::Threefry, operands)).to_vector<int64_t>() == answers);
  for (size_t i = 0; i < answers.size(); ++i) CHECK(threefry::bits(counters[i], keys[i]) == answers[i]);
}

DEVICE_TEST("random: rand has the same bits on every device and stays below 1") {
  for (const auto& [dtype, precision] : kPrecisions) {
    const std::string name = name_of(dtype);
    INFO(name);
    const Values values = rand({7, 1301}, dtype, device, -5).to_vector<double>();
    Values expected = uniform_values(-5, 7 * 1301, std::max(precision, 24));
    for (double& value : expected) {
      const double step = std::ldexp(1.0, std::ilogb(value) + 1 - precision);
      value = std::floor(value / step) * step;
    }
    CHECK(close(values, expected));
    CHECK(std::ranges::min(values) >= 0);
    CHECK(std::ranges::max(values) < 1);
    if (is_half(dtype)) CHECK(std::ranges::max(values) == 1 - std::ldexp(1.0, -precision));
  }
}

DEVICE_TEST("random: neither the layout nor a view changes a bit") {
  const Values expected = uniform_values(3, 37 * 130);
  const auto draw = [&] { return rand({37, 130}, DType::Float32, device, 3); };
  for (const char* layout : device == kCpu ? std::array{"[][]", "[][vector 4, register 2, grid 3]"}
                                           : std::array{"[][lane 32]", "[][vector 4, lane 32, warp 2, grid 3]"}) {
    CHECK(holds(pin(draw(), RegisterLayout::parse(layout)), expected));
  }
  const Tensor columns = draw().transpose(0, 1).clone().realize();
  CHECK(holds(columns.transpose(0, 1), expected));
}

DEVICE_TEST("random: positions go on past 32 bits") {
  for (const int64_t first : {(int64_t{1} << 32) - 4, (int64_t{1} << 45) + 1}) {
    const Tensor part = rand({int64_t{1} << 46}, DType::Float32, device, 9).narrow(0, first, 9).clone();
    CHECK(holds(part, uniform_values(9, 9, 24, first)));
  }
}

DEVICE_TEST("random: randn is the Box-Muller transform of those bits") {
  const auto fraction = [](uint64_t bits, int count) {
    return std::ldexp(static_cast<double>(bits % (uint64_t{1} << count)), -count);
  };
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const bool wide = dtype == DType::Float64;
    const int count = wide ? 53 : 31;
    Values expected;
    for (uint64_t i = 0; i < 1000; ++i) {
      const double u = fraction(threefry::bits(i, 4) >> (64 - count), count) + std::ldexp(0.5, -count);
      const double turns = fraction(threefry::bits(wide ? ~i : i, 4), count);
      expected.push_back(std::sqrt(-2 * std::log(u)) * std::cos(2 * std::numbers::pi * turns));
    }
    CHECK(holds(randn({1000}, dtype, device, 4), expected, {0, wide ? 1e-14 : 1e-5}));
  }
  const Tensor rounded = randn({1000}, DType::Float32, device, 4).realize().to(DType::BFloat16);
  CHECK(holds(randn({1000}, DType::BFloat16, device, 4), rounded.to_vector<double>()));
}

HARDWARE_TEST("random: moments and correlations are within four standard errors") {
  constexpr int64_t kCount = 1 << 18;
  const auto within = [](double estimate, double expected, double variance) {
    return close({estimate}, {expected}, {0, 4 * std::sqrt(variance / kCount)});
  };
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const Values u = rand({kCount}, dtype, device, 0).to_vector<double>();
    CHECK(within(mean_power(u, 1), 1.0 / 2, 1.0 / 12));
    CHECK(within(mean_power(u, 2), 1.0 / 3, 4.0 / 45));
    const Values z = randn({kCount}, dtype, device, 0).to_vector<double>();
    CHECK(within(mean_power(z, 1), 0, 1));
    CHECK(within(mean_power(z, 2), 1, 2));
    CHECK(within(mean_power(z, 3), 0, 15));
    CHECK(within(mean_power(z, 4), 3, 96));

    const Values next_seed = randn({kCount}, dtype, device, 1).to_vector<double>();
    CHECK(within(std::inner_product(z.begin(), z.end(), next_seed.begin(), 0.0) / kCount, 0, 1));
    CHECK(within(std::inner_product(z.begin() + 1, z.end(), z.begin(), 0.0) / kCount, 0, 1));
  }
}

TEST_CASE("random: numbers are generated in the kernel that uses them") {
  const Tensor x = stand_in({4096, 4096}, DType::BFloat16);
  const Explanation dropout = explain(where(rand(x.shape(), DType::Float32, kSim) < 0.1, 0, x.softmax(-1) / 0.9));
  CHECK(dropout.kernels.size() == 1);
  CHECK(bytes_read(dropout) == bytes_of(x));

  const Explanation total = explain(sum(rand_like(x) + randn_like(x) * randn_like(x)));
  CHECK(total.kernels.size() == 1);
  CHECK(bytes_read(total) == 0);
}

DEVICE_TEST("random: another seed needs no other plan") {
  const auto draw = [&](const Seed& seed) {
    return where(arange(100, DType::Int64, device) < 60, rand({100}, DType::Float32, device, seed), 2).realize();
  };
  draw(1);
  const int64_t plans = stats().plans;
  for (const int64_t seed : {int64_t{0}, int64_t{60}, int64_t{-1}, std::numeric_limits<int64_t>::min()}) {
    Values expected = uniform_values(seed, 60);
    expected.resize(100, 2);
    CHECK(holds(draw(seed), expected));
  }
  draw(std::nullopt);
  CHECK(stats().plans == plans);
}

TEST_CASE("random: unseeded calls differ and manual_seed repeats them") {
  const auto three_draws = [](int64_t seed) {
    manual_seed(seed);
    std::vector<Values> draws;
    for (int i = 0; i < 3; ++i) draws.push_back(rand({4}, DType::Float32, kSim).to_vector<double>());
    return draws;
  };
  CHECK(three_draws(0) == three_draws(0));
  std::set<Values> distinct;
  for (const int64_t seed : {0, 1}) std::ranges::copy(three_draws(seed), std::inserter(distinct, distinct.end()));
  CHECK(distinct.size() == 6);

  const Tensor lazy = rand({4}, DType::Float32, kSim);
  const Values before_it_is_realized = lazy.clone().to_vector<double>();
  CHECK(holds(lazy, before_it_is_realized));
}

TEST_CASE("random: a replay takes its seed as an argument") {
  const Replay replay(kCpu, {}, {DType::Int64},
                      [](const Tensors& in) -> Tensors { return {rand({8}, DType::Float32, kCpu, in[0])}; });
  for (const int64_t seed : {0, 7}) {
    alignas(16) std::array<float, 8> drawn{};
    replay.run({}, std::array{Scalar(seed)}, std::array<void*, 1>{drawn.data()});
    CHECK(close({drawn.begin(), drawn.end()}, uniform_values(seed, 8)));
  }
  const auto unseeded = [](const Tensors& /*in*/) -> Tensors { return {randn({8}, DType::Float32, kCpu)}; };
  CHECK_REFUSED(Replay(kCpu, {}, {}, unseeded), "randn: ", "same numbers in every replay");
}

TEST_CASE("random: odd shapes and bad arguments") {
  CHECK(holds(rand({}, DType::Float32, kSim, tensor({5, 6}, DType::Int64, kSim)[1]), uniform_values(6, 1)));
  CHECK(matches(randn({3, 0}, DType::Float32, kSim), {{3, 0}, {}}));
  CHECK_REFUSED(rand({2}, DType::Int32, kSim), "rand: cannot draw int32");
  CHECK_REFUSED(rand({-2}, DType::Float32, kSim), "rand: ", "negative size");
  CHECK_REFUSED(rand({2}, DType::Float32, kSim, 1.5), "the seed is 1.5");
  CHECK_REFUSED(rand({2}, DType::Float32, kSim, zeros({2}, DType::Int64, kSim)), "the seed is i64[2]");
  CHECK_REFUSED(rand({2}, DType::Float32, kSim, zeros({}, DType::Int64, kCpu)), "is on cpu");
}

}  // namespace
}  // namespace onepass::testing
