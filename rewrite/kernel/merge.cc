// Reductions that depend on each other are made independent, so that they can share a pass over the row.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "rewrite/kernel/kernel.h"
#include "rewrite/kernel/normal_form.h"
#include "rewrite/rules.h"
#include "rewrite/tensor/combiners.h"
#include "uop/build.h"

namespace onepass {
namespace {

using namespace ir;

/// `u` as rest . part, where the part passes `test`; without such a part it is `neutral`.
std::pair<UOp, UOp> take(const UOp& u, Op op, bool (*test)(const UOp&), const UOp& neutral) {
  for (size_t i = 0; u.is(op) && i < 2; ++i) {
    if (test(u.src(1 - i))) return {u.src(i), u.src(1 - i)};
  }
  return {u, neutral};
}

/// The variables of a weighted sum's combiner, as they appear in a summand's normal form.
class Variables {
 public:
  /// `linear` times a literal, as a function of the variables. Its shifted symbols and its coefficients join them.
  UOp function_of(const UOp& linear, const UOp& times) {
    if (linear.is(Op::Const)) return linear;
    if (!linear.is(Op::Param) && !normal_form::is_uniform(linear))
      return linear.with_src({function_of(linear.src(0), times), function_of(linear.src(1), times)});
    const int64_t number = std::ranges::find(all, linear) - all.begin();
    if (number == std::ssize(all)) all.push_back(linear);
    const UOp variable(Op::Param, linear.dtype(), {}, {}, arg::Id{number});
    return normal_form::is_uniform(linear) || is_constant(times, 1) ? variable : variable * times;
  }

  UOps all;
};

/// A power of 2 that keeps a sum of this many terms finite, though each be the greatest number. A tile of masked
/// elements has weights of 1 until it meets the row's maximum, and an overflow then would turn into NaN.
UOp headroom(const UOp& summand) {
  constexpr int kBitsInStep = 10;  // So that most lengths share a kernel.
  uint64_t terms = 1;
  for (const UOp& u : toposort(summand)) {
    if (u.is(Op::Axis) && Index(u).span(kElements) > 1) terms = extent_of(u);
  }
  return constant_like(summand, std::ldexp(1, kBitsInStep * ceil_div(std::bit_width(4 * terms - 1), kBitsInStep)));
}

/// `x * room`. What passes the greatest number only by a sum's rounding, as a mean of such numbers may, is that number.
UOp scaled_back(const UOp& x, const UOp& room) {
  const double most = x.dtype() == DType::Float32 ? FLT_MAX : DBL_MAX;
  const UOp limit = constant_like(x, most) / room;
  const UOp is_near = less(abs(x), limit * constant_like(x, 1 + 0x1p-10));
  return where(is_near, min(max(x, -limit), limit), x) * room;
}

bool is_zero_or_one(const UOp& u) { return u.is(Op::Cast) && u.src(0).dtype() == DType::Bool; }

/// The summand of a chain: weights that are rounded to a narrow float, times values.
struct Rounding {
  static std::optional<Rounding> of(const UOp& summand) {
    for (size_t i = 0; summand.is(Op::Mul) && i < 2; ++i) {
      const UOp& widened = summand.src(i);
      const UOp& values = summand.src(1 - i);
      if (!widened.is(Op::Cast) || !widened.src(0).is(Op::Cast)) continue;
      const UOp& rounded = widened.src(0);
      if (is_half(rounded.dtype()) && rounded.src(0).dtype() == summand.dtype() &&
          Dependence({&values, 1}).varies(values, kWidth))
        return Rounding{rounded.src(0), rounded.dtype(), values};
    }
    return std::nullopt;
  }

