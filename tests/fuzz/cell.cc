#include "tests/fuzz/cell.h"

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_format.h>

#include <functional>
#include <limits>

namespace onepass::fuzz {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64, "a long double must hold every int64");

bool below(Real a, Real b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }

int bits_of(DType t) { return 8 * size_of(t); }
uint64_t twos_complement(Real whole) { return static_cast<uint64_t>(static_cast<int64_t>(whole)); }

Real wrap(uint64_t bits, DType t) {
  const int spare = 64 - bits_of(t);
  if (t == DType::Bool) return static_cast<Real>(bits & 1);
  if (is_unsigned(t)) return static_cast<Real>(bits << spare >> spare);
  return static_cast<Real>(static_cast<int64_t>(bits << spare) >> spare);
}

/// The bits of a float that is not NaN.
uint64_t pattern_of(Real value, DType t) {
  const Format format(t);
  const int fraction = format.precision - 1;
  const Real size = std::min(std::abs(value), std::ldexp(1.0L, std::ilogb(format.highest) + 1));
  const int exponent = std::ilogb(std::max(size, format.smallest_normal));
  const auto binades = static_cast<uint64_t>(exponent - std::ilogb(format.smallest_normal));
  return (std::signbit(value) ? uint64_t{1} << (bits_of(t) - 1) : 0) + (binades << fraction) +
         static_cast<uint64_t>(std::ldexp(size, fraction - exponent));
}

Real float_of(uint64_t pattern, DType t) {
  const Format format(t);
  const int fraction = format.precision - 1;
  const uint64_t sign = uint64_t{1} << (bits_of(t) - 1);
  const uint64_t size = pattern & (sign - 1);
  if (size > pattern_of(INFINITY, t)) return NAN;
  const uint64_t binades = std::max<uint64_t>(size >> fraction, 1) - 1;
  const Real value = std::ldexp(static_cast<Real>(size - (binades << fraction)) * format.smallest_normal,
                                static_cast<int>(binades) - fraction);
  return round_to(t, (pattern & sign) != 0 ? -value : value);
}

absl::InlinedVector<Real, 8> turning_points(const Cell& x, const Cell& other) {
  absl::InlinedVector<Real, 8> points;
  if (x.nan) points.push_back(NAN);
  if (x.is_nan()) return points;
  points.push_back(x.low);
  if (x.is_exact()) return points;
  points.push_back(x.high);
  for (const Real point : {-1.0L, -0.0L, 0.0L, other.low, other.high}) {
    if (below(x.low, point) && below(point, x.high)) points.push_back(point);
  }
  return points;
}

/// One of the four operations. In float64, and then rounded again, they are right for the narrower floats too.
template <class Operation>
Cell arithmetic(const Cell& a, const Cell& b, DType t, Operation operation) {
  if (!is_float(t)) return on_bits(a, b, t, operation);
  if (a.overflowed || b.overflowed) return Cell::anything(t);
  return monotonic(a, b, [&](Real x, Real y) {
    return Cell::of(round_to(t, operation(static_cast<double>(x), static_cast<double>(y))));
  });
}

}  // namespace

Format::Format(DType dtype) {
  if (!is_float(dtype)) {
    precision = dtype == DType::Bool ? 1 : bits_of(dtype) - (is_unsigned(dtype) ? 0 : 1);
    highest = std::ldexp(1.0L, precision) - 1;
    lowest = dtype == DType::Bool || is_unsigned(dtype) ? 0 : -highest - 1;
    return;
  }
  precision = dtype == DType::Float64 ? 53 : dtype == DType::Float32 ? 24 : dtype == DType::Float16 ? 11 : 8;
  if (is_float8(dtype)) precision = dtype == DType::Float8E4M3FN ? 4 : 3;
  const int top = 1 << (bits_of(dtype) - precision - 1);
  highest = dtype == DType::Float8E4M3FN ? 448 : std::ldexp(1 - unit(), top);
  lowest = -highest;
  smallest_normal = std::ldexp(1.0L, 2 - top);
}

