// Reductions that depend on each other are made independent, so that they can share a pass over the row.

#include <algorithm>

#include "rewrite/kernel/kernel.h"
#include "rewrite/rules.h"
#include "rewrite/tensor/combiners.h"
#include "uop/build.h"

namespace onepass {
namespace {

using namespace ir;

template <Op kOp>
bool folds_floats(const UOp& u) {
  return u.is(Op::Reduce) && u.arg<arg::Reduction>().combiner->single_op() == kOp && is_float(u.dtype()) &&
         !is_half(u.dtype());
}

/// Reads the summand of a sum as
///     exp(x - shift) * scale * f * (h + offset + the sum over k of sign_k * (y_k - shift_k)),
/// where each shift is a value of the row that comes from the maximum of what it is taken from, `scale` and `offset`
/// are any values of the row, and x, f, h and y_k are known a pass earlier than `shift`.
class WeightedSum {
 public:
  explicit WeightedSum(const UOp& summand)
      : graph_({&summand, 1}),
        dtype_(summand.dtype()),
        scale_(constant(1, dtype_)),
        f_(scale_),
        h_(constant(-0.0, dtype_)),
        offset_(h_) {
    add_factor(summand);
  }

  /// The sum without a reduction that waits for a shift, or null if the summand has another form.
  UOp merged() {
    auto* const weight = std::find_if(factors_.begin(), factors_.end(),
                                      [&](const UOp& u) { return u.is(Op::Exp) && read_exponent(u.src(0)); });
    if (weight == factors_.end()) return {};
    factors_.erase(weight);
    bool linear = false;
    for (const UOp& factor : factors_) {
      if (is_early(factor)) {
        f_ = f_ * factor;
      } else if (std::exchange(linear, true) || !add_term(factor, 1) || ys_.empty()) {
        return {};
      }
    }
    if (!linear) {
      const UOps state = reduce(combiners::exp_sum(dtype_), {x_, f_});
      return state[1] * rescale(state[0]);
    }
    // Beside its own maximum an element is 0; f * -0.0 would turn an infinite f into NaN.
    UOps sources = {x_, f_, is_constant(h_, -0.0) ? h_ : f_ * h_};
    sources.insert(sources.end(), ys_.begin(), ys_.end());
    const UOps state = reduce(combiners::centred_exp_sum(dtype_, signs_), sources);
    for (size_t k = 0; k < ys_.size(); ++k)
      add_signed(offset_, combiners::centre(state[3 + k]) - shifts_[k], signs_[k]);
    return mulacc(offset_, state[1], state[2]) * rescale(state[0]);
  }

 private:
  static void add_signed(UOp& total, const UOp& term, int sign) { total = sign > 0 ? total + term : total - term; }

  [[nodiscard]] bool is_early(const UOp& u) const { return graph_.pass(u) < graph_.pass(shift_); }
  [[nodiscard]] UOp rescale(const UOp& maximum) const {
    return fast_exp(exponent_offset_ + (maximum - shift_)) * scale_;
  }

  /// Whether `u` is x - shift.
  [[nodiscard]] bool is_shifted(const UOp& u) const {
    if (!u.is(Op::Sub) || graph_.per_element(u.src(1))) return false;
    const std::vector<UOp> inputs = toposort({&u.src(1), 1}, [](const UOp& v) { return v.is(Op::Reduce); });
    return std::any_of(inputs.begin(), inputs.end(),
                       [&](const UOp& v) { return folds_floats<Op::Max>(v) && v.src(0) == u.src(0); });
  }

  void add_factor(const UOp& u) {
    if (!graph_.per_element(u) && graph_.pass(u) > 0) {
      scale_ = scale_ * u;
    } else if (graph_.pass(u) > 0 && u.is(Op::Mul)) {
      add_factor(u.src(0));
      add_factor(u.src(1));
    } else if (graph_.pass(u) > 0 && (u.is(Op::Neg) || (u.is(Op::Div) && !graph_.per_element(u.src(1))))) {
      scale_ = u.is(Op::Neg) ? -scale_ : scale_ / u.src(1);
      add_factor(u.src(0));
    } else {
      factors_.push_back(u);
    }
  }

