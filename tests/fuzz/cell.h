#pragma once

#include <absl/functional/function_ref.h>

#include <cmath>
#include <string>

#include "uop/dtype.h"

/// The fuzzer's own arithmetic. It shares no code with the library, and works on sets of right answers.
namespace onepass::fuzz {

/// Holds every value of every dtype.
using Real = long double;

/// The values that one element may have: an interval, in which -0 is below +0, and perhaps NaN.
struct Cell {
  Real low = INFINITY;
  Real high = -INFINITY;
  bool nan = false;
  /// It comes from a product that was rounded, which a sum may take in unrounded or with its factors regrouped.
  bool fusible = false;
  /// It is infinite only because an element less its row's maximum overflowed. A sum over it is then unspecified.
  bool overflowed = false;
  /// It is an exponential or a softmax weight, which a matrix product may round to 16 bits at another scale.
  bool is_weight = false;

  static Cell of(Real value) { return std::isnan(value) ? Cell{.nan = true} : Cell{value, value}; }
  static Cell anything(DType dtype);

  [[nodiscard]] bool is_nan() const { return low > high; }
  /// Whether it is one number, though perhaps either zero.
  [[nodiscard]] bool is_number() const { return low == high && !nan; }
  [[nodiscard]] bool is_exact() const { return is_nan() || (is_number() && std::signbit(low) == std::signbit(high)); }
  /// Whether a fault would show in it: it is exact, or known to a few percent.
  [[nodiscard]] bool is_sharp() const { return is_exact() || (!nan && high - low <= 0.03L * (magnitude() + 0.01L)); }
  [[nodiscard]] Real magnitude() const { return std::max(-low, high); }
  [[nodiscard]] bool contains(Real value) const;
  [[nodiscard]] std::string str() const;
};

/// The least cell that holds both.
Cell hull(const Cell& a, const Cell& b);

/// The limits of a dtype. For a float, `precision` counts the bits of its significand.
struct Format {
  explicit Format(DType dtype);

  int precision = 0;
  Real lowest = 0;
  Real highest = 0;
  Real smallest_normal = 1;

  /// The relative error of one rounding.
  [[nodiscard]] Real unit() const { return std::ldexp(1.0L, -precision); }
  /// Products of two values below this are far from overflowing.
  [[nodiscard]] Real tame() const { return std::sqrt(highest) / 1024; }
};

/// `value` converted to `dtype` as PyTorch does it. A number that is cast to an integer must be whole.
Real round_to(DType dtype, Real value);
/// Everything within `relative` and `absolute` errors of `x`, rounded to `dtype`, without crossing zero.
Cell blurred(const Cell& x, DType dtype, Real relative, Real absolute = 0);

// Elementwise functions. Operands and results have the dtype `t`, except where one is plainly bool. Those of one
// operand ignore `b`, so that all have the same type.

using Model = Cell (*)(const Cell& a, const Cell& b, DType t);

/// For an `f` that is monotonic in each operand between -1, the zeros and the other operand.
Cell monotonic(const Cell& a, const Cell& b, absl::FunctionRef<Cell(Real, Real)> f);
/// For any other `f`, which says nothing unless its operands are exact.
Cell jagged(const Cell& a, const Cell& b, DType t, absl::FunctionRef<Cell(Real, Real)> f);
/// The result of a library function whose true value is `exact`.
Cell approximately(Real exact, DType t);

Cell cast(const Cell& a, DType from, DType to);
Cell bitcast(const Cell& a, DType from, DType to);
Cell select(const Cell& condition, const Cell& a, const Cell& b);
Cell add(const Cell& a, const Cell& b, DType t);
Cell subtract(const Cell& a, const Cell& b, DType t);
Cell multiply(const Cell& a, const Cell& b, DType t);
Cell divide(const Cell& a, const Cell& b, DType t);
Cell larger(const Cell& a, const Cell& b, DType t);
Cell smaller(const Cell& a, const Cell& b, DType t);
Cell magnitude(const Cell& a, const Cell& b, DType t);
Cell square_root(const Cell& a, const Cell& b, DType t);
Cell logarithm(const Cell& a, const Cell& b, DType t);
Cell exponential(const Cell& a, const Cell& b, DType t);

/// `f` on two's complement, wrapped to `t`.
Cell on_bits(const Cell& a, const Cell& b, DType t, absl::FunctionRef<uint64_t(uint64_t, uint64_t)> f);

}  // namespace onepass::fuzz
