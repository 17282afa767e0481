#pragma once

#include <algorithm>
#include <cmath>

#include "examples/fused/check.h"

/// The float64 arithmetic on one row that references are made of.
namespace fused::rows {

/// The slack that a float32 reduction gets, relative to the size of what it adds up.
constexpr double kRelative = 3e-5;

/// A value that no cancellation went into.
inline Expected near(double value) { return {value, kRelative * std::abs(value)}; }

/// `f(i)` for each position of a row.
template <class F>
auto each(const Row& x, F f) {
  std::vector<decltype(f(0))> values;
  values.reserve(x.size());
  for (size_t i = 0; i < x.size(); ++i) values.push_back(f(i));
  return values;
}

/// A running sum. Where the signs are mixed, rounding errors grow with the terms' 2-norm rather than with their total.
class Sum {
 public:
  Sum& add(double term) {
    total_ += term;
    squares_ += term * term;
    return *this;
  }
  [[nodiscard]] Expected total() const { return {total_, kRelative * (std::abs(total_) + std::sqrt(squares_))}; }

 private:
  double total_ = 0;
  double squares_ = 0;
};

/// The sum of `term(i)` over the positions of a row.
template <class F>
Expected sum(const Row& x, F term) {
  Sum running;
  for (size_t i = 0; i < x.size(); ++i) running.add(term(i));
  return running.total();
}

inline Expected mean(const Row& x) {
  const Expected total = sum(x, [&](size_t i) { return x[i]; });
  const auto count = static_cast<double>(x.size());
  return {total.value / count, total.slack / count};
}

inline double dot(const Row& a, const Row& b) {
  return sum(a, [&](size_t i) { return a[i] * b[i]; }).value;
}

inline double variance(const Row& x, double correction) {
  const double centre = mean(x).value;
  const double squares = sum(x, [&](size_t i) { return (x[i] - centre) * (x[i] - centre); }).value;
  return squares / (static_cast<double>(x.size()) - correction);
}

inline double argmax(const Row& x) { return static_cast<double>(std::ranges::max_element(x) - x.begin()); }
inline double argmin(const Row& x) { return static_cast<double>(std::ranges::min_element(x) - x.begin()); }
inline double largest_magnitude(const Row& x) { return std::max(std::ranges::max(x), -std::ranges::min(x)); }

inline double logsumexp(const Row& x) {
  const double top = std::ranges::max(x);
  return top + std::log(sum(x, [&](size_t i) { return std::exp(x[i] - top); }).value);
}

inline Row log_softmax(const Row& x) {
  const double normaliser = logsumexp(x);
  return each(x, [&](size_t i) { return x[i] - normaliser; });
}

inline ExpectedRow softmax(const Row& x) {
  const Row log_p = log_softmax(x);
  return each(x, [&](size_t i) { return near(std::exp(log_p[i])); });
}

}  // namespace fused::rows
