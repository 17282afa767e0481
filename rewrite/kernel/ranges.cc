#include "rewrite/kernel/ranges.h"

#include <algorithm>
#include <numeric>

#include "rewrite/rules.h"
#include "uop/build.h"

namespace onepass {
namespace {

using namespace ir;

UOp difference(const UOp& a, const UOp& b) { return (Index(a.src(0)) + Index(b.src(0)) * -1).uop(); }

RuleSet make_range_rules() {
  const Pat i = Pat::of(Op::Cast, is_position);
  const Pat j = Pat::of(Op::Cast, is_position);
  return {
      {"subtract_positions", i - j, [=](const Match& m) { return cast(difference(m[i], m[j]), m[i].dtype()); }},
      {"position_before", Pat::of(Op::Less, {i, j}),
       [=](const Match& m) { return less(difference(m[i], m[j]), index(0)); }},
      {"position_not_after", Pat::of(Op::LessEqual, {i, j}),
       [=](const Match& m) { return ~less(difference(m[j], m[i]), index(0)); }},
  };
}

/// A range test, and the value that it is known to have.
struct Fact {
  UOp test;
  bool holds;
  bool operator==(const Fact&) const = default;
};
using Facts = std::vector<Fact>;

/// Adds what follows from `condition` having this value.
void add_implied(Facts& facts, const UOp& condition, bool value) {
  if (is_range_test(condition)) {
    if (std::ranges::count(facts, Fact{condition, value}) == 0) facts.push_back({condition, value});
  } else if (condition.is(Op::Not)) {
    add_implied(facts, condition.src(0), !value);
  } else if (condition.is(value ? Op::And : Op::Or)) {
    for (const UOp& part : condition.src()) add_implied(facts, part, value);
  }
}

/// For each node, what is known wherever its value is used. A Check looks at all of its values.
UOpMap<Facts> demand_in(const std::vector<UOp>& nodes) {
  UOpMap<Facts> demand;
  for (auto user = nodes.rbegin(); user != nodes.rend(); ++user) {
    const bool passes_on =
        (is_elementwise(user->op()) && !user->is(Op::Check)) || user->is(Op::Load) || user->dtype() == DType::Index;
    for (size_t i = 0; i < user->src().size(); ++i) {
      Facts facts = passes_on ? demand[*user] : Facts();
      if (user->is(Op::Where) && i > 0) add_implied(facts, user->src(0), i == 1);
      std::erase_if(demand.try_emplace(user->src(i), facts).first->second,
                    [&](const Fact& fact) { return std::ranges::count(facts, fact) == 0; });
    }
  }
  return demand;
}

/// Whether a Clamp changes nothing, given these facts.
bool is_idle(const UOp& clamp, const Facts& facts) {
  if (!clamp.src(0).is(Op::Cast) || !is_position(clamp.src(0))) return false;
  const Index position(clamp.src(0).src(0));
  int64_t least = position.min();
  int64_t most = position.max();
  for (const auto& [test, is_before] : facts) {
    const Index seam = position + Index(test.src(0)) * -1;
    if (!seam.terms().empty()) continue;
    if (is_before) most = std::min(most, seam.offset() - 1);
    if (!is_before) least = std::max(least, seam.offset());
  }
  return least >= 0 && most < extent_of(clamp);
}

}  // namespace

bool is_position(const UOp& cast) {
  if (!cast.src(0).is(Op::Affine) || (cast.dtype() != DType::Int32 && cast.dtype() != DType::Int64)) return false;
  const Index index(cast.src(0));
  return std::max(-index.min(), index.max()) <= static_cast<int64_t>(highest_of(cast.dtype()));
}

const RuleSet& range_rules() {
  static const auto* const rules = new RuleSet(make_range_rules());
  return *rules;
}

UOps gate_loads(const UOps& stores) {
  UOps normal = range_rules()(stores);
  const Dependence graph(normal);
  if (std::ranges::none_of(graph.nodes(), is_range_test)) return normal;
  UOpMap<Facts> demand = demand_in(graph.nodes());

  // A Where's condition comes before its branches, so a Load's tests have been rebuilt by the time that it is.
  UOpMap<UOp> rebuilt;
  return transform(normal, [&](const UOp& u, UOps src) {
    if (u.is(Op::Clamp) && is_idle(u, demand[u])) return src[0].src(0);
    if (is_range_test(u)) return rebuilt[u] = u.with_src(std::move(src));
    UOp gate;
    for (const auto& [test, holds] : u.is(Op::Load) ? demand[u] : Facts()) {
      if ((graph.axes(test) & ~graph.axes(u)) != 0) continue;
      const UOp part = holds ? rebuilt.at(test) : ~rebuilt.at(test);
      gate = gate ? gate & part : part;
    }
    if (gate) src.push_back(gate);
    return with_indices(u, std::move(src));
  });
}

Kernel unroll_pieces(Kernel kernel) {
  constexpr int64_t kMostPieces = 8;
  constexpr int64_t kShortestPiece = 32;
  const std::vector<UOp> nodes = toposort(kernel.stores);
  int64_t period = 0;
  int64_t piece = 0;
  for (const UOp& test : filter(nodes, is_range_test)) {
    const Index position(test.src(0));
    if (position.min() >= 0 || position.max() < 0) continue;
    const Index::Term& digit = position.terms()[0];
    const int64_t own = digit.divisor * digit.extent;
    if (position.terms().size() > 1 || !digit.is_on(kElements) || digit.stride != 1 || (period != 0 && own != period))
      return kernel;
    period = own;
    piece = std::gcd(std::gcd(piece, period), position.offset() * digit.divisor);
  }
  const auto is_check = [](const UOp& u) { return u.is(Op::Check); };  // One beneath a piece looks at all its values.
  if (piece < kShortestPiece || kernel.extents[kElements] % period != 0 || std::ranges::any_of(nodes, is_check) ||
      period / piece > kMostPieces)
    return kernel;

  kernel.extents[kElements] /= period / piece;
  const auto [outer, inner] = kernel.axis(kElements).divide(piece);
  UOps stores;
  for (int64_t start = 0; start < period; start += piece) {
    const UOps own = substitute_axes(kernel.stores, {Index(), outer * period + inner + Index(start)});
    stores.insert(stores.end(), own.begin(), own.end());
  }
  kernel.stores = simplify_rules()(transform(stores, [](const UOp& u, UOps src) {
    if (is_range_test(u) && (Index(src[0]).min() < 0) == (Index(src[0]).max() < 0))
      return boolean(Index(src[0]).max() < 0);
    if (is_gated(u) && is_constant(simplify_rules()({&src[2], 1})[0], 1)) src.pop_back();
    return u.with_src(std::move(src));
  }));
  return kernel;
}

}  // namespace onepass
