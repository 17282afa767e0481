#include "rewrite/kernel/chain.h"

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/frame.h"
#include "rewrite/kernel/pairs.h"
#include "rewrite/kernel/row_digits.h"
#include "rewrite/kernel/staging.h"
#include "rewrite/pattern.h"
#include "rewrite/rules.h"
#include "rewrite/tensor/combiners.h"
#include "uop/build.h"

namespace onepass {
namespace {

bool is_float_product(const UOp& u) {
  return u.is(Op::ReduceAxis) && !has_fixed_grouping(u) && u.dtype() == DType::Float32 && !factors_of(u).empty();
}

/// The products from one of whose results each element of `u` is worked out.
UOps products_beneath(const UOp& u) { return filter(work_beneath(u), is_float_product); }

/// What is known of a state and a tile that has joined it. A sum of no terms is nothing, even where it is scaled by an
/// infinity. The tile's maximum is the greater, and its sums are measured from that already.
const RuleSet& joining_rules() {
  static const auto* const rules = [] {
    const Pat x = Pat::any();
    const Pat y = Pat::any();
    const Pat a = Pat::of(Op::Param);
    const Pat b = Pat::of(Op::Param);
    const auto later = [=](const Match& m) {
      return m[a].arg<arg::Id>().value < m[b].arg<arg::Id>().value ? m[b] : m[a];
    };
    const auto unscaled = [=](const Match& m) {
      return m[y] == combiners::centre(m[a]) ? ir::constant_like(m[a], 1) : UOp();
    };
    return new RuleSet{equation("scale_nothing", x * 0, 0),
                       equation("add_nothing", x + 0, x),
                       equation("accumulate_nothing", Pat::of(Op::MulAcc, {x, y, 0}), x * y),
                       {"maximum_of_tile", Pat::of(Op::Max, {a, b}), later},
                       {"scale_of_tile", Pat::of(Op::Exp, {a - y}), unscaled}};
  }();
  return *rules;
}

}  // namespace

bool Chain::runs_beside(const Chain& other) const {
  return rows == other.rows && length == other.length && width == other.width && pair.uop() == other.pair.uop() &&
         std::ranges::find_first_of(firsts, other.firsts) != firsts.end();
}

std::optional<Chain> find_chain(const UOp& u, bool is_for_gpu) {
  if (!is_float_product(u)) return std::nullopt;
  const Frame frame(u);
  UOps factors;
  UOps indices;
  define_element(u.src(0), frame.element(frame.row()), [&](const UOp& factor, const Index& at) {
    const auto [node, element] = beneath_views(factor, at);
    factors.push_back(node);
    indices.push_back(element.uop());
    return UOp(Op::Param, factor.dtype(), {});
  });
  if (is_for_gpu && !std::ranges::all_of(factors, is_half, &UOp::dtype)) return std::nullopt;
  const RowDigits digits(u.size(), indices);
  std::optional<Chain> best;
  for (const int weights : {0, 1}) {
    const RowDigits::Set rows = digits.read_by(indices[weights]);
    const UOps firsts = products_beneath(factors[weights]);
    if (firsts.empty()) continue;
    const Index result = digits.along(kRows, rows) + digits.along(kWidth, ~rows);
    const Index pair(substitute_axes({&indices[weights], 1}, {result})[0]);
    const Chain chain{
        digits.size(rows), frame.length(), digits.size(~rows), result, pair, factors[1 - weights], firsts, u};
    if (firsts[0].size() == chain.rows * chain.length && (!best || chain.rows > best->rows) &&
        cost::may_chain(Frame(firsts[0]).length(), chain.length, chain.width, is_for_gpu))
      best = chain;
  }
  return best;
}

std::optional<RunningState> RunningState::of(const Dependence& graph) {
  const UOps reductions = graph.reductions(kElements);
  if (reductions.size() != 1) return std::nullopt;
  const UOp& reduction = reductions[0];
  const CombinerPtr& combiner = reduction.arg<arg::Reduction>().combiner;
  RunningState state{reduction, combiner->summarise.empty()
                                    ? ir::reduce(combiner, reduction.src())
                                    : simplify_rules()(ir::instantiate(combiner->summarise, reduction.src()))};
  const Dependence tile(state.folds);
  for (size_t member = 0; member < state.folds.size(); ++member) {
    const UOp& fold = state.folds[member];
    if (!fold.is(Op::Reduce) || fold.dtype() != DType::Float32) return std::nullopt;
    const bool is_sum = combiner_of(fold).single_op() == Op::Add;
    if (!is_sum && !(state.is_maximum(member) && fold.src(0) == reduction.src(member))) return std::nullopt;
    if (!tile.varies(fold, kWidth)) continue;
    UOps factors = factors_of(fold);
    if (factors.empty()) return std::nullopt;
    if (tile.varies(factors[0], kWidth)) std::swap(factors[0], factors[1]);
    if (tile.varies(factors[0], kWidth) || tile.varies(factors[1], kRows) || !tile.per_element(factors[1]))
      return std::nullopt;
    state.products.push_back({member, factors[0], factors[1]});
  }
  return state.products.empty() ? std::nullopt : std::optional(state);
}

bool RunningState::has_width(size_t member) const { return std::ranges::count(products, member, &Product::member) > 0; }

std::vector<size_t> RunningState::row_sums() const {
  std::vector<size_t> members;
  for (size_t member = 0; member < folds.size(); ++member) {
    if (!is_maximum(member) && !has_width(member)) members.push_back(member);
  }
  return members;
}

UOps RunningState::joined(const UOps& state, UOps tile) const {
  const Combiner& combiner = combiner_of(reduction);
  UOps parameters;
  for (size_t i = 0; i < 2 * folds.size(); ++i) {
    const bool is_empty = i >= folds.size() && has_width(i - folds.size());
    parameters.push_back(is_empty ? ir::constant(0, DType::Float32)
                                  : UOp(Op::Param, DType::Float32, {}, {}, arg::Id{static_cast<int64_t>(i)}));
  }
  tile.insert(tile.begin(), state.begin(), state.end());
  return ir::instantiate(joining_rules()(ir::instantiate(combiner.combine, parameters)), tile);
}

}  // namespace onepass
