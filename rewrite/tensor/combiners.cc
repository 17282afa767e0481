#include "rewrite/tensor/combiners.h"

#include <cfloat>
#include <cmath>

#include "uop/build.h"

namespace onepass::combiners {

using namespace ir;

namespace {

/// The greatest float32 that ranks below `x`, where NaN ranks highest; NaN if there is none. One comparison with it
/// tells which elements of a tile attain their maximum.
UOp greatest_below(const UOp& x) {
  const UOp bits = bitcast(x, DType::Int32);
  const UOp zero = constant_like(x, 0);
  const UOp one = constant_like(bits, 1);
  const UOp below = where(less(zero, x), bits - one, (bits | literal(lowest_of(bits.dtype()), bits.dtype())) + one);
  return where(is_nan(x), constant_like(x, INFINITY), bitcast(below, x.dtype()));
}

/// (x - from) * scale, for a scale of 1/2 or a smaller power of 2. It is finite even where x - from is not.
UOp scaled_gap(const UOp& x, const UOp& from, double scale) {
  return mulacc(x, constant_like(x, scale), from * constant_like(from, -scale));
}

/// 1 / x, for a float32 that is a power of 2.
UOp inverse_of_power(const UOp& x) {
  return bitcast(constant(0x7f000000, DType::Int32) - bitcast(x, DType::Int32), x.dtype());
}

UOp finite_or_zero(const UOp& x) { return where(is_finite(x), x, constant_like(x, 0)); }

double room_of(DType dtype) { return dtype == DType::Float64 ? 0x1p512 : 0x1p64; }
UOp shrunk(const UOp& x) { return x * constant_like(x, 1 / room_of(x.dtype())); }

/// The mean of two parts together. The gap between theirs is halved, so that it stays finite.
struct MergedMean {
  MergedMean(const UOp& first_count, const UOp& first, const UOp& second_count, const UOp& second) {
    // Exactly 1 after an empty state: a mean must not move when it is merged with nothing.
    const UOp one = constant_like(first, 1);
    const UOp share = where(less(first_count, one), one, fast_div(second_count, first_count + second_count));
    half_gap = scaled_gap(second, first, 0.5);
    twice_share = share * constant_like(first, 2);
    mean = mulacc(half_gap, twice_share, first);
  }

