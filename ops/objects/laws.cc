#include "ops/objects/laws.h"

#include <algorithm>
#include <cmath>

#include "uop/build.h"
#include "uop/threefry.h"
#include "uop/walk.h"

namespace onepass::api {
namespace {

using State = std::vector<Bits>;

/// Runs the graphs of a combiner on the host.
class Trial {
 public:
  explicit Trial(const Combiner& combiner) : combiner_(combiner), combine_(toposort(combiner.combine)) {
    for (const UOp& member : combiner.identity) identity_.push_back(member.arg<Bits>());
  }

  [[nodiscard]] const State& identity() const { return identity_; }

  /// Small positive numbers, which are fit to be counts, weights and positions too.
  [[nodiscard]] State arbitrary(uint64_t seed) const {
    State state;
    for (const UOp& member : combiner_.identity) {
      const uint64_t bits = threefry::bits(state.size(), seed);
      const auto number = static_cast<double>(member.dtype() == DType::Bool ? bits % 2 : 1 + bits % 16 * 2 + seed % 2);
      state.push_back(encode(is_float(member.dtype()) ? number / 8 : number, member.dtype()));
    }
    return state;
  }

  [[nodiscard]] State merged(State left, const State& right) const {
    left.insert(left.end(), right.begin(), right.end());
    return run(combine_, combiner_.combine, left);
  }
  /// The summary of a tile of one element.
  [[nodiscard]] State summary(const State& element) const {
    return run(toposort(combiner_.summarise), combiner_.summarise, element);
  }

  [[nodiscard]] bool has_nan(const State& state) const {
    for (size_t i = 0; i < state.size(); ++i) {
      if (std::isnan(decode(state[i], combiner_.identity[i].dtype()))) return true;
    }
    return false;
  }

  /// Whether they differ by more than rounding. A NaN tells nothing.
  [[nodiscard]] bool differ(const State& a, const State& b) const {
    for (size_t i = 0; i < a.size(); ++i) {
      const DType dtype = combiner_.identity[i].dtype();
      const auto [x, y] = std::pair(decode(a[i], dtype), decode(b[i], dtype));
      if (is_float(dtype) ? std::abs(x - y) > 1e-3 * (1 + std::min(std::abs(x), std::abs(y))) : a[i] != b[i])
        return true;
    }
    return false;
  }

  /// Whether the identity leaves it alone. One that it changes, such as an unsorted list of the greatest values, is
  /// none that the combiner was written for.
  [[nodiscard]] bool is_valid(const State& state) const {
    return !differ(merged(identity_, state), state) && !differ(merged(state, identity_), state);
  }

 private:
  static State run(const std::vector<UOp>& order, const UOps& roots, const State& params) {
    UOpMap<Bits> values;
    for (const UOp& u : order) {
      absl::InlinedVector<Bits, 3> operands;
      for (const UOp& source : u.src()) operands.push_back(values.at(source));
      values[u] = u.is(Op::Const)    ? u.arg<Bits>()
                  : u.is(Op::Param)  ? params[u.arg<arg::Id>().value]
                  : u.is(Op::Reduce) ? operands[u.arg<arg::Reduction>().value_index]
                                     : evaluate(u.op(), u.dtype(), u.src().back().dtype(), operands);
    }
    State results;
    for (const UOp& root : roots) results.push_back(values.at(root));
    return results;
  }

  const Combiner& combiner_;
  std::vector<UOp> combine_;
  State identity_;
};

UOp equals_identity(const Combiner& combiner, const UOps& state) {
  using namespace ir;
  UOp all = equal(state[0], combiner.identity[0]);
  for (size_t i = 1; i < state.size(); ++i) all = all & equal(state[i], combiner.identity[i]);
  return all;
}

UOps either_state(const UOp& condition, UOps first, const UOps& second) {
  for (size_t i = 0; i < first.size(); ++i) first[i] = ir::where(condition, first[i], second[i]);
  return first;
}

}  // namespace

CombinerPtr safe_at_identity(const CombinerPtr& combiner) {
  const Trial trial(*combiner);
  const State& identity = trial.identity();
  const State other = trial.arbitrary(0);
  const bool combine_fails = trial.has_nan(trial.merged(identity, identity)) ||
                             trial.has_nan(trial.merged(identity, other)) ||
                             trial.has_nan(trial.merged(other, identity));
  const bool summarise_fails = trial.has_nan(trial.summary(identity));
  if (!combine_fails && !summarise_fails) return combiner;

  const Combiner& given = *combiner;
  const auto combine = [&](const UOps& a, const UOps& b) {
    if (!combine_fails) return given(a, b);
    return either_state(equals_identity(given, a), b, either_state(equals_identity(given, b), a, given(a, b)));
  };
  const auto summarise = [&](const UOps& element) {
    UOps summary = ir::instantiate(given.summarise, element);
    if (!summarise_fails) return summary;
    return either_state(ir::reduce(Op::And, equals_identity(given, element)), given.identity, summary);
  };
  return Combiner::make(given.name, given.identity, combine, summarise);
}

bool depends_on_order(const Combiner& combiner) {
  constexpr uint64_t kPairs = 24;
  const Trial trial(combiner);
  for (uint64_t pair = 0; pair < kPairs; ++pair) {
    // No members are equal, except that every other pair ties on one of them.
    const State a = trial.arbitrary(2 * pair);
    State b = trial.arbitrary(2 * pair + 1);
    if (const size_t tied = pair / 2 % b.size(); pair % 2 == 1) b[tied] = a[tied];
    if (trial.differ(trial.merged(a, b), trial.merged(b, a)) && trial.is_valid(a) && trial.is_valid(b)) return true;
  }
  return false;
}

}  // namespace onepass::api
