#include "rewrite/kernel/keys.h"

#include <algorithm>

#include "rewrite/kernel/selections.h"
#include "uop/build.h"

namespace onepass {
namespace {

template <class Predicate>
UOp first_node(const Dependence& graph, Predicate accepts) {
  const auto found = std::ranges::find_if(graph.nodes(), accepts);
  return found == graph.nodes().end() ? UOp() : *found;
}

/// The one length past which a kernel that selects sees nothing but the filling of a Shortlist.
UOps length_of_list(const Dependence& graph) {
  const UOp ragged = find_ragged(graph);
  const UOps stores = filter(graph.nodes(), [](const UOp& u) { return u.is(Op::Store); });
  const auto is_list = [&](const UOp& u) { return u.is(Op::Where) && u.src(0) == ragged; };
  const auto needs_whole_row = [&](const UOp& u) {
    return (u.is(Op::Load) || u.is(Op::Store) || u.is(Op::Sort) || u.is(Op::Scan)) && graph.per_element(u);
  };
  if (!ragged || std::ranges::any_of(toposort(stores, is_list), needs_whole_row)) return {};
  return {ragged.src(1)};
}

}  // namespace

// The element's own index is a source, so that the result varies along the row even where the key does not.
UOp keyed_store(const UOp& node, const UOp& home, const Index& at, ReadElement read) {
  const UOp x = read(node.src(0), at);
  const int64_t keys = (node.is(Op::Distribute) ? node.src(2) : node).shape()[1];
  const Index key = Index::clamped(read(node.src(1), at), keys);
  const Index entry = at.divide(node.src(0).shape()[1]).first * keys + key;
  if (node.is(Op::ReduceByKey))
    return store(home, entry, {node.op(), node.dtype(), {}, {x, key.uop(), at.uop()}, node.arg()});

  const UOp start = read(node.src(2), entry);
  const UOp earlier(Op::Tally, DType::Int32, {}, {key.uop(), at.uop()}, arg::Id{keys});
  return store(home, Index::clamped(ir::operator+(start, ir::cast(earlier, start.dtype())), node.size()), x);
}

UOp find_keyed(const Dependence& graph) {
  return first_node(graph, [](const UOp& u) { return u.is(Op::Tally) || u.is(Op::ReduceByKey); });
}

UOp find_ragged(const Dependence& graph) {
  return first_node(graph, [&](const UOp& u) { return is_ragged(u) && graph.per_element(u); });
}

int64_t usual_length(const Dependence& graph, int64_t length) {
  const UOp ragged = find_ragged(graph);
  return ragged ? std::min(ragged.arg<arg::Ragged>().usual_length, length) : length;
}

UOps lengths_of_row(const Dependence& graph) {
  if (selects(graph)) return length_of_list(graph);
  const auto needs_whole_row = [&](const UOp& u) {
    return graph.pass(u) > 1 || reduces(u, kRows) || (u.is(Op::Store) && graph.per_element(u));
  };
  if (!find_ragged(graph) || first_node(graph, needs_whole_row)) return {};
  UOps lengths;
  for (const UOp& reduction : graph.reductions(kElements)) {
    for (size_t member = 0; const UOp& term : reduction.src()) {
      const auto is_nothing = [nothing = combiner_of(reduction).identity[member++].arg<Bits>()](const UOp& u) {
        return u.is(Op::Const) && u.arg<Bits>() == nothing;
      };
      if (is_nothing(term)) continue;
      if (!term.is(Op::Where) || !is_ragged(term.src(0)) || !is_nothing(term.src(2))) return {};
      const UOp& length = term.src(0).src(1);
      if (graph.per_element(length)) return {};
      if (std::ranges::count(lengths, length) == 0) lengths.push_back(length);
    }
  }
  return lengths;
}

}  // namespace onepass
