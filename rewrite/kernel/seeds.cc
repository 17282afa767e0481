#include "rewrite/kernel/seeds.h"

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/pairs.h"
#include "rewrite/kernel/selections.h"

namespace onepass {
namespace {

/// Whether totals of columns may join the kernel of this reduction. Shallow pairs are better computed again for them.
bool may_be_crossed(const UOp& reduction) {
  const auto holds_shallow_pairs = [](const UOp& terms) {
    const std::optional<Pairs> pairs = terms.size() >= cost::kManyPairs ? pairs_beneath(terms) : std::nullopt;
    return pairs && pairs->extents[kDepth] < cost::kStagedDepth;
  };
  return !has_fixed_grouping(reduction) && std::ranges::none_of(reduction.src(), holds_shallow_pairs);
}

}  // namespace

bool Seeds::Candidate::is_column_total() const {
  return placed && placed->reduction.is(Op::ReduceAxis) && placed->frame.runs_down_columns() &&
         placed->at.span(kElements) == 1 && !is_tiled(placed->reduction) && !has_fixed_grouping(placed->reduction);
}

/// Whether another candidate, which has no frame, waits for a reduction of the same inputs along the same axes.
bool Seeds::has_later_twin(const Candidate& c) const {
  const UOp& own = c.placed->reduction;
  const auto is_twin = [&](const UOp& u) {
    return u.is(Op::ReduceAxis) && u.src(0).shape() == own.src(0).shape() && u.shape() == own.shape() &&
           tuple_of(u) != tuple_of(own) && (graph_[graph_.id(u)].buffers & graph_[c.id].buffers) != 0;
  };
  return std::ranges::any_of(candidates_, [&](const Candidate& other) {
    int visits = 0;
    const auto is_leaf = [&](const UOp& u) { return is_twin(u) || ++visits > cost::kMaxOps; };
    return !other.placed && std::ranges::any_of(toposort({&graph_[other.id].u, 1}, is_leaf), is_twin);
  });
}

// A total of columns may join the kernel of the rows.
Seeds::Seeds(const Worklist& graph) : graph_(graph) {
  absl::flat_hash_set<UOp> tuples;
  for (size_t roots = 0; const int id : graph_.ready()) {
    std::optional<Placed> placed = find_frame(graph_[id].u);
    // The members of one large state count once.
    if (!placed || placed->reduction.src().size() < kMaxRoots || tuples.insert(tuple_of(placed->reduction)).second)
      ++roots;
    if (roots > kMaxRoots) break;
    candidates_.push_back({id, std::move(placed)});
  }
  // A kernel that only sums what rows have left goes first, since those rows may then join the other candidates.
  const auto points = [](const Candidate& c) {
    return c.placed ? c.placed->frame.rows() * c.placed->frame.length() : 0;
  };
  const int64_t most = points(std::ranges::max(candidates_, {}, points));
  absl::flat_hash_set<int> waiting;
  for (const Candidate& c : candidates_) {
    if (c.placed && is_reduction(graph_[c.id].u) && has_later_twin(c)) waiting.insert(c.id);
  }
  std::ranges::stable_sort(candidates_, {}, [&](const Candidate& c) {
    return waiting.contains(c.id) ? 4 : !c.placed ? 3 : c.is_column_total() ? 2 : points(c) < most ? 0 : 1;
  });
}

/// The candidates that read the first one's inputs in the frame of `lead`, or across it.
Seed Seeds::in_frame_of(const std::optional<Placed>& lead, const std::string& objection) const {
  const Worklist::Node& first = graph_[candidates_[0].id];
  Seed seed{lead ? lead->frame : Frame(domain_of(first.u)), lead ? lead->reduction : UOp(), {}, {}, objection};
  const Frame& frame = seed.frame;
  const Index element = frame.element(frame.row());
  const arg::Hint hint = hint_of(first.u);
  const bool tiles = lead && is_tiled(lead->reduction);
  const bool may_cross = lead && !tiles && objection.empty() && !frame.runs_down_columns() &&
                         (!hint.layout || hint.layout->extent(kRows, Level::Loop) > 1) &&
                         may_be_crossed(lead->reduction);

  uint64_t buffers = first.buffers;
  for (const Candidate& candidate : candidates_) {
    const auto& [id, placed] = candidate;
    const Worklist::Node& node = graph_[id];
    if (!seed.roots.empty() &&
        ((node.buffers & buffers) == 0 || hint_of(node.u) != hint || is_keyed(node.u) || node.family != first.family))
      continue;
    if (!placed) {
      if (tiles || domain_of(node.u) != frame.shape()) continue;
      seed.roots.push_back({id, element});
    } else if (placed->frame.element(placed->frame.row()).uop() == element.uop()) {
      if (is_tiled(placed->reduction) != tiles) continue;
      const UOp product = tuple_of(placed->reduction);
      if (!std::ranges::all_of(seed.reductions, std::bind_front(may_share_kernel, product))) continue;
      seed.reductions.push_back(product);
      if (tiles && seed.tiled_products.size() < seed.most_products()) seed.tiled_products.insert(product);
      if (tiles && !seed.tiled_products.contains(product)) continue;
      seed.roots.push_back({id, placed->at});
    } else {
      const int64_t rows = placed->frame.length();
      if (!may_cross || !candidate.is_column_total() || (seed.batch_rows != 0 && seed.batch_rows != rows) ||
          frame.rows() % rows != 0 || placed->frame.rows() != frame.rows() / rows * frame.length() ||
          (rows < frame.rows() && (rows < cost::kFewestRowsInBatch || hint.layout)) ||
          placed->frame.element(frame.column(rows), frame.row().digit(1, rows)).uop() != element.uop()) {
        continue;
      }
      seed.batch_rows = rows;
      seed.roots.push_back({id, Index(substitute_axes(UOps{placed->at.uop()}, {frame.column(rows)})[0]), kAfterRows});
    }
    buffers |= node.buffers;
  }
  return seed;
}

Seed Seeds::plain(const std::string& objection) const {
  const auto& [id, placed] = candidates_[0];
  if (is_keyed(graph_[id].u)) {
    const Frame keys(domain_of(graph_[id].u), set_of(1));
    return {keys, {}, {{id, keys.element(keys.row())}}, {}, objection};
  }
  // The terms of a total of columns may come from reductions of rows, as the gradient of a bias before a norm does.
  if (candidates_[0].is_column_total() && objection.empty()) {
    const std::optional<Placed> rows = find_frame(placed->reduction.src(0));
    Seed seed = in_frame_of(rows ? rows : placed, objection);
    if (seed.batch_rows > 0 && seed.roots[0].id == id && seed.roots[0].where == kAfterRows) return seed;
  }
  return in_frame_of(placed, objection);
}

/// The candidates that come from the first one's product, or from up to `most` - 1 others that compute the same pairs
/// again. `chains` has what each candidate would end.
Seed Seeds::chained(const std::vector<std::optional<Chain>>& chains, size_t most) const {
  const Chain& lead = chains[0].value();
  Seed seed{.frame = Frame({lead.rows, lead.length}, set_of(1)), .reduction = lead.second, .chains = {lead}};
  for (size_t i = 0; i < chains.size(); ++i) {
    const std::optional<Chain>& chain = chains[i];
    if (!chain) continue;
    if (std::ranges::count(seed.chains, chain->second, &Chain::second) == 0) {
      if (seed.chains.size() == most || !graph_.is_recomputed(chain->firsts[0]) || !chain->runs_beside(lead)) continue;
      seed.chains.push_back(*chain);
    }
    const UOp at = candidates_[i].placed.value().at.uop();
    seed.roots.push_back({candidates_[i].id, Index(substitute_axes(UOps{at}, {chain->result})[0])});
  }
  return seed;
}

std::vector<Seed> Seeds::of_chains() const {
  const Worklist::Node& first = graph_[candidates_[0].id];
  const arg::Hint hint = hint_of(first.u);
  if (hint.layout && hint.layout->rank() <= kWidth) return {};
  std::vector<std::optional<Chain>> chains;
  for (const auto& [id, placed] : candidates_) {
    const Worklist::Node& node = graph_[id];
    const bool is_result = placed && placed->at.span(kElements) == 1 && !is_keyed(node.u) && hint_of(node.u) == hint &&
                           node.family == first.family;
    chains.push_back(is_result ? find_chain(placed->reduction, graph_.is_for_gpu) : std::nullopt);
    if (!chains[0]) return {};
  }

  std::vector<Seed> seeds = {chained(chains, cost::most_chained_products(chains[0].value().width, graph_.is_for_gpu))};
  if (seeds[0].chains.size() > 1) seeds.push_back(chained(chains, 1));
  return seeds;
}

}  // namespace onepass