Cell Cell::anything(DType dtype) {
  if (is_float(dtype)) return {-INFINITY, INFINITY, true, true};
  return {Format(dtype).lowest, Format(dtype).highest};
}

bool Cell::contains(Real value) const { return std::isnan(value) ? nan : !below(value, low) && !below(high, value); }

std::string Cell::str() const {
  if (is_nan()) return "NaN";
  if (is_exact()) return absl::StrFormat("%.19Lg", low);
  return absl::StrFormat("from %.19Lg to %.19Lg%s", low, high, nan ? ", or NaN" : "");
}

Cell hull(const Cell& a, const Cell& b) {
  return {std::min(a.low, b.low, below), std::max(a.high, b.high, below), a.nan || b.nan, a.fusible || b.fusible,
          a.overflowed || b.overflowed};
}

Real round_to(DType dtype, Real value) {
  if (dtype == DType::Float64) return static_cast<double>(value);
  if (dtype == DType::Bool) return value != 0 ? 1 : 0;
  if (!is_float(dtype)) return wrap(twos_complement(value), dtype);
  const auto single = static_cast<float>(value);
  if (dtype == DType::Float32 || std::isnan(single)) return single;
  if (dtype == DType::Float8E8M0FNU) {
    const Real size = std::abs(single);
    if (size >= 0x1.8p127L) return NAN;
    return size <= 0x1p-127L ? 0x1p-127L : std::max(0x1p-126L, std::ldexp(1.0L, std::ilogb(size / 0.75L)));
  }
  const Format format(dtype);
  const int last_place =
      std::ilogb(std::clamp<Real>(std::abs(single), format.smallest_normal, format.highest)) + 1 - format.precision;
  const Real rounded = std::ldexp(std::nearbyint(std::ldexp(double{single}, -last_place)), last_place);
  if (std::abs(rounded) <= format.highest) return rounded;
  return std::copysign(dtype == DType::Float8E4M3FN ? format.highest : INFINITY, rounded);
}

Cell blurred(const Cell& x, DType dtype, Real relative, Real absolute) {
  const auto moved = [&](Real bound, int direction) {
    if (std::isinf(bound)) return dtype == DType::Float8E4M3FN ? round_to(dtype, bound) : bound;
    const Real outward = std::signbit(bound) ? -direction : direction;
    const Real size = std::max(std::abs(bound) * (1 + outward * relative) + outward * absolute, 0.0L);
    return round_to(dtype, std::copysign(size, bound));
  };
  return {moved(x.low, -1), moved(x.high, 1), x.nan, x.fusible};
}

Cell monotonic(const Cell& a, const Cell& b, absl::FunctionRef<Cell(Real, Real)> f) {
  Cell result{.fusible = a.fusible || b.fusible};
  const auto ys = turning_points(b, a);
  for (const Real x : turning_points(a, b)) {
    for (const Real y : ys) result = hull(result, f(x, y));
  }
  return result;
}

Cell jagged(const Cell& a, const Cell& b, DType t, absl::FunctionRef<Cell(Real, Real)> f) {
  const auto is_few = [&](const Cell& x) {
    return x.is_nan() || x.low == x.high || (!is_float(t) && x.high - x.low == 1);
  };
  return is_few(a) && is_few(b) ? monotonic(a, b, f) : Cell::anything(t);
}

Cell approximately(Real exact, DType t) {
  constexpr int kUlps = 4;
  const Format wide(compute_type(t));
  const Real relative = 2 * kUlps * wide.unit();
  return blurred(Cell::of(exact), t, relative, exact == 0 ? 0 : relative * wide.smallest_normal);
}

Cell on_bits(const Cell& a, const Cell& b, DType t, absl::FunctionRef<uint64_t(uint64_t, uint64_t)> f) {
  return jagged(a, b, t, [&](Real x, Real y) { return Cell::of(wrap(f(twos_complement(x), twos_complement(y)), t)); });
}

