#pragma once

#include <functional>
#include <string>
#include <vector>

#include "uop/uop.h"

namespace onepass {

/// The shape of a subgraph. Every Pat is also a name: a Match tells which node it stood for, and one that appears
/// twice must stand for the same node both times. The operands of a commutative op match in either order.
class Pat {
 public:
  using Test = bool (*)(const UOp&);

  /// Any node, or any that passes `test`.
  static Pat any(Test test = nullptr);
  /// A node of this op, whatever its sources.
  static Pat of(Op op, Test test = nullptr);
  static Pat of(Op op, std::vector<Pat> sources, Test test = nullptr);
  /// A literal of this value, in any dtype.
  Pat(double literal);  // NOLINT(google-explicit-constructor): so that a rule can say `x * 1`.

  struct Node;
  [[nodiscard]] const Node& node() const { return *node_; }

 private:
  explicit Pat(Node node);
  std::shared_ptr<const Node> node_;
};

inline Pat operator-(const Pat& a) { return Pat::of(Op::Neg, {a}); }
inline Pat operator~(const Pat& a) { return Pat::of(Op::Not, {a}); }
inline Pat operator+(const Pat& a, const Pat& b) { return Pat::of(Op::Add, {a, b}); }
inline Pat operator-(const Pat& a, const Pat& b) { return Pat::of(Op::Sub, {a, b}); }
inline Pat operator*(const Pat& a, const Pat& b) { return Pat::of(Op::Mul, {a, b}); }
inline Pat operator/(const Pat& a, const Pat& b) { return Pat::of(Op::Div, {a, b}); }
inline Pat operator%(const Pat& a, const Pat& b) { return Pat::of(Op::Rem, {a, b}); }

/// What each Pat stood for.
class Match {
 public:
  [[nodiscard]] const UOp& operator[](const Pat& pat) const { return *find(pat); }
  [[nodiscard]] const UOp& root() const { return *bound_.front().second; }
  [[nodiscard]] const UOp* find(const Pat& pat) const;

 private:
  friend class Matcher;
  absl::InlinedVector<std::pair<const Pat::Node*, const UOp*>, 12> bound_;
};

/// Where `pattern` matches, the node becomes what `rewrite` returns. A null result, or one of another shape, leaves it.
struct Rule {
  std::string name;
  Pat pattern;
  std::function<UOp(const Match&)> rewrite;
};

/// A rule that is an equation between elementwise expressions.
Rule equation(std::string name, Pat before, Pat after);
/// One that is true to the bit.
inline Rule exact(std::string name, Pat before, Pat after) {
  return equation(std::move(name), std::move(before), std::move(after));
}

class RuleSet {
 public:
  RuleSet(std::initializer_list<Rule> rules);
  /// These rules, and then `other`'s.
  RuleSet operator+(const RuleSet& other) const;

  [[nodiscard]] const std::vector<Rule>& rules() const { return rules_; }
  /// Rewrites from the leaves up until no rule applies. Call it inside a Sharing.
  [[nodiscard]] UOps operator()(std::span<const UOp> roots) const;

 private:
  [[nodiscard]] UOp apply_first(const UOp& u) const;
  std::vector<Rule> rules_;
};

/// While one is alive, it hears of every rule that fires on this thread.
class RuleObserver {
 public:
  using Callback = std::function<void(const Rule& rule, const UOp& before, const UOp& after)>;

  explicit RuleObserver(Callback callback);
  RuleObserver(const RuleObserver&) = delete;
  RuleObserver& operator=(const RuleObserver&) = delete;
  ~RuleObserver();

 private:
  Callback callback_;
  const Callback* outer_;
};

}  // namespace onepass
