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

}  // namespace

UOp centre(const UOp& maximum) {
  return where(less(abs(maximum), constant_like(maximum, INFINITY)), maximum, constant_like(maximum, 0));
}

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

double comoment_room(DType dtype) { return dtype == DType::Float64 ? 0x1p512 : 0x1p64; }

CombinerPtr comoment(DType dtype, int variables, bool are_narrow) {
  const size_t last_mean = variables;
  std::vector<double> scales = {1};
  if (variables > 1) scales.push_back(1 / comoment_room(dtype));
  const auto scaled = [&](const UOp& x, double scale) { return scale == 1 ? x : x * constant(scale, dtype); };
  return Combiner::make(
      "comoment", UOps(1 + last_mean + scales.size(), constant(0, dtype)),
      [&](const UOps& a, const UOps& b) {
        const UOp count = a[0] + b[0];
        // Exactly 1 after an empty state: a mean must not move when it is merged with nothing.
        const UOp one = constant(1, dtype);
        const UOp share = where(less(a[0], one), one, fast_div(b[0], count));
        // The gap between two means is halved, so that it stays finite. That can round a tiny one, which only the huge
        // gap of another variable could show: so with two variables, a gap that is finite stays whole.
        UOps gaps;
        UOps sizes;
        UOps merged = {count};
        for (size_t i = 1; i <= last_mean; ++i) {
          const UOp is_whole = variables > 1 ? less(abs(b[i] - a[i]), constant(INFINITY, dtype)) : boolean(false);
          gaps.push_back(where(is_whole, b[i] - a[i], scaled_gap(b[i], a[i], 0.5)));
          sizes.push_back(where(is_whole, one, constant(2, dtype)));
          merged.push_back(mulacc(gaps.back(), share * sizes.back(), a[i]));
        }
        for (const double scale : scales) {
          const UOp apart = scaled(gaps[0], scale) * (share * sizes[0] * a[0]) * gaps.back();
          merged.push_back(mulacc(apart, sizes.back(), a[merged.size()] + b[merged.size()]));
        }
        return merged;
      },
      [&](const UOps& x) {
        UOps tile = {reduce(Op::Add, x[0])};
        // The mean of equal values must be exact, so that their variance is 0. It is measured from the greatest, except
        // that narrow values with a common offset add up exactly, and their extremes cost a GPU little.
        constexpr double kScale = 0x1p-16;  // So that the distances of a tile add up to a finite number.
        const auto mean = [&](const UOp& values) { return fast_div(reduce(Op::Add, values), tile[0]); };
        for (size_t i = 1; i <= last_mean; ++i) {
          const UOp most = reduce(Op::Max, x[i]);
          tile.push_back(are_narrow ? min(max(mean(x[i]), reduce(Op::Min, x[i])), most)
                                    : mulacc(mean(scaled_gap(x[i], most, kScale)), constant(1 / kScale, dtype), most));
        }
        for (const double scale : scales)
          tile.push_back(reduce(Op::Add, scaled(x[1] - tile[1], scale) * (x[last_mean] - tile[last_mean])));
        return tile;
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
