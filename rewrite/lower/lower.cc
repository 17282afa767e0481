// Every kernel is the same nest of loops, of which a layout leaves out those that its tile covers:
//
//     for rows                          states along the rows are carried here
//       for each pass, for elements     states along the elements are carried here, and then climb the ladder
//         for depth                     states along the depth are carried here
//
// The loop of a chain stages its factors along the elements, and has a scope of the width beside that of the depth.
// Staged states that change their layout are first folded for the block's whole tile, and the nest runs over that.
// A persistent block has one more loop around all this, over the tiles that it takes in turn.

#include "rewrite/lower/lower.h"

#include "rewrite/cost.h"
#include "rewrite/kernel/selections.h"
#include "rewrite/layout/fit_layout.h"
#include "rewrite/layout/pipelined_layouts.h"
#include "rewrite/layout/staged.h"
#include "rewrite/lower/chain.h"
#include "rewrite/lower/kept_weights.h"
#include "rewrite/lower/keys.h"
#include "rewrite/lower/ladder.h"
#include "rewrite/lower/pipeline.h"
#include "rewrite/lower/prefetcher.h"
#include "rewrite/lower/softmax_search.h"
#include "rewrite/lower/sort.h"
#include "rewrite/lower/stages.h"
#include "rewrite/lower/threshold.h"
#include "rewrite/lower/tile_fold.h"
#include "rewrite/tensor/selection.h"

namespace onepass {
namespace {

using namespace ir;

constexpr AxisSet kPair = set_of(kRows) | set_of(kElements);

class LoopNest {
 public:
  /// It runs inside `tiles`, and takes its nested reductions from `shared` if that is not null.
  LoopNest(Context& context, const Placement& threads, const Loop& tiles, const SharedStates* shared)
      : ladder(threads, kElements, context.ids),
        context_(context),
        kernel_(context.kernel),
        graph_(kernel_.graph),
        t_(threads),
        tiles_(tiles),
        shared_(shared),
        row_loop_(context.ids, threads.trips(kRows), &tiles),
        rows_(context, threads.vectors),
        table_(context) {
    rows_.bind(kRows, t_.chunks(kRows, row_loop_.trip())).leader = t_.is_leader(kElements);
    if (const std::optional<Index>& anchor = t_.vectors.anchor)
      lead_ = Scope(rows_, kElements, {{index(0)}}).address(anchor->uop(), {});
    if (std::optional<Prefetch> plan = prefetch_of(context.threads.layout, kernel_, context.limits))
      rows_.prologue.push_back(prefetcher_.emplace(context, *std::move(plan), lead_).start());
  }

  UOp run(absl::FunctionRef<void(Scope&)> then = [](Scope& /*rows*/) {}) {
    prefetch_later_rows(context_, rows_);
    if (const UOp sort = sort_in(graph_)) rows_.prologue.push_back(sorted.emplace(sort_rows(context_, sort)).effects);
    if (kernel_.is_chain()) {
      run_chain_on_gpu(context_, rows_, row_loop_, ladder, stores(set_of(kRows) | set_of(kWidth)));
    } else {
      for (context_.pass = 0; context_.pass < kernel_.passes; ++context_.pass) run_pass();
    }
    then(rows_);
    rows_.write(stores(set_of(kRows)), set_of(kRows), rows_.leader);
    UOp all_rows = table_.finish(row_loop_.close(rows_.take_body()));
    if (prefetcher_) all_rows = prefetcher_->finish(all_rows);
    return columns_.empty() ? all_rows : group({all_rows, finish_columns()});
  }

  Ladder ladder;
  std::optional<SortedRows> sorted;

 private:
  /// The stores or the reductions that are due in this pass.
  [[nodiscard]] UOps due(const UOps& nodes) const {
    return filter(nodes, [&](const UOp& u) { return kernel_.pass_of(u) == context_.pass; });
  }
  /// The stores that have a value for each index of just these of the rows, the elements and the width.
  [[nodiscard]] UOps stores(AxisSet axes) const {
    const AxisSet implied = kernel_.crosses() ? 0 : set_of(kRows);
    return filter(kernel_.kernel.stores,
                  [&](const UOp& u) { return ((graph_.axes(u) | implied) & (kPair | set_of(kWidth))) == axes; });
  }

  /// A mask costs a CPU more than the load that it guards, so the trips whose tiles lie wholly inside the row get a
  /// loop of their own. This is their number; null if that copy would cost more to compile than it saves.
  [[nodiscard]] UOp whole_trips(const UOp& trips) const {
    const bool pays =
        t_.layout.extent(kElements, Level::Loop) >= cost::kFewestPeeledTrips && kernel_.ops <= cost::kMostPeeledOps;
    if (t_.gpu || kernel_.staging || t_.layout.size(kElements) == kernel_.length || !pays) return {};
    const UOp left = size(arg::Var::Role::Length, kernel_.length) - t_.origin(kElements, index(0));
    return min(trips, max(left, index(0)) / index(t_.layout.step(kElements, Level::Grid)));
  }