  UOp half_gap;
  UOp twice_share;  ///< Of the second part.
  UOp mean;
};

/// The mean of equal values must be exact, so that their variance is 0. It is measured from the greatest, except that
/// narrow values with a common offset add up exactly, and their extremes cost a GPU little.
UOp mean_of_tile(const UOp& x, const UOp& count, bool is_narrow) {
  constexpr double kScale = 0x1p-16;  // So that the distances of a tile add up to a finite number.
  const auto mean = [&](const UOp& values) { return fast_div(reduce(Op::Add, values), count); };
  const UOp most = reduce(Op::Max, x);
  if (is_narrow) return min(max(mean(x), reduce(Op::Min, x)), most);
  return mulacc(mean(scaled_gap(x, most, kScale)), constant_like(x, 1 / kScale), most);
}

}  // namespace

UOp centre(const UOp& maximum) { return finite_or_zero(maximum); }

CombinerPtr first_extreme(Op extreme, DType value, DType position) {
  const UOp nowhere = literal(highest_of(position), position);
  // Whether `x` is `best`, which is NaN whenever an element is.
  const auto attains = [](const UOp& x, const UOp& best) {
    return is_float(x.dtype()) ? equal(x, best) | is_nan(x) : equal(x, best);
  };
  return Combiner::make(
      extreme == Op::Max ? "argmax" : "argmin", {Combiner::of(extreme, value)->identity[0], nowhere},
      [&](const UOps& a, const UOps& b) {
        const UOp best = elementwise(extreme, {a[0], b[0]});
        return UOps{best, min(where(attains(a[0], best), a[1], nowhere), where(attains(b[0], best), b[1], nowhere))};
      },
      [&](const UOps& x) {
        const UOp best = reduce(extreme, x[0]);
        if (value != DType::Float32) return UOps{best, reduce(Op::Min, where(attains(x[0], best), x[1], nowhere))};
        const UOp loses =
            extreme == Op::Max ? less_equal(x[0], greatest_below(best)) : less_equal(-greatest_below(-best), x[0]);
        return UOps{best, reduce(Op::Min, where(loses, nowhere, x[1]))};
      });
}

CombinerPtr moment(DType dtype, bool is_narrow) {
  return Combiner::make(
      "moment", UOps(3, constant(0, dtype)),
      [&](const UOps& a, const UOps& b) {
        const MergedMean merged(a[0], a[1], b[0], b[1]);
        const UOp apart = merged.half_gap * (merged.twice_share * a[0]) * merged.half_gap;
        return UOps{a[0] + b[0], merged.mean, mulacc(apart, constant(2, dtype), a[2] + b[2])};
      },
      [&](const UOps& x) {
        const UOp count = reduce(Op::Add, x[0]);
        const UOp mean = mean_of_tile(x[1], count, is_narrow);
        return UOps{count, mean, reduce(Op::Add, (x[1] - mean) * (x[1] - mean))};
      });
}

Comoment Comoment::of(const UOps& state) {
  return {state[0], state[1], state[2], state[3], state[4], state[5], state[6]};
}

Comoment Comoment::about(const UOp& new_x, const UOp& new_y) const {
  // What rounding a mean leaves over is nothing beside a spread that overflows.
  const UOp old_x_rest = finite_or_zero(x_rest);
  const UOp old_y_rest = finite_or_zero(y_rest);
  const UOp dx = x - new_x;
  const UOp dy = y - new_y;
  const auto moved = [&](const UOp& sum, const UOp& gap, const UOp& rest) {
    return mulacc(mulacc(count, gap, rest), dy, mulacc(gap, old_y_rest, sum));
  };
  return {.count = count,
          .x = new_x,
          .y = new_y,
          .x_rest = mulacc(count, dx, old_x_rest),
          .y_rest = mulacc(count, dy, old_y_rest),
          .products = moved(products, dx, old_x_rest),
          .shrunk_products = moved(shrunk_products, shrunk(dx), shrunk(old_x_rest))};
}

UOp Comoment::total() const {
  return where(is_finite(products), products, shrunk_products * constant_like(products, room_of(products.dtype())));
}

CombinerPtr comoment(DType dtype, bool are_narrow) {
  return Combiner::make(
      "comoment", UOps(7, constant(0, dtype)),
      [&](const UOps& first, const UOps& second) {
        const Comoment a = Comoment::of(first);
        const Comoment b = Comoment::of(second);
        const UOp x = MergedMean(a.count, a.x, b.count, b.x).mean;
        const UOp y = MergedMean(a.count, a.y, b.count, b.y).mean;
        const Comoment p = a.about(x, y);
        const Comoment q = b.about(x, y);
        return UOps{p.count + q.count,
                    x,
                    y,
                    p.x_rest + q.x_rest,
                    p.y_rest + q.y_rest,
                    p.products + q.products,
                    p.shrunk_products + q.shrunk_products};
      },
      [&](const UOps& elements) {
        const Comoment each = Comoment::of(elements);
        const auto sum = [](const UOp& terms) { return reduce(Op::Add, terms); };
        const UOp count = sum(each.count);
        const UOp x = mean_of_tile(each.x, count, are_narrow);
        const UOp y = mean_of_tile(each.y, count, are_narrow);
        const UOp dx = each.x - x;
        const UOp dy = each.y - y;
        return UOps{count, x, y, sum(dx), sum(dy), sum(dx * dy), sum(shrunk(dx) * dy)};
      });
}

UOp unit_of_weights(const UOp& sum, const Weighting& weighting) {
  const UOp one = constant_like(sum, 1);
  if (weighting.rounded == DType::Float16) return one;
  // With a rate, the greatest weight need not be 1.
  const UOp bounded = weighting.exponent.is(Op::Param) ? sum : min(max(sum, one), constant_like(sum, 0x1p64));
  const UOp fraction = constant(0x7fffff, DType::Int32);
  return bitcast((bitcast(bounded, DType::Int32) + fraction) & ~fraction, sum.dtype());
}

CombinerPtr exp_sum(const Weighting& weighting) {
  const std::vector<bool>& is_shifted = weighting.is_shifted;
  const size_t s = is_shifted.size();
  const size_t t = s + 1;
  const DType dtype = weighting.exponent.dtype();
  const UOp zero = constant(0, dtype);
  const UOp bottom = constant(-INFINITY, dtype);
  UOps identity;
  // A coefficient starts out finite, so that it can multiply the zeros of two empty states.
  for (const bool shifted : is_shifted)
    identity.push_back(shifted ? bottom : constant(dtype == DType::Float32 ? -FLT_MAX : -DBL_MAX, dtype));
  identity.resize(weighting.factor || weighting.rounded ? t + 1 : t, zero);

  const auto apply = [&](const UOp& function, const UOps& coefficients, absl::FunctionRef<UOp(size_t)> shifted) {
    UOps arguments;
    for (size_t i = 0; i < s; ++i) arguments.push_back(is_shifted[i] ? shifted(i) : coefficients[i]);
    return instantiate({function}, arguments)[0];
  };
  const auto unit = [&](const UOps& state) { return unit_of_weights(state[s], weighting); };
  const auto in_units = [&](const UOp& x, const UOps& state) {
    return unit(state).is(Op::Const) ? x : x * cast(inverse_of_power(unit(state)), x.dtype());
  };
  return Combiner::make(
      "exp_sum", identity,
      [&](const UOps& a, const UOps& b) {
        UOps merged;
        for (size_t i = 0; i < s; ++i) merged.push_back(max(a[i], b[i]));
        // A state with no maximum has nothing to correct, and an infinite step could not take a rate of any sign.
        const auto moved = [&](const UOp& function, const UOps& old) {
          return apply(function, merged,
                       [&](size_t i) { return where(less(bottom, old[i]), centre(old[i]) - centre(merged[i]), zero); });
        };
        const auto scale = [&](const UOps& old) {
          return fast_exp(weighting.exponent.is(Op::Param) ? old[0] - centre(merged[0])
                                                           : moved(weighting.exponent, old));
        };
        const auto recentred = [&](const UOps& old) {
          return mulacc(scale(old) * old[s], moved(weighting.factor, old), scale(old) * old[t]);
        };
        merged.push_back(mulacc(scale(a), a[s], scale(b) * b[s]));
        if (weighting.factor) merged.push_back(recentred(a) + recentred(b));
        const auto share = [&](const UOps& old) { return in_units(scale(old) * unit(old), merged); };
        if (weighting.rounded) merged.push_back(mulacc(share(a), a[t], share(b) * b[t]));
        return merged;
      },
      [&](const UOps& x) {
        UOps tile;
        for (size_t i = 0; i < s; ++i) tile.push_back(reduce(Op::Max, x[i]));
        const auto shifted = [&](size_t i) { return x[i] - centre(tile[i]); };
        const UOp weight = fast_exp(apply(weighting.exponent, x, shifted));
        tile.push_back(reduce(Op::Add, weight * x[s]));
        if (weighting.factor) tile.push_back(reduce(Op::Add, weight * (x[t] + apply(weighting.factor, x, shifted))));
        if (weighting.rounded)
          tile.push_back(reduce(Op::Add, cast(in_units(cast(weight * x[s], *weighting.rounded), tile), dtype) * x[t]));
        return tile;
      });
}

}  // namespace onepass::combiners
