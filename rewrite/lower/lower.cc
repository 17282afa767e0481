// Every kernel is the same nest of loops, of which a layout leaves out those that its tile covers:
//
//     for rows                          states along the rows are carried here
//       for each pass, for elements     states along the elements are carried here, and then climb the ladder
//         for depth                     states along the depth are carried here
//
// Where staged states change their layout, they are first folded for the block's whole tile, and the nest runs over
// that.

#include "rewrite/lower/lower.h"

#include <algorithm>

#include "rewrite/layout/fit_layout.h"
#include "rewrite/layout/staged.h"
#include "rewrite/lower/cpu_scan.h"
#include "rewrite/lower/ladder.h"
#include "rewrite/lower/stages.h"
#include "rewrite/lower/tile_fold.h"
#include "rewrite/rules.h"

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
        rows_(context, threads.vectors) {
    rows_.bind(kRows, t_.chunks(kRows, row_loop_.trip())).leader = t_.is_leader(kElements);
  }

  UOp run() {
    for (context_.pass = 0; context_.pass < kernel_.passes; ++context_.pass) run_pass();
    rows_.write(stores([&](const UOp& store) { return !graph_.per_element(store); }), set_of(kRows), rows_.leader);
    const UOp all_rows = row_loop_.close(rows_.take_body());
    return columns_.empty() ? all_rows : group({all_rows, finish_columns()});
  }

  Ladder ladder;

 private:
  [[nodiscard]] UOps stores(absl::FunctionRef<bool(const UOp&)> is_wanted) const {
    UOps found;
    std::ranges::copy_if(kernel_.kernel.stores, std::back_inserter(found), is_wanted);
    return found;
  }
  [[nodiscard]] UOps reductions_of_pass(int axis) const {
    UOps found = graph_.reductions(axis);
    found.erase(
        std::remove_if(found.begin(), found.end(), [&](const UOp& u) { return kernel_.pass_of(u) != context_.pass; }),
        found.end());
    return found;
  }
  [[nodiscard]] bool is_column_total(const UOp& store) const {
    return kernel_.crosses() && !graph_.varies(store, kRows);
  }

  /// A mask costs a CPU more than the load that it guards, so the trips whose tiles lie wholly inside the row get a
  /// loop of their own. This is their number; null if that copy would cost more to compile than it saves.
  [[nodiscard]] UOp whole_trips(const UOp& trips) const {
    constexpr int64_t kFewestTrips = 4;
    constexpr int kMostOps = 256;
    if (t_.gpu || shared_ != nullptr || t_.layout.size(kElements) == kernel_.length ||
        t_.layout.extent(kElements, Level::Loop) < kFewestTrips || kernel_.ops > kMostOps) {
      return {};
    }
    const UOp left = size(arg::Var::Role::Length, kernel_.length) - t_.origin(kElements, index(0));
    return min(trips, max(left, index(0)) / index(t_.layout.step(kElements, Level::Grid)));
  }

  void run_pass() {
    const UOps reductions = reductions_of_pass(kElements);
    const UOp trips = t_.trips(kElements, context_.pass);
    // In a loop, a CPU keeps one state for each lane of a vector.
    const int kept_lanes = !t_.gpu && trips ? static_cast<int>(t_.layout.extent(kElements, Level::Vector)) : 1;
    const UOp whole = whole_trips(trips);
    Loop unmasked(context_.ids, whole, &row_loop_);
    Loop loop(context_.ids, whole ? trips - whole : trips, &row_loop_);
    if (whole) {
      run_trips(unmasked, reductions, kept_lanes, true);
      loop.resume(unmasked);
    }
    std::optional<States> states = run_trips(loop, reductions, kept_lanes, false);
    if (!states) return;

    const CombinerPtr combiner = combiner_for(reductions[0], *states);
    const bool is_last = context_.pass + 1 == kernel_.passes;
    states->all = ladder.reduce(*combiner, ladder.across_vector(*combiner, states->all, kept_lanes, row_loop_),
                                row_loop_, context_.pass, is_last);
    states->all = each(states->all, [&](const UOp& member) { return widen(member, rows_.chunks(kRows)[0].lanes); });
    rows_.define_members(reductions[0],
                         shared_ != nullptr ? with_stored(rows_, reductions[0], *states, tiles_) : *states);
  }

  /// The body of a loop along the elements, and the states that it leaves in each thread.
  std::optional<States> run_trips(Loop& loop, const UOps& reductions, int kept_lanes, bool whole) {
    if (loop.repeats() || !elements_) {
      const UOp lead = t_.vectors.anchor ? row_start() : UOp();
      elements_.emplace(rows_, kElements, t_.chunks(kElements, loop.trip(), lead, whole));
    } else {
      elements_->begin_pass();
    }
    Scope& scope = *elements_;
    scope.fold = [&](Scope& in, const UOp& u) { u.is(Op::Scan) ? scan(in, u, loop) : fold_depth(in, loop); };

    const auto is_due = [&](const UOp& store) {
      return graph_.per_element(store) && kernel_.pass_of(store) == context_.pass;
    };
    scope.write(stores([&](const UOp& store) { return is_due(store) && !is_column_total(store); }), kPair);
    for (const UOp& reduction : reductions_of_pass(kRows)) {
      if (loop.repeats()) {
        scope.define_members(reduction, with_stored(scope, reduction, fold_tile(scope, reduction, kRows), row_loop_));
      } else {
        columns_.emplace_back(reduction, Carried(scope, reduction, kRows, row_loop_));
      }
    }
    if (loop.repeats())
      scope.write(stores([&](const UOp& u) { return is_due(u) && is_column_total(u); }), set_of(kElements));

    // A tile is folded by itself first, which shortens the chain of roundings.
    std::optional<States> states;
    if (!reductions.empty()) states = fold_tile(scope, reductions[0], kElements, {}, kept_lanes);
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

  /// The anchor's value at the first element of the row.
  UOp row_start() {
    Scope first(rows_, kElements, {{index(0)}});
    return first.address(t_.vectors.anchor->uop(), {});
  }

  /// States that vary along a loop inside their own cannot stay in registers. They are of a split reduction, so between
  /// the trips of `outer` they wait where they will end up.
  States with_stored(Scope& scope, const UOp& reduction, States states, const Loop& outer) const {
    if (!outer.repeats()) return states;
    const UOp has_earlier = less(index(0), outer.trip());
    std::vector<Tile> stored;
    for (const UOp& member : members_of(reduction)) {
      const UOps own = stores([&](const UOp& store) { return store.src(2) == cast(member, store.src(2).dtype()); });
      stored.push_back(
          Tile::map({scope.read_back(own.at(0), has_earlier)}, [&](UOps v) { return cast(v[0], member.dtype()); }));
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
    scope.write(stores([&](const UOp& store) { return is_column_total(store); }), set_of(kElements),
                t_.is_leader(kRows));
    return group(scope.take_body());
  }

  /// Defines all nested reductions, for one trip of `elements`.
  void fold_depth(Scope& pairs, const Loop& elements) {
    const UOps nested = graph_.reductions(kDepth);
    if (shared_ != nullptr) {
      const SharedTile* tile = shared_->tiles.data();
      for (const UOp& reduction : nested) {
        for (const UOp& member : members_of(reduction))
          pairs.define(member, tile++->read(shared_->memory, index(0), pairs));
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
      tile = t_.gpu ? ladder.scan(combiner_of(u), tile, chunks, loop, exclusive)
                    : scan_on_cpu(t_, combiner_of(u), tile, loop, exclusive);
      for (const UOps& state : tile) append(states.all, state);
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
  std::optional<Scope> elements_;                 // Without a loop, it lasts from pass to pass.
  std::vector<std::pair<UOp, Carried>> columns_;  // The reductions along the rows that stay in registers.
};

/// Chooses the width of indices, and leaves only ops that a device has.
Lowered legalize(Lowered lowered) {
  lowered.launch.wide_index = !indices_are_narrow(lowered);
  static const auto* const wide = new RuleSet(simplify_rules() + legalize_rules());
  static const auto* const narrow = new RuleSet(*wide + division_rules());
  lowered.sink = (*(lowered.launch.wide_index ? wide : narrow))({&lowered.sink, 1})[0];
  return lowered;
}

}  // namespace

Lowered lower(const Survey& kernel, const RegisterLayout& layout, const DeviceLimits& limits) {
  Context context{kernel, limits, {kernel, layout, limits}};
  const Placement& threads = context.threads;
  Lowered lowered{.launch = threads.launch, .blocks = block_count(layout, kernel)};
  if (converts(kernel, limits)) {
    Loop tiles(context.ids, threads.trips(kElements));
    const SharedStates shared = (limits.gpu ? share_states_on_gpu : share_states_on_cpu)(context, tiles);
    const Placement within = threads.within_tile(epilogue_layout(layout, kernel, limits), tiles.trip());
    lowered.sink = tiles.close({group({shared.memory}), LoopNest(context, within, tiles, &shared).run()});
  } else {
    const Loop once(context.ids, {});
    LoopNest nest(context, threads, once, nullptr);
    const UOp effects = nest.run();
    lowered.sink = group({group(nest.ladder.prologue()), effects});
    lowered.mailbox_cells = nest.ladder.mailbox_cells();
  }
  for (const auto& [load, pass] : context.loads) lowered.bytes_read += footprint(kernel.kernel, kernel.graph, load);
  for (const UOp& store : kernel.kernel.stores) lowered.bytes_written += footprint(kernel.kernel, kernel.graph, store);
  return legalize(std::move(lowered));
}

}  // namespace onepass