Cell cast(const Cell& a, DType from, DType to) {
  const bool truncates = is_float(from) && is_integer(to);
  const auto convert = [&](Real x, Real /*unused*/) {
    if (truncates) x = std::isnan(x) ? 0 : std::clamp(std::trunc(x), -0x1p63L, 0x1p63L - 1);
    return Cell::of(round_to(to, x));
  };
  if (is_integer(to) && a.low < a.high && (a.low < Format(to).lowest || a.high > Format(to).highest)) {
    return Cell::anything(to);
  }
  Cell result = monotonic(a, Cell::of(0), convert);
  result.fusible = result.fusible && is_float(to);
  result.is_weight = a.is_weight && is_float(to);
  return result;
}

Cell bitcast(const Cell& a, DType from, DType to) {
  if (a.nan || !a.is_exact()) return Cell::anything(to);
  const uint64_t pattern = is_float(from) ? pattern_of(a.low, from) : twos_complement(a.low);
  return Cell::of(is_float(to) ? float_of(pattern, to) : wrap(pattern, to));
}

Cell select(const Cell& condition, const Cell& a, const Cell& b) {
  return condition.low == 1 ? a : condition.high == 0 ? b : hull(a, b);
}

Cell add(const Cell& a, const Cell& b, DType t) {
  return t == DType::Bool ? larger(a, b, t) : arithmetic(a, b, t, std::plus{});
}

Cell subtract(const Cell& a, const Cell& b, DType t) { return arithmetic(a, b, t, std::minus{}); }

Cell multiply(const Cell& a, const Cell& b, DType t) {
  Cell product = arithmetic(a, b, t, std::multiplies{});
  if (!is_float(t) || product.is_nan()) return product;
  if (a.is_number() && b.is_number()) {
    product.fusible = product.fusible || product.low != a.low * b.low;
    return product;
  }
  product.fusible = true;
  return product;
}

Cell divide(const Cell& a, const Cell& b, DType t) {
  Cell quotient = monotonic(
      a, b, [&](Real x, Real y) { return Cell::of(round_to(t, static_cast<double>(x) / static_cast<double>(y))); });
  quotient.fusible = quotient.fusible || !a.is_exact() || !b.is_exact();
  return quotient;
}

// Either zero may win between -0 and +0.
Cell larger(const Cell& a, const Cell& b, DType /*t*/) {
  return monotonic(a, b, [](Real x, Real y) {
    return x == y ? hull(Cell::of(x), Cell::of(y)) : Cell::of(x > y || std::isnan(x) ? x : y);
  });
}

Cell smaller(const Cell& a, const Cell& b, DType /*t*/) {
  return monotonic(a, b, [](Real x, Real y) {
    return x == y ? hull(Cell::of(x), Cell::of(y)) : Cell::of(x < y || std::isnan(x) ? x : y);
  });
}

Cell magnitude(const Cell& a, const Cell& /*b*/, DType t) {
  if (!is_float(t)) return on_bits(a, a, t, [](uint64_t x, uint64_t) { return x >> 63 == 0 ? x : -x; });
  return monotonic(a, Cell::of(0), [](Real x, Real) { return Cell::of(std::abs(x)); });
}

Cell square_root(const Cell& a, const Cell& /*b*/, DType t) {
  return monotonic(a, Cell::of(0),
                   [&](Real x, Real) { return Cell::of(round_to(t, std::sqrt(static_cast<double>(x)))); });
}

Cell logarithm(const Cell& a, const Cell& /*b*/, DType t) {
  return monotonic(a, Cell::of(0), [&](Real x, Real) { return approximately(std::log(x), t); });
}

Cell exponential(const Cell& a, const Cell& /*b*/, DType t) {
  Cell result = monotonic(a, Cell::of(0), [&](Real x, Real) { return approximately(std::exp(x), t); });
  result.is_weight = true;
  return result;
}

}  // namespace onepass::fuzz
