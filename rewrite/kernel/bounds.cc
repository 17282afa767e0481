#include "rewrite/kernel/bounds.h"

#include <algorithm>

#include "rewrite/kernel/ranges.h"
#include "rewrite/rules.h"
#include "uop/build.h"

namespace onepass {
namespace {

/// How far an integer moves from each element to the next, if that is always the same and it cannot wrap.
std::optional<int64_t> slope_of(const UOp& u, const Dependence& graph) {
  if (!is_integer(u.dtype()) && u.dtype() != DType::Index) return std::nullopt;
  if (!graph.per_element(u)) return 0;
  if (u.is(Op::Cast) && (is_position(u) || u.dtype() == DType::Int64)) return slope_of(u.src(0), graph);
  if (!u.is(Op::Affine)) return std::nullopt;
  std::optional<int64_t> slope;
  for (const Index index(u); const Index::Term& term : index.terms()) {
    if (!graph.per_element(term.base)) continue;
    if (!term.is_on(kElements) || term.divisor > 1 || !term.is_top()) return std::nullopt;
    slope = term.stride;
  }
  return slope;
}

/// What `simplify_rules` leave to the device, where it is exact on any.
const RuleSet& masked_rules() {
  static const auto* const rules = [] {
    const Pat b = Pat::any([](const UOp& u) { return u.dtype() == DType::Bool; });
    const auto vanishes = [](const char* name, Op op) { return equation(name, Pat::of(op, {-INFINITY}), 0); };
    return new RuleSet(simplify_rules() + RuleSet{equation("and_false", Pat::of(Op::And, {b, 0}), 0),
                                                  equation("or_true", Pat::of(Op::Or, {b, 1}), 1),
                                                  equation("invert_one", Pat::of(Op::Div, {1, 1}), 1),
                                                  vanishes("masked_exp", Op::Exp), vanishes("masked_exp2", Op::Exp2),
                                                  vanishes("masked_sigmoid", Op::Sigmoid)});
  }();
  return *rules;
}

/// Whether `u` is a polynomial in bounded functions, and so is finite unless their arguments are NaN.
bool stays_finite(const UOp& u) {
  constexpr std::array kOps = {Op::Cast, Op::Neg, Op::Add, Op::Sub, Op::Mul, Op::MulAcc};
  const auto is_bounded = [](const UOp& v) { return v.is(Op::Tanh) || v.is(Op::Sigmoid) || v.is(Op::Const); };
  return std::ranges::all_of(toposort({&u, 1}, is_bounded),
                             [&](const UOp& v) { return is_bounded(v) || std::ranges::count(kOps, v.op()) > 0; });
}

/// What else must hold for an element to add nothing to the state where `test` has this value, as that a scale is
/// positive. Null if that cannot be told from its row alone, or from its position alone.
UOp proviso_of_masking(const RunningState& state, const UOp& test, bool value) {
  UOps terms;
  for (const UOp& fold : state.folds) terms.push_back(fold.src(0));
  for (const RunningState::Product& product : state.products) terms[product.member] = product.weights;
  // Weights are measured from finite numbers, and those of -inf do not depend on which.
  terms = masked_rules()(transform(terms, [&](const UOp& u, UOps src) {
    if (u == test) return ir::boolean(value);
    return std::ranges::count(state.folds, u) > 0 ? ir::constant_like(u, 0) : u.with_src(std::move(src));
  }));

  using ir::operator&;
  UOp proviso = ir::boolean(true);
  const auto is_of_pair = [](const UOp& u) {
    const Dependence graph({&u, 1});
    return graph.varies(u, kRows) && graph.per_element(u);
  };
  // Zero times the slope of a soft cap is zero, whatever the score.
  terms = transform(terms, [&](const UOp& u, UOps src) {
    for (size_t i = 0; u.is(Op::Mul) && i < 2; ++i) {
      if (is_of_pair(src[i]) || !is_of_pair(src[1 - i]) || !stays_finite(src[1 - i])) continue;
      proviso = proviso & ir::equal(src[i], ir::constant_like(u, 0));
      return ir::constant_like(u, 0);
    }
    return u.with_src(std::move(src));
  });
  for (size_t member = 0; member < terms.size(); ++member)
    proviso = proviso & ir::equal(terms[member], combiner_of(state.reduction).identity[member]);
  proviso = masked_rules()(UOps{proviso})[0];
  return is_of_pair(proviso) || ir::is_constant(proviso, 0) ? UOp() : proviso;
}

}  // namespace

UOps checks_of_elements(const Dependence& graph) {
  return filter(graph.nodes(), [&](const UOp& u) { return u.is(Op::Check) && graph.per_element(u); });
}

std::vector<Bound> bounds_of(const RunningState& state, const Dependence& graph) {
  const auto has_other_axes = [&](const UOp& u) {
    return (graph.axes(u) & ~(set_of(kElements) | set_of(kBatch))) != 0;
  };
  if (std::ranges::any_of(checks_of_elements(graph), has_other_axes)) return {};
  std::vector<Bound> bounds;
  for (const UOp& test : graph.nodes()) {
    if (!test.is(Op::Less) && !test.is(Op::LessEqual)) continue;
    const std::optional<int64_t> left = slope_of(test.src(0), graph);
    const std::optional<int64_t> right = slope_of(test.src(1), graph);
    if (!left || !right || std::abs(*left) + std::abs(*right) != 1) continue;
    const int slack = test.is(Op::LessEqual) ? 1 : 0;
    if (const UOp proviso = proviso_of_masking(state, test, false))
      bounds.push_back({test.src(0), test.src(1), slack, *left > *right, proviso});
    if (const UOp proviso = proviso_of_masking(state, test, true))
      bounds.push_back({test.src(1), test.src(0), 1 - slack, *right > *left, proviso});
  }
  return bounds;
}

bool holds_in_one_run(const UOp& test, bool value, const Dependence& graph) {
  if (!graph.per_element(test)) return true;
  if (test.is(Op::Not)) return holds_in_one_run(test.src(0), !value, graph);
  if (test.is(value ? Op::And : Op::Or))
    return holds_in_one_run(test.src(0), value, graph) && holds_in_one_run(test.src(1), value, graph);
  return (test.is(Op::Less) || test.is(Op::LessEqual)) && slope_of(test.src(0), graph) && slope_of(test.src(1), graph);
}

}  // namespace onepass