  /// One more trip through the row, for a Threshold.
  UOp sweep(absl::FunctionRef<void(Scope&, const Loop&)> body) {
    Loop loop(context_.ids, trips_of_longest_row(context_, rows_, t_.trips(kElements)), &row_loop_);
    Scope scope(rows_, kElements, t_.chunks(kElements, loop.trip(), lead_));
    if (prefetcher_) prefetcher_->feed(scope, loop.trip());
    scope.fold = [&](Scope& in, const UOp& u) { scan(in, u, loop); };
    body(scope, loop);
    return loop.close(scope.take_body());
  }

  void run_pass() {
    for (const UOp& threshold : due(thresholds_in(graph_))) {
      const UOp found = searches_softmax(threshold)
                            ? search_softmax(context_, rows_, ladder, threshold)
                            : radix_select_.find(threshold, std::bind_front(&LoopNest::sweep, this));
      rows_.define(threshold, Tile(found));
      rows_.effects.push_back(group({found}));
    }
    const UOps reductions = due(graph_.reductions(kElements));
    const UOp trips = trips_of_longest_row(context_, rows_, t_.trips(kElements, context_.pass));
    // In a loop, a CPU keeps one state for each lane of a vector.
    const int kept_lanes =
        !t_.gpu && trips && !kernel_.is_ordered ? static_cast<int>(t_.layout.extent(kElements, Level::Vector)) : 1;
    const UOp whole = whole_trips(trips);
    Loop unmasked(context_.ids, whole, &row_loop_);
    Loop loop(context_.ids, whole ? trips - whole : trips, &row_loop_);
    if (whole) {
      run_trips(unmasked, reductions, kept_lanes, true);
      loop.resume(unmasked);
    }
    std::optional<States> states = run_trips(loop, reductions, kept_lanes, false);
    if (!states) return;

    const States in_warp = *states;
    states->all = ladder.reduce(*combiner_for(reductions[0], *states), states->all, row_loop_, kept_lanes,
                                context_.pass, folds_warp(reductions[0], loop));
    states->all = each(states->all, [&](const UOp& member) { return widen(member, rows_.chunks(kRows)[0].lanes); });
    rows_.define_members(reductions[0], with_stored(rows_, reductions[0], *states, tiles_));
    if (folds_warp(reductions[0], loop) && !kernel_.has_fixed_grouping())
      kept_weights_ = rescaled_weights(*elements_, graph_, reductions[0], in_warp);
  }

  /// The body of a loop along the elements, and the states that it leaves in each thread.
  std::optional<States> run_trips(Loop& loop, const UOps& reductions, int kept_lanes, bool whole) {
    if (loop.repeats() || !elements_) {
      elements_.emplace(rows_, kElements, t_.chunks(kElements, loop.trip(), lead_, whole));
      if (prefetcher_) prefetcher_->feed(*elements_, (prefetcher_->plan.axis == kRows ? row_loop_ : loop).trip());
    } else {
      elements_->begin_pass();
      for (const auto& [u, tile] : kept_weights_) elements_->define(u, tile);
    }
    Scope& scope = *elements_;
    scope.fold = [&](Scope& in, const UOp& u) {
      if (u.is(Op::Tally)) return table_.tally(in, loop);
      if (u.is(Op::Sort)) return in.define(u, sorted->read(in, u));
      u.is(Op::Scan) ? scan(in, u, loop) : fold_depth(in, loop);
    };

    table_.write(scope, due(stores(kPair)), loop);
    for (const UOp& reduction : due(graph_.reductions(kRows))) {
      if (loop.repeats()) {
        scope.define_members(reduction, with_stored(scope, reduction, fold_tile(scope, reduction, kRows), row_loop_));
      } else {
        columns_.emplace_back(reduction, Carried(scope, reduction, kRows, row_loop_));
      }
    }
    if (loop.repeats()) scope.write(due(stores(set_of(kElements))), set_of(kElements));

    // A tile is folded by itself first, which shortens the chain of roundings.
    std::optional<States> states;
    if (!reductions.empty()) states = fold_elements(scope, reductions[0], loop, kept_lanes);
    if (states && loop.repeats()) {
      const UOps carried =
          loop.carry(empty_states(scope, reductions[0], kElements).all, kept_lanes * rows_.chunks(kRows)[0].lanes);
      loop.update(carried, (*combiner_for(reductions[0], *states))(carried, states->all));
      states->all = carried;
    }
    scope.end(loop);
    if (states) states->all = loop.result(states->all);
    return states;
  }