  UOp weights;  ///< Before they are rounded.
  DType dtype;
  UOp values;
};

/// A weight w with w(x - m) = w(x - m') * w(m' - m) can be summed from a running maximum m', and corrected when that
/// moves. A factor that is linear in shifted values is kept centred on their running maxima. The weights of a chain are
/// rounded before the row's scale meets them, rather than after.
UOp online_weighted_sum(const UOp& summand) {
  using namespace normal_form;
  const std::optional<Rounding> rounding = Rounding::of(summand);
  const std::optional<Summand> form = Summand::of(rounding ? rounding->weights : summand);
  if (!form) return {};
  const UOp one = constant_like(summand, 1);
  const UOp nothing = constant_like(summand, -0.0);
  const auto [term, scale] = take(form->expression, Op::Mul, is_of_row, one);
  const auto [weight, factor] = take(
      term, Op::Mul, [](const UOp& u) { return !u.is(Op::Exp); }, one);
  if (!weight.is(Op::Exp)) return {};
  const auto [exponent, exponent_offset] = take(weight.src(0), Op::Add, is_of_row, nothing);
  const bool is_centred = factor != one && !is_early(factor);
  const auto [terms, offset] = take(factor, Op::Add, is_of_row, nothing);
  const auto [shifted, early] = take(terms, Op::Add, is_early, nothing);
  if (exponent.is(Op::Add) || !is_linear(exponent) || (is_centred && !is_linear(shifted))) return {};

  // Rounded weights may be dropped, but not scaled one by one. A float16 has room only for those that are at most 1.
  const bool only_drops = factor == one || (!is_centred && is_zero_or_one(form->value(factor)));
  if (rounding && (!only_drops || (rounding->dtype == DType::Float16 && !exponent.is(Op::Param)))) return {};

  const UOp room = factor == one || rounding ? one : headroom(summand);
  const auto scaled_down = [&](const UOp& u) { return u * (one / room); };
  Variables variables;
  combiners::Weighting weighting{.exponent = variables.function_of(exponent, one)};
  if (is_centred) weighting.factor = variables.function_of(shifted, one / room);
  if (rounding) weighting.rounded = rounding->dtype;
  UOps sources;
  for (const UOp& variable : variables.all) {
    weighting.is_shifted.push_back(!is_uniform(variable));
    sources.push_back(is_uniform(variable) ? form->value(variable) : form->value(variable).src(0));
  }
  if (is_centred || rounding) sources.push_back(rounding ? form->value(factor) : one);
  sources.push_back(rounding ? rounding->values : scaled_down(form->value(is_centred ? early : factor)));
  const UOps state = reduce(combiners::exp_sum(weighting), sources, set_of(kElements));
  const UOp& weights = state[variables.all.size()];

  // From the maxima to the shifts that the user wrote.
  const auto at_maxima = [&](const UOp& function, UOp (*from)(const UOp&)) {
    UOps arguments;
    for (size_t i = 0; i < variables.all.size(); ++i) {
      const UOp value = form->value(variables.all[i]);
      arguments.push_back(weighting.is_shifted[i] ? from(state[i]) - value.src(1) : value);
    }
    return instantiate({function}, arguments)[0];
  };
  UOp total = state.back();
  if (is_centred) {
    const UOp rest = scaled_down(form->value(offset)) + at_maxima(weighting.factor, combiners::centre);
    total = mulacc(rest, weights, total);
  }
  const UOp correction = at_maxima(weighting.exponent, [](const UOp& maximum) { return maximum; });
  const UOp unit = rounding ? combiners::unit_of_weights(weights, weighting) : one;
  total = total * (fast_exp(form->value(exponent_offset) + correction) * form->value(scale) * unit);
  return room == one ? total : scaled_back(total, room);
}

/// Whether `u` is x - mean, where the mean is the sum of x times or over a number that is the same for every row.
bool is_deviation(const UOp& u) {
  const UOp& mean = u.src(1);
  if (!mean.is(Op::Div) && !mean.is(Op::Mul)) return false;
  const auto is_sum_over = [&](const UOp& sum, const UOp& count) {
    return folds_floats<Op::Add>(sum) && sum.src(0) == u.src(0) && count.src().empty();
  };
  return is_sum_over(mean.src(0), mean.src(1)) || (mean.is(Op::Mul) && is_sum_over(mean.src(1), mean.src(0)));
}

/// The sum of (x - a) * (y - b) follows from sums about the running means, whatever a and b are: so the rule need not
/// know that the user divided by the right count.
UOp comoment(const UOp& dx, const UOp& dy) {
  const UOp& x = dx.src(0);
  const UOp& y = dy.src(0);
  const UOp one = constant_like(dx, 1);
  const UOp zero = constant_like(dx, 0);
  const auto is_narrow = [](const UOp& u) { return u.is(Op::Cast) && is_half(u.src(0).dtype()); };
  if (x == y) {
    const UOps state = reduce(combiners::moment(x.dtype(), is_narrow(x)), {one, x, zero}, set_of(kElements));
    return mulacc((state[1] - dx.src(1)) * state[0], state[1] - dy.src(1), state[2]);
  }
  const CombinerPtr combiner = combiners::comoment(x.dtype(), is_narrow(x) && is_narrow(y));
  const UOps state = reduce(combiner, {one, x, y, zero, zero, zero, zero}, set_of(kElements));
  return combiners::Comoment::of(state).about(dx.src(1), dy.src(1)).total();
}

RuleSet make_merge_rules() {
  const Pat summand = Pat::any();
  const Pat dx = Pat::of(Op::Sub, is_deviation);
  const Pat dy = Pat::of(Op::Sub, is_deviation);
  const auto sum = [](const Pat& of) { return Pat::of(Op::Reduce, {of}, folds_floats<Op::Add>); };
  return {
      {"online_weighted_sum", sum(summand), [=](const Match& m) { return online_weighted_sum(m[summand]); }},
      {"online_comoment", sum(dx * dy), [=](const Match& m) { return comoment(m[dx], m[dy]); }},
  };
}

}  // namespace

const RuleSet& merge_rules() {
  static const auto* const rules = new RuleSet(make_merge_rules());
  return *rules;
}

}  // namespace onepass
