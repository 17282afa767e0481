#include "rewrite/kernel/recompute.h"

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/chain.h"
#include "rewrite/kernel/pairs.h"

namespace onepass {
namespace {

bool is_map(const UOp& u) { return is_elementwise(u.op()) || u.is(Op::View); }

bool has_cheap_pairs(const UOp& u) {
  const std::optional<Pairs> pairs = u.is(Op::ReduceAxis) && !has_fixed_grouping(u) ? find_pairs(u) : std::nullopt;
  return pairs && pairs->is_tiled &&
         cost::may_recompute(pairs->extents[kRows], pairs->extents[kElements], pairs->extents[kDepth]);
}

}  // namespace

absl::flat_hash_set<UOp> recomputed_pairs(const std::vector<UOp>& nodes, bool is_for_gpu) {
  absl::flat_hash_set<UOp> pairs;
  for (const UOp& u : nodes) {
    const auto follows = [&](const UOp& source) { return source.size() == u.size() && pairs.contains(source); };
    if (is_map(u) ? std::ranges::any_of(u.src(), follows) : has_cheap_pairs(u)) pairs.insert(u);
  }
  if (pairs.empty()) return {};

  absl::flat_hash_set<UOp> chained;  // With the terms of the chains' second products.
  absl::flat_hash_set<UOp> stored;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const UOp& u = *node;
    const bool ends_chain = find_chain(u, is_for_gpu).has_value();
    const bool is_term = chained.contains(u) && !pairs.contains(u) && is_map(u);
    for (const UOp& source : u.src()) {
      if (ends_chain || (chained.contains(u) && is_map(u) && (source.size() == u.size() || pairs.contains(source))))
        chained.insert(source);
      if (is_map(u) && pairs.contains(u) ? stored.contains(u) : !is_term && !u.is(Op::ReduceAxis))
        stored.insert(source);
    }
  }
  absl::erase_if(pairs, [&](const UOp& u) { return !chained.contains(u) || stored.contains(u); });

  // What only those read, such as a dropout's mask, would take as much room as they would.
  absl::flat_hash_set<UOp> read_by_pairs;
  absl::flat_hash_set<UOp> read_by_others;
  for (auto u = nodes.rbegin(); u != nodes.rend(); ++u) {
    if (is_map(*u) && read_by_pairs.contains(*u) && !read_by_others.contains(*u)) pairs.insert(*u);
    for (const UOp& source : u->src())
      (is_map(*u) && pairs.contains(*u) && 2 * source.size() >= u->size() ? read_by_pairs : read_by_others)
          .insert(source);
  }
  return pairs;
}

}  // namespace onepass
