#include "bench/accuracy.h"

#include <absl/strings/str_format.h>
#include <onepass/onepass.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <random>

#include "device/parallel.h"
#include "device/runtime.h"

namespace onepass::bench {
namespace {

constexpr size_t kSamples = size_t{1} << 22;

/// Where `fastmath` is measured. Positive ranges are sampled evenly in the logarithm.
struct Range {
  const char* text = nullptr;  ///< Null if the function has no such mode.
  double low = 0;
  double high = 0;
};

struct Function {
  const char* name;
  Tensor (*run)(const Tensor& x, const Tensor& y, bool fastmath);
  double (*exact)(double x, double y);
  Range range;
};

template <Tensor (*kRun)(const Tensor&, bool), double (*kExact)(double)>
Function unary(const char* name, Range range) {
  return {name, [](const Tensor& x, const Tensor& /*y*/, bool fastmath) { return kRun(x, fastmath); },
          [](double x, double /*y*/) { return kExact(x); }, range};
}

double reciprocal_root(double x) { return 1 / std::sqrt(x); }

std::vector<Function> all_functions() {
  using X = const Tensor&;
  constexpr Range kAroundZero = {"[-10, 10]", -10, 10};
  constexpr Range kPositive = {"[1e-6, 1e6]", 1e-6, 1e6};
  constexpr Range kTurn = {"[-pi, pi]", -std::numbers::pi, std::numbers::pi};
  return {
      unary<exp, ::exp>("exp", kAroundZero),
      unary<exp2, ::exp2>("exp2", kAroundZero),
      unary<exp10, ::exp10>("exp10", kAroundZero),
      unary<log, ::log>("log", kPositive),
      unary<log2, ::log2>("log2", kPositive),
      unary<log10, ::log10>("log10", kPositive),
      unary<log1p, ::log1p>("log1p", {"[-0.9, 10]", -0.9, 10}),
      unary<sin, ::sin>("sin", kTurn),
      unary<cos, ::cos>("cos", kTurn),
      unary<tan, ::tan>("tan", {"[-1.5, 1.5]", -1.5, 1.5}),
      unary<tanh, ::tanh>("tanh", kAroundZero),
      unary<sqrt, ::sqrt>("sqrt", kPositive),
      unary<rsqrt, reciprocal_root>("rsqrt", kPositive),
      {"divf", [](X x, X y, bool fast) { return divf(x, y, fast); }, [](double x, double y) { return x / y; },
       kPositive},
      unary<fabsf, ::fabs>("fabsf", kAroundZero),
      {"copysignf", [](X x, X y, bool fast) { return copysignf(x, y, fast); }, ::copysign, kAroundZero},
      {"abs2", [](X x, X, bool) { return abs2(x); }, [](double x, double) { return std::abs(x); }},
      {"max2", [](X x, X y, bool) { return max2(x, y); },
       [](double x, double y) { return std::isunordered(x, y) ? NAN : std::max(x, y); }},
      {"min2", [](X x, X y, bool) { return min2(x, y); },
       [](double x, double y) { return std::isunordered(x, y) ? NAN : std::min(x, y); }},
      {"isfinite", [](X x, X, bool) { return isfinite(x); },
       [](double x, double) { return std::isfinite(x) ? 1.0 : 0.0; }},
  };
}

/// Any bits at all, after some special values.
std::vector<float> any_floats(unsigned seed) {
  constexpr std::array kSpecial = {0.0F, -0.0F, 1.0F, -1.0F, FLT_TRUE_MIN, FLT_MIN, FLT_MAX, INFINITY, -INFINITY, NAN};
  std::mt19937 generator(seed);
  std::vector<float> values(kSamples);
  for (float& value : values) value = std::bit_cast<float>(static_cast<uint32_t>(generator()));
  for (size_t i = 0; i < 1024; ++i) values[i] = kSpecial[generator() % kSpecial.size()];
  return values;
}

std::vector<float> floats_in(const Range& range, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<float> values(kSamples);
  for (float& value : values) {
    const double t = static_cast<double>(generator()) * 0x1p-32;
    value = static_cast<float>(range.low > 0 ? range.low * std::pow(range.high / range.low, t)
                                             : std::lerp(range.low, range.high, t));
  }
  return values;
}

struct Errors {
  double ulp = 0;
  /// Absolute where the answer is below 1, else relative: a bound that survives both a root and growth.
  double mixed = 0;

  void add(double got, double exact) {
    if (std::isnan(got) && std::isnan(exact)) return;
    // An overflow counts as the float that would come after the greatest.
    const auto bounded = [](double value) { return std::clamp(value, -0x1p128, 0x1p128); };
    const double gap = std::isunordered(got, exact) ? HUGE_VAL : std::abs(bounded(got) - bounded(exact));
    const double size = std::isnan(exact) ? 1 : std::clamp<double>(std::abs(exact), FLT_MIN, FLT_MAX);
    ulp = std::max(ulp, gap / std::ldexp(FLT_EPSILON * 1.0, std::ilogb(size)));
    mixed = std::max(mixed, gap / std::max(1.0, size));
  }
};

void measure(const Function& function, bool fastmath, const std::vector<float>& x, const std::vector<float>& y,
             Errors& errors) {
  const std::vector<float> got = function.run(tensor(x), tensor(y), fastmath).to_vector<float>();
  for (size_t i = 0; i < got.size(); ++i) errors.add(got[i], function.exact(x[i], y[i]));
}

std::string table_row(const Function& function, const std::vector<float>& any_x, const std::vector<float>& any_y) {
  Errors accurate;
  measure(function, false, any_x, any_y, accurate);
  if (function.range.text == nullptr) return absl::StrFormat("| %s | %.2f | | | |\n", function.name, accurate.ulp);
  const std::vector<float> x = floats_in(function.range, 3);
  const std::vector<float> y = floats_in(function.range, 4);
  Errors fast;
  measure(function, false, x, y, accurate);
  measure(function, true, x, y, fast);
  return absl::StrFormat("| %s | %.2f | %s | %.3g | %.2g |\n", function.name, accurate.ulp, function.range.text,
                         fast.ulp, fast.mixed);
}

}  // namespace

void report_accuracy() {
  const std::string device = runtime_of(default_device()).name();
  const std::vector<Function> functions = all_functions();
  const std::vector<float> any_x = any_floats(1);
  const std::vector<float> any_y = any_floats(2);
  std::vector<std::string> rows(functions.size());
  parallel_each(rows.size(), [&](size_t i) { rows[i] = table_row(functions[i], any_x, any_y); });

  absl::PrintF(
      "The worst errors in float32 on %s, against float64. The default mode is measured on %d random bit patterns and "
      "as many values from the range, `fastmath` on the range alone. Its error is absolute where the answer is smaller "
      "than 1, and else relative.\n\n"
      "| Function | Default, ulp | Range | `fastmath`, ulp | `fastmath`, error |\n|---|---:|---|---:|---:|\n",
      device, kSamples);
  for (const std::string& row : rows) absl::PrintF("%s", row);
}

}  // namespace onepass::bench
