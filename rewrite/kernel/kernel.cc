#include "rewrite/kernel/kernel.h"

#include <algorithm>

namespace onepass {
namespace {

bool has(const Dependence& graph, Op op) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [op](const UOp& u) { return u.is(op); });
}

/// The old value of an axis in terms of a new one that follows `access` through memory.
Index follow(const Index& access, AxisKind kind, const Index& axis) {
  const Index order = access.memory_order(kind);
  if (order.terms().empty() || !order.is_permutation()) return axis;
  const auto [rest, target] = axis.divide(order.span());
  return order.solve(axis.span(), target, rest);
}

/// The same elements as `rows` rows. With nothing to reduce, where a row ends is only a matter of convenience.
Kernel recut(const Kernel& kernel, int64_t rows) {
  Kernel cut = kernel;
  cut.rows = rows;
  cut.length = kernel.rows * kernel.length / rows;
  const auto [row, position] = (cut.row() * cut.length + cut.position()).divide(kernel.length);
  cut.stores = substitute_axes(kernel.stores, row, position);
  return cut;
}

/// One long row, unless some access then jumps at a length that vectors do not divide, or is transposed: its neighbours
/// in memory should be neighbouring rows.
int64_t elementwise_rows(const Kernel& flat) {
  constexpr int64_t kWidestVector = 16;
  constexpr int64_t kShortestRow = 64;
  int64_t length = flat.length;
  for (const UOp& u : toposort(flat.stores)) {
    if (u.is(Op::Load)) {
      const Index at(u.src(1));
      const int64_t divisor = at.span() == flat.length && flat.length > 1 ? at.by_stride()[0].divisor : 1;
      if (at.is_regular() && divisor > 1 && flat.length % divisor == 0) return flat.length / divisor;
    }
    if (!u.is(Op::Digit) || !u.src(0).is(Op::Axis)) continue;
    const auto [divisor, extent] = u.arg<arg::Digit>();
    const int64_t run = divisor == 1 ? extent : divisor;
    if (run >= kShortestRow && run % kWidestVector != 0 && flat.length % run == 0) length = std::min(length, run);
  }
  return flat.length / length;
}

}  // namespace

Dependence::Dependence(std::span<const UOp> roots) : nodes_(toposort(roots)) {
  for (const UOp& u : nodes_) {
    Facts facts;
    for (const UOp& source : u.src()) {
      const Facts& beneath = facts_.at(source);
      facts = {facts.axes | beneath.axes, std::max(facts.pass, beneath.pass)};
    }
    if (u.is(Op::Axis)) facts.axes = bit(u.arg<arg::Coordinate>().kind);
    if (u.is(Op::Reduce)) facts = {~bit(AxisKind::Position), facts.pass + 1};
    if (u.is(Op::Scan)) facts.axes = ~0U;
    facts_.emplace(u, facts);
  }
}

int64_t footprint(const Kernel& kernel, const Dependence& graph, const UOp& access) {
  const UOp& at = access.src(1);
  const Index index(at);
  const int64_t visits =
      (graph.varies(at, AxisKind::Row) ? kernel.rows : 1) * (graph.per_element(at) ? kernel.length : 1);
  return std::min(index.is_regular() ? index.span() : visits, access.src(0).size()) * element_bytes(access);
}

UOp main_access(const Kernel& kernel, const Dependence& graph) {
  UOp best;
  std::pair<bool, int64_t> best_size;
  for (const UOp& u : graph.nodes()) {
    if (!is_access(u)) continue;
    // A store wins a tie: scattered writes cost more than scattered reads.
    const std::pair size(graph.per_element(u.src(1)), 2 * footprint(kernel, graph, u) + (u.is(Op::Store) ? 1 : 0));
    if (size > best_size) std::tie(best, best_size) = std::pair(u, size);
  }
  return best;
}

Kernel arrange(Kernel kernel) {
  Dependence graph(kernel.stores);
  const bool ordered = has(graph, Op::Scan);
  const auto per_element = [&](const UOp& store) { return graph.per_element(store.src(1)); };
  const auto wide_stores = static_cast<size_t>(std::count_if(kernel.stores.begin(), kernel.stores.end(), per_element));
  const bool elementwise =
      !ordered && !has(graph, Op::Reduce) && (wide_stores == 0 || wide_stores == kernel.stores.size());
  if (elementwise) {
    if (wide_stores == 0) kernel.length = 1;
    kernel = recut(kernel, 1);
    graph = Dependence(kernel.stores);
  }
  const Index main(main_access(kernel, graph).src(1));
  kernel.stores = substitute_axes(kernel.stores, follow(main, AxisKind::Row, kernel.row()),
                                  ordered ? kernel.position() : follow(main, AxisKind::Position, kernel.position()));
  return elementwise ? recut(kernel, elementwise_rows(kernel)) : kernel;
}

}  // namespace onepass
