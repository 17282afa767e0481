#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

/// The 21 operators on the host in float64, written straight from their definitions and sharing no code with onepass.
namespace onepass::testing {

/// Row-major values.
struct Array {
  std::vector<int64_t> shape;
  std::vector<double> values;
};

constexpr std::array<std::string_view, 21> kOperators = {
    "sum",      "mean",     "amax",   "amin",    "prod",        "var",       "std",
    "var_mean", "argmax",   "argmin", "softmax", "log_softmax", "logsumexp", "l1_norm",
    "l2_norm",  "inf_norm", "cumsum", "cumprod", "all",         "any",       "count_nonzero"};

/// The results of the operator `name` over exactly `axes`, which may be negative; two for var_mean, else one.
/// The softmaxes and scans keep the shape. A slice runs in row-major order, which gives positions their meaning.
std::vector<Array> reference(std::string_view name, const Array& x, const std::vector<int64_t>& axes,
                             bool keepdim = false, double correction = 1);

/// Seeded normal values.
Array random_array(const std::vector<int64_t>& shape, unsigned seed, double mean = 0, double deviation = 1);

}  // namespace onepass::testing
