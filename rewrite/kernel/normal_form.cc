#include "rewrite/kernel/normal_form.h"

#include <algorithm>
#include <cfloat>
#include <numbers>

#include "rewrite/kernel/kernel.h"
#include "rewrite/rules.h"
#include "uop/build.h"
#include "uop/combiner.h"

namespace onepass::normal_form {
namespace {

using namespace ir;

/// A symbol's Id is its number times this, plus its Kind.
constexpr int64_t kKinds = 16;
/// The rules take an expression for a tree, so a larger one is left alone.
constexpr int kMostNodes = 64;

bool is_exponential(const UOp& u) { return u.is(Op::Exp) || u.is(Op::Exp2) || u.is(Op::Exp10); }

bool is_algebra(const UOp& u) {
  constexpr std::array kOps = {Op::Neg, Op::Add, Op::Sub, Op::Mul, Op::Div};
  return is_exponential(u) || std::ranges::count(kOps, u.op()) > 0;
}

/// 1 / t, but finite unless t is 0, so that it takes the shifted maximum to 0 as a division would.
UOp finite_reciprocal(const UOp& t) {
  const UOp most = constant_like(t, t.dtype() == DType::Float32 ? FLT_MAX / 4 : DBL_MAX / 4);
  const UOp reciprocal = constant_like(t, 1) / t;
  return where(less(constant_like(t, 0), abs(t)), min(max(reciprocal, -most), most), reciprocal);
}

bool is_shifted(const UOp& u, const Dependence& graph) {
  if (!u.is(Op::Sub) || !graph.per_element(u.src(0)) || graph.per_element(u.src(1))) return false;
  const auto is_maximum = [&](const UOp& v) { return folds_floats<Op::Max>(v) && v.src(0) == u.src(0); };
  return std::ranges::any_of(toposort({&u.src(1), 1}, [](const UOp& v) { return v.is(Op::Reduce); }), is_maximum);
}

// Operands are sorted by rank, with the highest outermost. Factors that have elements stay as they were written: two
// masks may each meet a weight of 0, but their product overflows.
enum Rank : uint8_t { kInnermost, kEarlyRank, kRowRank };
Rank factor_rank(const UOp& u) { return is_of_row(u) ? kRowRank : kInnermost; }
Rank term_rank(const UOp& u) { return is_early(u) ? kEarlyRank : factor_rank(u); }

bool has_shifted(const UOp& u) { return (kinds_in(u) & kShifted) != 0; }
bool has_elements(const UOp& u) { return !is_of_row(u); }

RuleSet make_rules() {
  const Pat a = Pat::any();
  const Pat b = Pat::any();
  const Pat c = Pat::any();
  const Pat shifted = Pat::any(has_shifted);
  const Pat uniform = Pat::any(is_uniform);
  const Pat temperature = Pat::any([](const UOp& u) { return kinds_in(u) == kUniform; });
  const Pat of_row = Pat::any(is_of_row);
  const auto exp = [](const Pat& x) { return Pat::of(Op::Exp, {x}); };

  // (a . b) . c, where b is in its place, becomes (a . c) . b or a . (b . c).
  const auto sort = [=](const char* name, Op op, const Pat& first, Rank (*rank)(const UOp&)) {
    return Rule{name, Pat::of(op, {Pat::of(op, {first, b}), c}), [=](const Match& m) {
                  const auto both = [&](const UOp& x, const UOp& y) { return elementwise(op, {x, y}); };
                  if (rank(m[b]) <= rank(m[first]) || rank(m[c]) > rank(m[b])) return UOp();
                  return rank(m[c]) < rank(m[b]) ? both(both(m[first], m[c]), m[b]) : both(m[first], both(m[b], m[c]));
                }};
  };
  return {
      equation("negation_is_a_factor", Pat::of(Op::Neg, {a}, has_elements), a * -1),
      equation("difference_is_a_sum", Pat::of(Op::Sub, {a, b}, has_elements), a + b * -1),
      {"temperature_is_a_rate", Pat::of(Op::Div, {shifted, temperature}),
       [=](const Match& m) { return m[shifted] * finite_reciprocal(m[temperature]); }},
      equation("quotient_is_a_product", Pat::of(Op::Div, {a, of_row}, has_elements), a * (1 / of_row)),
      equation("exp2_is_exp", Pat::of(Op::Exp2, {shifted}), exp(shifted * std::numbers::ln2)),
      equation("exp10_is_exp", Pat::of(Op::Exp10, {shifted}), exp(shifted * std::numbers::ln10)),
      equation("distribute", (shifted + b) * uniform, shifted * uniform + b * uniform),
      sort("sort_factors", Op::Mul, a, factor_rank),
      // An element less a value of its row may cancel exactly, which their separate sums would not: so terms move only
      // where one of them is shifted.
      sort("sort_terms", Op::Add, shifted, term_rank),
  };
}

}  // namespace

unsigned kinds_in(const UOp& u) {
  unsigned kinds = u.is(Op::Param) ? u.arg<arg::Id>().value % kKinds : 0;
  for (const UOp& source : u.src()) kinds |= kinds_in(source);
  return kinds;
}

bool is_linear(const UOp& u) {
  if (u.is(Op::Add)) return is_linear(u.src(0)) && is_linear(u.src(1));
  if (u.is(Op::Mul)) return is_uniform(u.src(0)) ? is_linear(u.src(1)) : is_uniform(u.src(1)) && is_linear(u.src(0));
  return u.is(Op::Param) && kinds_in(u) == kShifted;
}

std::optional<Summand> Summand::of(const UOp& summand) {
  const Dependence graph({&summand, 1});
  int shift_pass = 0;
  for (const UOp& u : graph.nodes()) {
    if (is_shifted(u, graph)) shift_pass = std::max(shift_pass, graph.pass(u));
  }
  if (shift_pass == 0) return std::nullopt;
  UOps exponentials;
  std::ranges::copy_if(graph.nodes(), std::back_inserter(exponentials), is_exponential);
  const std::vector<UOp> in_exponents = toposort(exponentials);
  // It may be infinite, and must then meet each weight, since one of 0 makes the sum NaN.
  const auto is_loaded_factor = [&](const UOp& u) {
    return std::ranges::count(in_exponents, u) == 0 &&
           std::ranges::any_of(toposort(u), [](const UOp& v) { return v.is(Op::Load); });
  };
  const auto kind_of = [&](const UOp& u) -> unsigned {
    if (graph.pass(u) < shift_pass) return graph.per_element(u) || is_loaded_factor(u) ? kElement : kUniform;
    if (!graph.per_element(u)) return kLate;
    return is_shifted(u, graph) && graph.pass(u.src(0)) < shift_pass ? unsigned{kShifted} : 0;
  };

  Summand result;
  UOpMap<std::pair<UOp, int>> algebra;  // With its size as a tree.
  for (const UOp& u : toposort({&summand, 1}, kind_of)) {
    auto& [form, size] = algebra[u] = {u, 1};
    if (u.is(Op::Const)) continue;
    if (const unsigned kind = kind_of(u)) {
      form = UOp(Op::Param, u.dtype(), {}, {}, arg::Id{std::ssize(result.symbols) * kKinds + kind});
      result.symbols.push_back(u);
      continue;
    }
    UOps operands;
    for (const UOp& source : u.src()) {
      operands.push_back(algebra.at(source).first);
      size += algebra.at(source).second;
    }
    if (!is_algebra(u) || size > kMostNodes) return std::nullopt;
    form = u.with_src(std::move(operands));
  }
  result.expression = normal_form_rules()({&algebra.at(summand).first, 1})[0];
  return result;
}

UOp Summand::value(const UOp& part) const {
  return transform({&part, 1}, [&](const UOp& u, UOps src) {
    return u.is(Op::Param) ? symbols[u.arg<arg::Id>().value / kKinds] : u.with_src(std::move(src));
  })[0];
}

}  // namespace onepass::normal_form

const onepass::RuleSet& onepass::normal_form_rules() {
  static const auto* const rules = new RuleSet(normal_form::make_rules());
  return *rules;
}
