#pragma once

#include <cmath>
#include <limits>
#include <sstream>

#include "onepass.h"
#include "tests/support/devices.h"
#include "tests/support/reference.h"

namespace onepass::testing {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr Device kCpu = Device::cpu();
constexpr Device kSim = Device::sim();

using Values = std::vector<double>;

/// A realized vector.
inline Tensor vector_on(Device device, const Values& values, DType dtype = DType::Float32) {
  return tensor(values, dtype, device);
}
/// A realized tensor. Its values are rounded to `dtype`; `to_array` gives them back as they are then.
inline Tensor to_tensor(const Array& x, DType dtype, Device device) { return tensor(x.values, x.shape, dtype, device); }
inline Array to_array(const Tensor& x) { return {x.shape(), x.to_vector<double>()}; }

/// A realized tensor of 0, 1, 2, ...
inline Tensor counting(const Shape& shape, Device device, DType dtype = DType::Float32) {
  Array x = random_array(shape, 0);
  for (size_t i = 0; i < x.values.size(); ++i) x.values[i] = static_cast<double>(i);
  return to_tensor(x, dtype, device);
}

/// The outcome of a comparison, for CHECK, which prints it if it is false.
struct Verdict {
  std::string difference;
  explicit operator bool() const { return difference.empty(); }
  friend std::ostream& operator<<(std::ostream& out, const Verdict& v) { return out << v.difference; }
};

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// NaN and the infinities must match exactly.
inline Verdict close(const Values& actual, const Values& expected, Tolerance tolerance = {}) {
  std::ostringstream out;
  out.precision(17);
  if (actual.size() != expected.size()) out << actual.size() << " values, expected " << expected.size();
  for (size_t i = 0; actual.size() == expected.size() && i < actual.size(); ++i) {
    const double a = actual[i];
    const double e = expected[i];
    if (a == e || (std::isnan(a) && std::isnan(e))) continue;
    if (std::isfinite(e) && std::abs(a - e) <= tolerance.absolute + tolerance.relative * std::abs(e)) continue;
    out << "element " << i << " is " << a << ", expected " << e;
    break;
  }
  return {out.str()};
}

/// Whether `x` has these row-major values.
inline Verdict holds(const Tensor& x, const Values& expected, Tolerance tolerance = {}) {
  return close(x.to_vector<double>(), expected, tolerance);
}

/// Whether `x` has this shape and these values.
inline Verdict matches(const Tensor& x, const Array& expected, Tolerance tolerance = {}) {
  if (x.shape() == expected.shape) return holds(x, expected.values, tolerance);
  std::string sizes;
  for (const int64_t size : x.shape()) sizes += ' ' + std::to_string(size);
  return {"the shape is" + sizes};
}

/// Whether `call` throws an Error whose message contains each of `parts`.
template <class Call>
Verdict refused(Call call, std::initializer_list<std::string_view> parts) {
  try {
    call();
  } catch (const Error& error) {
    const std::string message = error.what();
    for (const std::string_view part : parts) {
      if (message.find(part) == std::string::npos) return {"no '" + std::string(part) + "' in: " + message};
    }
    return {};
  }
  return {"it did not throw"};
}
#define CHECK_REFUSED(expression, ...) \
  CHECK(onepass::testing::refused([&] { static_cast<void>(expression); }, {__VA_ARGS__}))

/// Collects warnings while it is alive.
class Warnings {
 public:
  Warnings()
      : outer_(set_warning_handler([this](Warning /*kind*/, const std::string& text) { seen.push_back(text); })) {}
  Warnings(const Warnings&) = delete;
  Warnings& operator=(const Warnings&) = delete;
  ~Warnings() { set_warning_handler(outer_); }

  std::vector<std::string> seen;

 private:
  WarningHandler outer_;
};

/// Calls one of `kOperators` as a function, with those of the arguments that it takes.
inline Tensors call_operator(std::string_view name, const Tensor& x, const Axes& dim, bool keepdim = false,
                             double correction = 1) {
  using Reduction = Tensor (*)(const Tensor&, const Axes&, bool);
  static const std::map<std::string_view, Reduction> kReductions = {
      {"sum", sum},         {"mean", mean},       {"amax", amax},        {"amin", amin},           {"prod", prod},
      {"argmax", argmax},   {"argmin", argmin},   {"all", all},          {"logsumexp", logsumexp}, {"any", any},
      {"l1_norm", l1_norm}, {"l2_norm", l2_norm}, {"inf_norm", inf_norm}};
  if (name == "var") return {x.var(dim, correction, keepdim)};
  if (name == "std") return {x.std(dim, correction, keepdim)};
  if (name == "softmax") return {x.softmax(dim)};
  if (name == "log_softmax") return {x.log_softmax(dim)};
  if (name == "cumsum") return {x.cumsum(dim)};
  if (name == "cumprod") return {x.cumprod(dim)};
  if (name == "count_nonzero") return {x.count_nonzero(dim)};
  if (name != "var_mean") return {kReductions.at(name)(x, dim, keepdim)};
  const auto [variance, average] = x.var_mean(dim, correction, keepdim);
  return {variance, average};
}

}  // namespace onepass::testing
