#include "rewrite/tensor/combiners.h"

#include <cmath>

#include "uop/build.h"

namespace onepass::combiners {

using namespace ir;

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
        return UOps{best, reduce(Op::Min, where(attains(x[0], best), x[1], nowhere))};
      });
}

CombinerPtr comoment(DType dtype, int variables) {
  const size_t last_mean = variables;
  return Combiner::make(
      "comoment", UOps(variables + 2, constant(0, dtype)),
      [&](const UOps& a, const UOps& b) {
        const UOp count = a[0] + b[0];
        // Exactly 1 after an empty state: a mean must not move when it is merged with nothing.
        const UOp one = constant(1, dtype);
        const UOp share = where(less(a[0], one), one, fast_div(b[0], count));
        UOps merged = {count};
        for (size_t i = 1; i <= last_mean; ++i) merged.push_back(mulacc(b[i] - a[i], share, a[i]));
        merged.push_back(mulacc((b[1] - a[1]) * share, (b[last_mean] - a[last_mean]) * a[0], a.back() + b.back()));
        return merged;
      },
      [&](const UOps& x) {
        UOps tile = {reduce(Op::Add, x[0])};
        for (size_t i = 1; i <= last_mean; ++i) {
          // Measured from one of the values, the mean of equal values is exact, and their variance 0.
          const UOp pivot = reduce(Op::Max, x[i]);
          tile.push_back(pivot + fast_div(reduce(Op::Add, x[i] - pivot), tile[0]));
        }
        tile.push_back(reduce(Op::Add, (x[1] - tile[1]) * (x[last_mean] - tile[last_mean])));
        return tile;
      });
}

CombinerPtr exp_sum(DType dtype) {
  return Combiner::make(
      "exp_sum", {constant(-INFINITY, dtype), constant(0, dtype)},
      [](const UOps& a, const UOps& b) {
        const UOp m = max(a[0], b[0]);
        return UOps{m, mulacc(fast_exp(a[0] - centre(m)), a[1], fast_exp(b[0] - centre(m)) * b[1])};
      },
      [](const UOps& x) {
        const UOp m = reduce(Op::Max, x[0]);
        return UOps{m, reduce(Op::Add, fast_exp(x[0] - centre(m)) * x[1])};
      });
}

CombinerPtr centred_exp_sum(DType dtype, std::span<const int> signs) {
  constexpr size_t kFirstY = 3;
  const CombinerPtr weights = exp_sum(dtype);
  UOps identity(kFirstY + signs.size(), weights->identity[0]);
  identity[1] = identity[2] = weights->identity[1];
  // The sum over k of sign_k * (y(k) - the centre of `state`'s m_k).
  const auto offset = [&](const UOps& state, absl::FunctionRef<UOp(size_t)> y) {
    UOp total = constant(-0.0, dtype);
    for (size_t k = kFirstY; k < state.size(); ++k) {
      const UOp term = y(k) - centre(state[k]);
      total = signs[k - kFirstY] > 0 ? total + term : total - term;
    }
    return total;
  };
  return Combiner::make(
      "centred_exp_sum", identity,
      [&](const UOps& a, const UOps& b) {
        UOps merged = (*weights)({a[0], a[1]}, {b[0], b[1]});
        merged.emplace_back();
        for (size_t k = kFirstY; k < a.size(); ++k) merged.push_back(max(a[k], b[k]));
        const auto moved = [&](const UOps& old) {
          const UOp scale = fast_exp(old[0] - centre(merged[0]));
          return mulacc(scale * old[1], offset(merged, [&](size_t k) { return centre(old[k]); }), scale * old[2]);
        };
        merged[2] = moved(a) + moved(b);
        return merged;
      },
      [&](const UOps& x) {
        UOps tile = instantiate(weights->summarise, x);
        tile.emplace_back();
        for (size_t k = kFirstY; k < x.size(); ++k) tile.push_back(reduce(Op::Max, x[k]));
        const UOp value = x[2] + x[1] * offset(tile, [&](size_t k) { return x[k]; });
        tile[2] = reduce(Op::Add, fast_exp(x[0] - centre(tile[0])) * value);
        return tile;
      });
}

}  // namespace onepass::combiners