  [[nodiscard]] bool folds_warp(const UOp& reduction, const Loop& loop) const {
    return t_.gpu && !loop.repeats() && !combiner_of(reduction).summarise.empty() && t_.vectors.axis == kElements;
  }

  States fold_elements(Scope& scope, const UOp& reduction, const Loop& loop, int kept_lanes) {
    if (combiner_of(reduction).is_ordered) return fold_in_order(scope, reduction, loop.repeats() ? loop : row_loop_);
    if (!folds_warp(reduction, loop)) return fold_tile(scope, reduction, kElements, {}, kept_lanes);
    return fold_warp_tile(scope, reduction, [&](const Combiner& combiner, const UOps& state) {
      return ladder.all_lanes(combiner, state, row_loop_);
    });
  }

  States fold_in_order(Scope& scope, const UOp& reduction, const Loop& loop) {
    const std::vector<Tile> sources = scope.values(reduction.src());
    std::vector<UOps> tile(scope.chunks(kElements).size());
    for_each_point(scope.counts(kPair),
                   [&](const Point& point) { append(tile[point[kElements]], Tile::at(sources, point)); });
    States states = empty_states(scope, reduction, kElements);
    states.all = ladder.reduce_tile(*combiner_for(reduction, states), tile, scope.chunks(kElements), loop);
    return states;
  }

  /// States that vary along a loop inside their own cannot stay in registers. They are of a split reduction, so between
  /// the trips of `outer` they wait where they will end up.
  States with_stored(Scope& scope, const UOp& reduction, States states, const Loop& outer) const {
    if (!outer.repeats()) return states;
    const UOp has_earlier = less(index(0), outer.trip());
    std::vector<Tile> stored;
    for (const UOp& member : members_of(reduction)) {
      const auto holds = [&](const UOp& store) { return store.src(2) == cast(member, store.src(2).dtype()); };
      stored.push_back(scope.read_back(filter(kernel_.kernel.stores, holds).at(0), has_earlier).to(member.dtype()));
    }
    return after_earlier(reduction, stored, has_earlier, states);
  }

  UOp finish_columns() {
    Scope scope(context_, t_.vectors);
    scope.bind(kElements, elements_->chunks(kElements));
    Ladder down(t_, kRows, context_.ids);
    for (const auto& [reduction, carried] : columns_) {
      States states = carried.result();
      states.all = down.reduce(*combiner_for(reduction, states), states.all, tiles_);
      scope.define_members(reduction, states);
    }
    scope.write(stores(set_of(kElements)), set_of(kElements), t_.is_leader(kRows));
    return group(scope.take_body());
  }

  /// Defines all nested reductions, for one trip of `elements`.
  void fold_depth(Scope& pairs, const Loop& elements) {
    const UOps nested = graph_.reductions(kDepth);
    if (shared_ != nullptr) {
      const SharedTile* tile = shared_->tiles.data();
      for (const UOp& reduction : nested) {
        for (const UOp& member : members_of(reduction))
          pairs.define(member, tile++->read(shared_->memory, index(0), pairs).to(member.dtype()));
      }
      return;
    }
    if (kernel_.staging) return fold_in_stages(context_, pairs, elements);

    Loop loop(context_.ids, t_.trips(kDepth), &elements);
    Scope scope(pairs, kDepth, t_.chunks(kDepth, loop.trip()));
    std::vector<Carried> all;
    for (const UOp& reduction : nested) all.emplace_back(scope, reduction, kDepth, loop);
    scope.end(loop);
    for (size_t i = 0; i < nested.size(); ++i) pairs.define_members(nested[i], all[i].result());
  }

  void scan(Scope& scope, const UOp& u, Loop& loop) {
    const std::vector<Tile> sources = scope.values(u.src());
    const Chunks& chunks = scope.chunks(kElements);
    const bool exclusive = u.arg<arg::Reduction>().exclusive;
    States states{scope.counts(kPair)};
    for (int row = 0; row < states.counts[kRows]; ++row) {
      std::vector<UOps> tile;
      for (int c = 0; c < std::ssize(chunks); ++c) tile.push_back(Tile::at(sources, {row, c}));
      for (const UOps& state : ladder.scan(combiner_of(u), tile, chunks, loop, exclusive)) append(states.all, state);
    }
    scope.define_members(u, states);
  }

