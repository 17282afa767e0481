#include "tests/fuzz/folds.h"

#include <algorithm>
#include <bit>

namespace onepass::fuzz::folds {
namespace {

const Cell kNan = Cell::of(NAN);

Real length(const Slice& x) { return static_cast<Real>(x.size()); }

/// The sign of a zero from a reduction is not promised.
Cell either_zero(Cell x) {
  if (x.low == 0) x.low = -0.0L;
  if (x.high == 0) x.high = 0;
  return x;
}

/// Everything within `error` of `x`.
Cell around(const Cell& x, Real error, DType t) {
  if (x.is_nan() || !std::isfinite(x.magnitude())) return x;
  return either_zero({round_to(t, x.low - error), round_to(t, x.high + error), x.nan, x.fusible});
}

Slice mapped(Slice x, absl::FunctionRef<Cell(const Cell&)> f) {
  std::ranges::transform(x, x.begin(), f);
  return x;
}

/// The greatest power of two that divides a finite number.
Real grain_of(Real x) {
  if (x == 0) return INFINITY;
  int exponent = 0;
  const auto digits = static_cast<uint64_t>(std::ldexp(std::frexp(std::abs(x), &exponent), 64));
  return std::ldexp(1.0L, exponent - 64 + std::countr_zero(digits));
}

/// A sum of floats. It is exact while every partial sum, in whatever order, fits the significand.
class Sum {
 public:
  explicit Sum(DType t) : t_(t), format_(t) {}

  void take(const Cell& x) {
    ++count_;
    const bool infinite = !std::isfinite(x.magnitude());
    if (x.is_nan() || (infinite && x.is_number() && !x.fusible)) {
      special_ += x.is_nan() ? NAN : x.low;
    } else if (x.nan || infinite) {
      unknown_ = true;
    } else {
      total_ = {total_.low + x.low, total_.high + x.high};
      mass_ += x.magnitude();
      reach_ = {reach_.low + std::min(x.low, 0.0L), reach_.high + std::max(x.high, 0.0L)};
      grain_ = x.is_number() && !x.fusible ? std::min(grain_, grain_of(x.low)) : 0;
      negative_ = negative_ || x.low < 0 || (x.fusible && std::signbit(x.low));  // It may have underflowed to -0.
    }
  }

  [[nodiscard]] Cell value() const {
    if (std::isnan(special_)) return kNan;
    const Real safe = format_.highest / (1 + (count_ + 2) * format_.unit());
    const bool sinks = reach_.low < -safe;
    const bool soars = reach_.high > safe;
    const Real error = (count_ + 2) * format_.unit() * (mass_ + 2 * format_.smallest_normal);
    const bool overflows = reach_.high - error > format_.highest || reach_.low + error < format_.lowest;
    if (unknown_ || overflows || (sinks && (soars || special_ > 0)) || (soars && special_ < 0))
      return Cell::anything(t_);
    if (special_ != 0) return Cell::of(special_);
    if (mass_ * format_.unit() < grain_ && !sinks && !soars) return either_zero(total_);
    Cell result = around(total_, error, t_);
    if (sinks) result.low = -INFINITY;
    if (soars) result.high = INFINITY;
    if (!negative_ && result.low < 0) result.low = -0.0L;
    return result;
  }

  [[nodiscard]] Real mass() const { return mass_; }

 private:
  DType t_;
  Format format_;
  Real count_ = 0;
  Cell total_ = Cell::of(0);
  Cell reach_ = Cell::of(0);  ///< Of the partial sums, in any order.
  Real mass_ = 0;
  Real grain_ = INFINITY;
  Real special_ = 0;  ///< The sum of the infinities and NaNs.
  bool negative_ = false;
  bool unknown_ = false;
};

/// A product of floats. Nothing is promised where some order of its factors overflows or underflows.
class Product {
 public:
  explicit Product(DType t) : t_(t), format_(t) {}

  void take(const Cell& x) {
    has_nan_ = has_nan_ || x.is_nan();
    if (has_nan_ || is_unknown()) return;
    total_ = monotonic(total_, x, [](Real a, Real b) { return Cell::of(a * b); });
    if (x.is_number() && (x.low == 0 || std::isinf(x.low))) return;
    if (!x.is_number() || std::abs(x.low) != grain_of(x.low)) ++roundings_;
    greatest_ *= std::max(x.magnitude(), 1.0L);
    least_ *= std::clamp(std::max(x.low, -x.high), 0.0L, 1.0L);
  }

