#include "rewrite/pattern.h"

#include "uop/build.h"
#include "uop/walk.h"

namespace onepass {

struct Pat::Node {
  std::optional<Op> op;
  std::optional<std::vector<Pat>> sources;
  std::optional<double> literal;
  Test test = nullptr;

  [[nodiscard]] bool accepts(const UOp& u) const {
    return (!op || u.is(*op)) && (!sources || sources->size() == u.src().size()) &&
           (!literal || ir::is_constant(u, *literal)) && (test == nullptr || test(u));
  }
};

Pat::Pat(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}
Pat::Pat(double literal) : Pat(Node{.op = Op::Const, .literal = literal}) {}
Pat Pat::any(Test test) { return Pat(Node{.test = test}); }
Pat Pat::of(Op op, Test test) { return Pat(Node{.op = op, .test = test}); }
Pat Pat::of(Op op, std::vector<Pat> sources, Test test) {
  return Pat(Node{.op = op, .sources = std::move(sources), .test = test});
}

const UOp* Match::find(const Pat& pat) const {
  for (const auto& [node, u] : bound_) {
    if (node == &pat.node()) return u;
  }
  return nullptr;
}

/// Backtracking by continuation: each step calls `rest` once for every way in which it matches, until one says yes.
class Matcher {
 public:
  using Rest = absl::FunctionRef<bool()>;

  [[nodiscard]] const Match& match() const { return match_; }

  bool node(const Pat& pat, const UOp& u, Rest rest) {
    if (const UOp* earlier = match_.find(pat)) return *earlier == u && rest();
    if (!pat.node().accepts(u)) return false;
    match_.bound_.emplace_back(&pat.node(), &u);
    const auto& sources = pat.node().sources;
    const auto swapped = [&] {
      return node((*sources)[0], u.src(1), [&] { return node((*sources)[1], u.src(0), rest); });
    };
    if (sources ? each(*sources, u.src(), rest) || (is_commutative(u.op()) && swapped()) : rest()) return true;
    match_.bound_.pop_back();
    return false;
  }

 private:
  bool each(std::span<const Pat> pats, std::span<const UOp> nodes, Rest rest) {
    if (pats.empty()) return rest();
    return node(pats[0], nodes[0], [&] { return each(pats.subspan(1), nodes.subspan(1), rest); });
  }

  Match match_;
};

namespace {

thread_local const RuleObserver::Callback* observer = nullptr;

UOp build(const Pat& pat, const Match& match) {
  if (const UOp* bound = match.find(pat)) return *bound;
  if (pat.node().literal) return ir::constant_like(match.root(), *pat.node().literal);
  UOps operands;
  for (const Pat& source : *pat.node().sources) operands.push_back(build(source, match));
  return ir::elementwise(*pat.node().op, std::move(operands));
}

}  // namespace

Rule equation(std::string name, Pat before, Pat after) {
  return {std::move(name), std::move(before), [after = std::move(after)](const Match& m) { return build(after, m); }};
}

RuleSet::RuleSet(std::initializer_list<Rule> rules) : rules_(rules) {}

RuleSet RuleSet::operator+(const RuleSet& other) const {
  RuleSet both = *this;
  both.rules_.insert(both.rules_.end(), other.rules_.begin(), other.rules_.end());
  return both;
}

UOp RuleSet::apply_first(const UOp& u) const {
  const OriginScope scope(u.origin());
  for (const Rule& rule : rules_) {
    if (!rule.pattern.node().accepts(u)) continue;
    Matcher matcher;
    UOp result;
    const bool fired = matcher.node(rule.pattern, u, [&] {
      result = rule.rewrite(matcher.match());
      return result && result != u && result.shape() == u.shape();
    });
    if (!fired) continue;
    if (observer != nullptr) (*observer)(rule, u, result);
    return result;
  }
  return {};
}

UOps RuleSet::operator()(std::span<const UOp> roots) const {
  struct Task {
    UOp node;
    UOp replacement;  // Once set, the node is waiting for this to be rewritten in its turn.
  };
  UOpMap<UOp> done;
  std::vector<Task> tasks;
  for (const UOp& root : roots) tasks.push_back({root});
  while (!tasks.empty()) {
    const auto [u, replacement] = tasks.back();
    if (replacement || done.contains(u)) {
      if (replacement) done.emplace(u, UOp(done.at(replacement)));
      tasks.pop_back();
      continue;
    }
    UOps sources;
    for (const UOp& source : u.src()) {
      if (const auto found = done.find(source); found != done.end()) {
        sources.push_back(found->second);
      } else {
        tasks.push_back({source});
      }
    }
    if (sources.size() < u.src().size()) continue;
    if (const UOp next = sources == u.src() ? apply_first(u) : u.with_src(std::move(sources))) {
      tasks.back().replacement = next;
      tasks.push_back({next});
    } else {
      done.emplace(u, u);
    }
  }
  UOps results;
  for (const UOp& root : roots) results.push_back(done.at(root));
  return results;
}

RuleObserver::RuleObserver(Callback callback)
    : callback_(std::move(callback)), outer_(std::exchange(observer, &callback_)) {}
RuleObserver::~RuleObserver() { observer = outer_; }

}  // namespace onepass