  /// Accepts x - shift, less any values of the row.
  bool read_exponent(UOp u) {
    exponent_offset_ = constant(-0.0, dtype_);
    for (; !is_shifted(u); u = UOp(u.src(0))) {
      if (!u.is(Op::Sub) || graph_.per_element(u.src(1))) return false;
      exponent_offset_ = exponent_offset_ - u.src(1);
    }
    x_ = u.src(0);
    shift_ = u.src(1);
    return true;
  }

  bool add_term(const UOp& u, int sign) {
    if (!graph_.per_element(u)) {
      add_signed(offset_, u, sign);
    } else if (is_early(u)) {
      add_signed(h_, u, sign);
    } else if (is_shifted(u) && is_early(u.src(0))) {
      ys_.push_back(u.src(0));
      shifts_.push_back(u.src(1));
      signs_.push_back(sign);
    } else if (u.is(Op::Add) || u.is(Op::Sub)) {
      // An element less a value of its row may cancel exactly, which their separate sums would not.
      const auto may_cancel = [&](const UOp& a, const UOp& b) { return is_early(a) && !graph_.per_element(b); };
      if (may_cancel(u.src(0), u.src(1)) || may_cancel(u.src(1), u.src(0))) return false;
      return add_term(u.src(0), sign) && add_term(u.src(1), u.is(Op::Add) ? sign : -sign);
    } else {
      return u.is(Op::Neg) && add_term(u.src(0), -sign);
    }
    return true;
  }

  Dependence graph_;
  DType dtype_;
  UOps factors_;
  UOp scale_, f_, h_, offset_;
  UOp x_, shift_, exponent_offset_;
  UOps ys_, shifts_;
  std::vector<int> signs_;
};

/// Whether `u` is x - mean, where the mean is the sum of x times or over a number that is the same for every row.
bool is_deviation(const UOp& u) {
  const UOp& mean = u.src(1);
  if (!mean.is(Op::Div) && !mean.is(Op::Mul)) return false;
  const auto is_sum_over = [&](const UOp& sum, const UOp& count) {
    return folds_floats<Op::Add>(sum) && sum.src(0) == u.src(0) && count.src().empty();
  };
  return is_sum_over(mean.src(0), mean.src(1)) || (mean.is(Op::Mul) && is_sum_over(mean.src(1), mean.src(0)));
}

/// The sum of (x - a) * (y - b) is the co-moment plus count * (mean of x - a) * (mean of y - b), whatever a and b are:
/// so the rule need not know that the user divided by the right count.
UOp comoment(const UOp& dx, const UOp& dy) {
  UOps sources = {constant_like(dx, 1), dx.src(0), constant_like(dx, 0)};
  if (dy.src(0) != dx.src(0)) sources.insert(sources.end() - 1, dy.src(0));
  const size_t last_mean = sources.size() - 2;
  const UOps state = reduce(combiners::comoment(dx.dtype(), static_cast<int>(last_mean)), sources);
  return mulacc((state[1] - dx.src(1)) * state[0], state[last_mean] - dy.src(1), state.back());
}

RuleSet make_merge_rules() {
  const Pat summand = Pat::any();
  const Pat dx = Pat::of(Op::Sub, is_deviation);
  const Pat dy = Pat::of(Op::Sub, is_deviation);
  const auto sum = [](const Pat& of) { return Pat::of(Op::Reduce, {of}, folds_floats<Op::Add>); };
  return {
      {"online_exp_sum", sum(summand), [=](const Match& m) { return WeightedSum(m[summand]).merged(); }},
      {"online_comoment", sum(dx * dy), [=](const Match& m) { return comoment(m[dx], m[dy]); }},
  };
}

}  // namespace

const RuleSet& merge_rules() {
  static const auto* const rules = new RuleSet(make_merge_rules());
  return *rules;
}

}  // namespace onepass
