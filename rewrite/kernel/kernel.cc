#include "rewrite/kernel/kernel.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace onepass {

int64_t Kernel::points(AxisSet axes) const {
  int64_t count = 1;
  for (int number = 0; number < kAxisCount; ++number) count *= has_axis(axes, number) ? extents[number] : 1;
  return count;
}

bool Kernel::writes_in_place() const {
  return std::ranges::any_of(stores, [](const UOp& store) { return global_of(store).aliased; });
}

Dependence::Dependence(std::span<const UOp> roots) : nodes_(toposort(roots)) {
  constexpr AxisSet kOfResults = ~(set_of(kDepth) | set_of(kWidth));
  for (const UOp& u : nodes_) {
    Facts facts;
    for (const UOp& source : u.src()) {
      const Facts& beneath = facts_.at(source);
      facts = {facts.axes | beneath.axes, std::max(facts.pass, beneath.pass)};
    }
    if (u.is(Op::Axis)) facts.axes = set_of(u.arg<arg::Coordinate>().axis);
    if (u.is(Op::Reduce) || u.is(Op::Threshold)) facts.axes = kOfResults & ~u.arg<arg::Reduction>().axes;
    if (u.is(Op::Reduce)) facts.axes |= axes(u.src(u.arg<arg::Reduction>().value_index)) & set_of(kWidth);
    if (u.is(Op::Scan) || u.is(Op::Sort)) facts.axes = kOfResults;
    if (reduces(u, kElements) || u.is(Op::Threshold)) ++facts.pass;
    facts_.emplace(u, facts);
  }
}

UOps Dependence::reductions(int axis) const {
  absl::flat_hash_set<UOp> seen;
  return filter(nodes_, [&](const UOp& u) { return reduces(u, axis) && seen.insert(ir::members_of(u)[0]).second; });
}

UOps Dependence::terms(int axis) const {
  UOps all;
  for (const UOp& reduction : reductions(axis)) all.insert(all.end(), reduction.src().begin(), reduction.src().end());
  return all;
}

int64_t depth_of(const UOp& u) {
  const auto is_depth = [](const UOp& v) { return v.is(Op::Axis) && v.arg<arg::Coordinate>().axis == kDepth; };
  const UOps axes = filter(toposort(u), is_depth);
  return axes.empty() ? 1 : extent_of(axes[0]);
}

int64_t footprint(const Kernel& kernel, const Dependence& graph, const UOp& access) {
  const UOp& at = access.src(1);
  const Index index(at);
  const int64_t visits = kernel.points(graph.axes(at));
  return std::min(index.is_regular() ? index.span() : visits, access.src(0).size()) * element_bytes(access);
}

UOp main_access(const Kernel& kernel, const Dependence& graph) {
  const bool crosses = !graph.reductions(kRows).empty();
  UOp best;
  std::pair<bool, int64_t> best_size;
  for (const UOp& u : graph.nodes()) {
    if (!is_access(u)) continue;
    // A store wins a tie: scattered writes cost more than scattered reads.
    const bool moves = graph.per_element(u.src(1)) && (!crosses || graph.varies(u.src(1), kRows));
    const std::pair size(moves, 2 * footprint(kernel, graph, u) + (u.is(Op::Store) ? 1 : 0));
    if (size > best_size) std::tie(best, best_size) = std::pair(u, size);
  }
  return best;
}

std::vector<Op> origins_of(const UOps& stores) {
  std::vector<Op> origins;
  for (const UOp& u : toposort(stores)) {
    const Op op = u.origin();
    const bool computes = (is_elementwise(u.op()) && (!u.is(Op::Cast) || is_elementwise(op))) || u.is(Op::Reduce) ||
                          u.is(Op::Scan) || u.is(Op::Clamp) || is_selection(u.op());
    const bool is_users = is_elementwise(op) || is_reducing(op) || op == Op::Gather;
    if (computes && is_users && std::ranges::count(origins, op) == 0) origins.push_back(op);
  }
  return origins;
}

}  // namespace onepass