  Context& context_;
  const Survey& kernel_;
  const Dependence& graph_;
  const Placement& t_;
  const Loop& tiles_;
  const SharedStates* shared_;
  Loop row_loop_;
  Scope rows_;
  UOp lead_;
  std::optional<Prefetcher> prefetcher_;
  KeyTable table_;
  RadixSelect radix_select_{context_, rows_, ladder};
  std::optional<Scope> elements_;  // Without a loop, it lasts from pass to pass.
  UOpMap<Tile> kept_weights_;
  std::vector<std::pair<UOp, Carried>> columns_;  // The reductions along the rows that stay in registers.
};

/// For each tile, the nest runs over its states in `epilogue_layout`.
UOp run_converted(Context& context, const Loop& outer) {
  const Placement& t = context.threads;
  const RegisterLayout inner = epilogue_layout(t.layout, context.kernel, context.limits);
  const int64_t count = tile_extent(t.layout, kElements) / inner.size(kElements);
  Loop tiles(context.ids, t.trips(kElements), &outer);
  Loop slabs(context.ids, count > 1 ? index(count) : UOp(), &tiles);
  const SharedStates shared = t.gpu ? share_states_on_gpu(context, tiles, slabs) : share_states_on_cpu(context, tiles);
  const Placement within = t.within_tile(inner, tiles.trip(), times(slabs.trip(), inner.size(kElements)));
  LoopNest nest(context, within, slabs.repeats() ? slabs : tiles, &shared);
  return tiles.close({slabs.close({group({shared.memory}), nest.run()})});
}

/// All that one block of the layout does.
UOp run_block(Context& context, const Loop& outer, Lowered& lowered) {
  if (context.kernel.is_chain() && !context.limits.gpu) return run_chain_on_cpu(context);
  if (converts(context.kernel, context.limits)) return run_converted(context, outer);
  const Loop once(context.ids, {}, &outer);
  LoopNest nest(context, context.threads, once, nullptr);
  const UOp effects = nest.run();
  lowered.mailbox_cells = nest.ladder.mailbox_cells();
  if (nest.sorted) lowered.bytes_read = nest.sorted->bytes_read;
  return group({group(nest.ladder.prologue()), effects});
}

/// The producer and the warpgroups each go through the tiles. Persistent blocks stand in for all those of the layout,
/// in rounds.
UOp run_pipelined(Context& context, Lowered& lowered) {
  const int cluster = lowered.launch.cluster;
  const bool persists = is_persistent(context.threads.layout, context.kernel, context.limits);
  const UOp all = size(arg::Var::Role::Blocks, lowered.blocks);
  if (persists) lowered.blocks = std::min(lowered.blocks, int64_t{context.limits.multiprocessors / cluster} * cluster);
  const UOp launched = size(arg::Var::Role::Resident, lowered.blocks);
  const UOp count = persists ? (all - special(arg::Special::Block) - index(1)) / launched + index(1) : UOp();
  const auto in_rounds = [&](const Loop* outer, absl::FunctionRef<UOp(const Loop&)> body) {
    Loop rounds(context.ids, count, outer);
    context.threads.begin_round(rounds.trip(), launched);
    return rounds.close({body(rounds)});
  };
  Loop producer(context.ids, special(arg::Special::Producer));
  const UOp produced = producer.close({in_rounds(&producer, [&](const Loop& rounds) {
    Loop tiles(context.ids, context.threads.trips(kElements), &rounds);
    UOps sweeps;
    for (int i = 0; i < sweeps_of_depth(context.threads.layout, context.kernel, context.limits); ++i)
      sweeps.push_back(Pipeline(context, tiles, index(0), context.threads.trips(kDepth), i).produce());
    return tiles.close(sweeps);
  })});
  const UOp consumed = in_rounds(nullptr, [&](const Loop& rounds) { return run_block(context, rounds, lowered); });
  // A block must not exit while another may still arrive at its barriers.
  return group({produced, cluster > 1 ? barrier(arg::Barrier::Cluster, {consumed}) : consumed});
}

}  // namespace

UOp run_passes(Context& context, absl::FunctionRef<void(Scope& rows)> then) {
  const Loop once(context.ids, {});
  return LoopNest(context, context.threads, once, nullptr).run(then);
}

Lowered lower(const Survey& kernel, const RegisterLayout& layout, const DeviceLimits& limits) {
  Context context{kernel, limits, {kernel, layout, limits}};
  Lowered lowered{.launch = context.threads.launch, .blocks = block_count(layout, kernel)};
  // A chain starts its producer itself, once it knows its bounds.
  lowered.sink = lowered.launch.has_producer && !kernel.is_chain() ? run_pipelined(context, lowered)
                                                                   : run_block(context, {context.ids, {}}, lowered);
  for (const auto& [load, pass] : context.loads) lowered.bytes_read += footprint(kernel.kernel, kernel.graph, load);
  for (const UOp& store : kernel.kernel.stores) lowered.bytes_written += footprint(kernel.kernel, kernel.graph, store);
  return lowered;
}

}  // namespace onepass