  [[nodiscard]] Cell value() const {
    if (has_nan_) return kNan;
    return is_unknown() ? Cell::anything(t_) : either_zero(blurred(total_, t_, 1.01L * roundings_ * format_.unit()));
  }

 private:
  [[nodiscard]] bool is_unknown() const {
    return greatest_ > format_.highest / 2 || least_ < 2 * format_.smallest_normal;
  }

  DType t_;
  Format format_;
  Cell total_ = Cell::of(1);
  Real roundings_ = 0;
  Real greatest_ = 1;
  Real least_ = 1;
  bool has_nan_ = false;
};

/// A fold that is exactly associative.
struct Exact {
  Model model;
  DType t;
  Cell total;

  void take(const Cell& x) { total = model(total, x, t); }
  [[nodiscard]] Cell value() const { return is_float(t) ? either_zero(total) : total; }
};

template <class Fold>
Fold folded(const Slice& x, Fold fold) {
  for (const Cell& cell : x) fold.take(cell);
  return fold;
}

template <class Fold>
Slice scanned(const Slice& x, Fold fold) {
  return mapped(x, [&](const Cell& cell) {
    fold.take(cell);
    return fold.value();
  });
}

Slice magnitudes(const Slice& x, DType t) {
  return mapped(x, [&](const Cell& cell) { return magnitude(cell, cell, t); });
}

Cell sum_of_squares(const Slice& x, DType t) {
  return sum(mapped(magnitudes(x, t), [&](const Cell& cell) { return multiply(cell, cell, t); }), t);
}

Slice shifted(const Slice& x, const Cell& maximum, DType t) {
  return mapped(x, [&](const Cell& cell) {
    Cell difference = subtract(cell, maximum, t);
    if (difference.high > 0) difference.high = 0;
    return difference;
  });
}

/// Each rescaling of a running sum rounds its weights again, and a fast exponential errs with its argument's size.
Real exponent_error(const Slice& x, Real exponent, DType t) {
  return (4 * std::abs(exponent) + length(x) + 32) * Format(t).unit();
}

/// The sum of the weights, one of which is 1.
Cell total_weight(const Slice& x, DType t) {
  Cell total = sum(weights(x, t), t);
  if (total.low < 0.5L) total.low = 0.5L;
  return total;
}

}  // namespace

Cell sum(const Slice& x, DType t) {
  return is_float(t) ? folded(x, Sum(t)).value() : folded(x, Exact{add, t, Cell::of(0)}).value();
}
Cell prod(const Slice& x, DType t) {
  return is_float(t) ? folded(x, Product(t)).value() : folded(x, Exact{multiply, t, Cell::of(1)}).value();
}
Slice cumsum(const Slice& x, DType t) {
  return is_float(t) ? scanned(x, Sum(t)) : scanned(x, Exact{add, t, Cell::of(0)});
}
Slice cumprod(const Slice& x, DType t) {
  return is_float(t) ? scanned(x, Product(t)) : scanned(x, Exact{multiply, t, Cell::of(1)});
}

// Never exact: a running mean, which a variance is measured from, rounds even where the sum does not.
Cell mean(const Slice& x, DType t) {
  const Sum total = folded(x, Sum(t));
  const Cell quotient = divide(total.value(), Cell::of(length(x)), t);
  return around(quotient, (1 + 8 / length(x)) * Format(t).unit() * total.mass(), t);
}

Cell amax(const Slice& x, DType t) { return folded(x, Exact{larger, t, x.at(0)}).value(); }
Cell amin(const Slice& x, DType t) { return folded(x, Exact{smaller, t, x.at(0)}).value(); }

Cell argmax(const Slice& x, DType /*t*/) {
  const bool has_nan = std::ranges::any_of(x, &Cell::is_nan);
  const Real assured = std::ranges::max(x, {}, &Cell::low).low;
  Cell positions;
  bool attained = false;  // An earlier element is surely at least `assured`, and wins a tie.
  for (size_t i = 0; i < x.size(); ++i) {
    if (x[i].nan || (!has_nan && (attained ? x[i].high > assured : x[i].high >= assured))) {
      positions = hull(positions, Cell::of(static_cast<Real>(i)));
    }
    if (x[i].is_nan()) break;
    attained = attained || x[i].low == assured;
  }
  return positions;
}

Cell argmin(const Slice& x, DType t) {
  return argmax(mapped(x, [](const Cell& cell) { return Cell{-cell.high, -cell.low, cell.nan}; }), t);
}

Cell var(const Slice& x, DType t, int64_t correction) {
  const auto spoils = [](const Cell& cell) { return cell.is_nan() || (cell.is_number() && std::isinf(cell.low)); };
  if (x.empty() || std::ranges::any_of(x, spoils)) return kNan;
  const Real divisor = std::max(length(x) - static_cast<Real>(correction), 0.0L);
  // Huge values overflow the squares unless they are all equal, as in a row that is wholly masked.
  const auto equals_first = [&](const Cell& cell) { return cell.is_number() && cell.low == x[0].low; };
  if (std::ranges::all_of(x, equals_first)) return either_zero(divide(Cell::of(0), Cell::of(divisor), t));
  if (std::ranges::max(x, {}, &Cell::magnitude).magnitude() > Format(t).tame()) return Cell::anything(t);
  const Cell centre = mean(x, t);
  const Cell squares = sum_of_squares(mapped(x, [&](const Cell& cell) { return subtract(cell, centre, t); }), t);
  return either_zero(divide(blurred(squares, t, 16 * Format(t).unit()), Cell::of(divisor), t));
}

Cell l1_norm(const Slice& x, DType t) { return sum(magnitudes(x, t), t); }
Cell l2_norm(const Slice& x, DType t) { return square_root(sum_of_squares(x, t), {}, t); }
Cell inf_norm(const Slice& x, DType t) { return amax(magnitudes(x, t), t); }

Cell count_nonzero(const Slice& x, DType t) {
  Cell count = Cell::of(0);
  for (const Cell& cell : x) {
    const Cell truth = cast(cell, t, DType::Bool);
    count = {count.low + truth.low, count.high + truth.high};
  }
  return count;
}

Cell all(const Slice& x, DType t) {
  const Cell count = count_nonzero(x, t);
  return {count.low == length(x) ? 1.0L : 0.0L, count.high == length(x) ? 1.0L : 0.0L};
}

Cell any(const Slice& x, DType t) { return cast(count_nonzero(x, t), DType::Int64, DType::Bool); }

Slice weights(const Slice& x, DType t, Real rate) {
  if (x.empty()) return x;
  const Real flushed = 2 * Format(t).smallest_normal;
  return mapped(shifted(x, amax(x, t), t), [&](const Cell& exponent) {
    return monotonic(exponent, Cell::of(0), [&](Real difference, Real) {
      const Real d = rate * difference;
      if (d < kVanishingExponent) return Cell::of(0);
      return blurred(Cell::of(std::exp(d)), t, exponent_error(x, d, t), flushed);
    });
  });
}

Slice softmax(const Slice& x, DType t) {
  const Cell total = total_weight(x, t);
  return mapped(weights(x, t), [&](const Cell& weight) {
    Cell share = divide(weight, total, t);
    share.is_weight = true;
    return share;
  });
}

Slice log_softmax(const Slice& x, DType t) {
  if (x.empty()) return x;
  const Cell log_total = logarithm(total_weight(x, t), {}, t);
  Slice logs = mapped(shifted(x, amax(x, t), t), [&](const Cell& exponent) {
    const Cell result = subtract(exponent, log_total, t);
    Cell widened = around(result, exponent_error(x, result.magnitude(), t), t);
    // A mask of the least finite number stays finite: the margin must not turn it into an overflow.
    if (std::isfinite(result.low)) widened.low = std::max(widened.low, Format(t).lowest);
    return widened;
  });
  for (size_t i = 0; i < x.size(); ++i)
    logs[i].overflowed = !logs[i].is_nan() && std::isinf(logs[i].low) && std::isfinite(x[i].low);
  return logs;
}

Cell logsumexp(const Slice& x, DType t) {
  if (x.empty()) return Cell::of(-INFINITY);
  const Cell maximum = amax(x, t);
  if (maximum.is_nan() || (maximum.low == maximum.high && std::isinf(maximum.low))) return maximum;
  const Cell result = add(logarithm(total_weight(x, t), {}, t), maximum, t);
  return around(result, 4 * Format(t).unit() * result.magnitude(), t);
}

}  // namespace onepass::fuzz::folds
