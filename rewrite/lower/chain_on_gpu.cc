// On each trip along the elements, a warp multiplies a tile of the nested products, works out its weights where they
// lie, and hands those back to the tensor cores as the left factor of the second product.

#include "rewrite/kernel/chain.h"
#include "rewrite/lower/bounded_trips.h"
#include "rewrite/lower/chain.h"
#include "rewrite/lower/chain_pipeline.h"
#include "rewrite/lower/pair_tile.h"
#include "rewrite/lower/result_tile.h"
#include "rewrite/lower/ring.h"
#include "rewrite/lower/tile_fold.h"

namespace onepass {
namespace {

using namespace ir;

/// `Stages` is a Ring or a ChainPipeline.
template <class Stages>
class ChainLoop {
 public:
  ChainLoop(Context& context, Scope& rows, const Loop& outer, Ladder& ladder, const RunningState& state,
            const Trips& trips)
      : t_(context.threads),
        kernel_(context.kernel),
        graph_(kernel_.graph),
        state_(state),
        ladder_(ladder),
        rows_(rows),
        stages_(context, outer, trips.first, trips.count),
        pairs_(context, rows, stages_.loop, stages_.trip()),
        results_(context, rows) {}

  void run(const UOps& stores) {
    const std::vector<Tile> carried = carry();
    UOps steps = multiply_nested();
    steps.insert(steps.begin(), early_loads());
    pairs_.take_shortcuts();
    std::vector<Tile> next = join_tile(carried);
    UOps rest = add_terms(next);
    for (size_t member = 0; member < next.size(); ++member) {
      for_each_point(counts_of(member), [&](const Point& point) {
        stages_.loop.update({carried[member][point]}, {rest.emplace_back(next[member][point])});
      });
    }
    steps.push_back(group({group(rest), group(pairs_.take_body())}));
    rows_.effects.push_back(stages_.close(steps));

    for (size_t number = 0; const UOp& member : members_of(state_.reduction)) {
      Scope& scope = state_.has_width(number) ? results_ : rows_;
      scope.define(member, Tile::map({carried[number++]}, [&](const UOps& x) { return stages_.loop.result(x)[0]; }));
    }
    results_.store(stores);
  }

 private:
  [[nodiscard]] Point counts_of(size_t member) const {
    return state_.has_width(member) ? results_.extents() : rows_.counts(set_of(kRows));
  }

  /// What is loaded for each pair comes from far, so it goes ahead of the nested products. So does what is loaded for
  /// each element, except in a pipeline, which has no registers to hold that meanwhile.
  UOp early_loads() {
    for (const UOp& load : kernel_.loads_between_products()) {
      if (graph_.varies(load.src(1), kRows) || !t_.launch.has_producer) pairs_.value(load);
    }
    return group(std::exchange(pairs_.loads, {}));
  }

  std::vector<Tile> carry() {
    std::vector<Tile> members;
    for (size_t member = 0; const UOp& identity : combiner_of(state_.reduction).identity) {
      const int lanes = state_.has_width(member) ? pairs_.lanes() : 1;
      members.emplace_back(counts_of(member++),
                           [&](const Point& /*point*/) { return stages_.loop.carry({identity}, lanes)[0]; });
    }
    return members;
  }

  UOps multiply_nested() {
    const UOps nested = graph_.reductions(kDepth);
    const TensorCore& core = stages_.core(kElements);
    std::vector<UOps> sums(nested.size(), sums_of_tile(core, Tile(constant(0, core.sum)), pairs_.extents(), kElements));
    UOps steps = stages_.multiply_nested(sums);
    for (size_t i = 0; i < nested.size(); ++i)
      pairs_.define(nested[i], tile_of_sums(core, sums[i], pairs_.extents(), kElements));
    return steps;
  }

  /// A Max or an Add over what the warp holds of each row. It goes by pairs, since few other warps are there to hide
  /// the latency of a long chain.
  Tile fold(const UOp& u) {
    const Combiner& combiner = combiner_of(u);
    const Tile terms = pairs_.padded(u.src(0), combiner.identity[0]);
    return {pairs_.counts(set_of(kRows)), [&](Point point) {
              UOps queue;
              for (; point[kElements] < pairs_.extents()[kElements]; ++point[kElements])
                queue.push_back(widen(terms[point], pairs_.lanes()));
              for (size_t i = 0; i + 1 < queue.size(); i += 2) append(queue, combiner({queue[i]}, {queue[i + 1]}));
              return ladder_.all_lanes(combiner, fold_lanes(combiner, {queue.back()}, pairs_.lanes()), stages_.loop)[0];
            }};
  }

  /// The maxima come first, since the sums are measured from them. The product's terms may be measured from both.
  std::vector<Tile> join_tile(const std::vector<Tile>& carried) {
    std::vector<Tile> tile = carried;
    for (size_t member = 0; member < tile.size(); ++member) {
      if (!state_.is_maximum(member)) continue;
      tile[member] = Tile::map({carried[member], fold(state_.folds[member])}, [](UOps x) { return max(x[0], x[1]); });
      pairs_.define_maximum(state_.folds[member], tile[member]);
    }
    for (const size_t member : state_.row_sums()) tile[member] = fold(state_.folds[member]);
    std::vector<Tile> next;
    for (size_t member = 0; member < tile.size(); ++member) {
      next.emplace_back(counts_of(member), [&](const Point& point) {
        return state_.joined(Tile::at(carried, point), Tile::at(tile, point))[member];
      });
    }
    for (const size_t member : state_.row_sums()) pairs_.define(state_.folds[member], next[member]);
    return next;
  }

  /// Returns the steps of the second products.
  UOps add_terms(std::vector<Tile>& state) {
    const Point counts = results_.extents();
    const TensorCore& core = stages_.core(kWidth);
    std::vector<Tile> left;
    std::vector<UOps> sums;
    UOps right;
    for (const auto& [member, weights, values] : state_.products) {
      left.push_back(pairs_.padded(weights.src(0), constant_like(weights.src(0), 0)));
      sums.push_back(sums_of_tile(core, state[member], counts, kWidth));
      right.push_back(values.src(0));
    }
    const auto operands = [&](size_t i, int64_t position) {
      return left_operands(core, left[i], pairs_.extents(), position);
    };
    UOps steps = stages_.multiply_weights(sums, operands, right);
    for (size_t i = 0; i < sums.size(); ++i)
      state[state_.products[i].member] = tile_of_sums(core, sums[i], counts, kWidth);
    return steps;
  }

  const Placement& t_;
  const Survey& kernel_;
  const Dependence& graph_;
  const RunningState& state_;
  Ladder& ladder_;
  Scope& rows_;
  Stages stages_;
  PairTile pairs_;
  ResultTile results_;
};

}  // namespace

void run_chain_on_gpu(Context& context, Scope& rows, const Loop& outer, Ladder& ladder, const UOps& stores) {
  const RunningState state = RunningState::of(context.kernel.graph).value();
  Trips trips = bounded_trips(context, bounds_of(state, context.kernel.graph));
  rows.effects.push_back(trips.checks);
  if (!context.threads.launch.has_producer)
    return ChainLoop<Ring>(context, rows, outer, ladder, state, trips).run(stores);
  trips.count = uniform(trips.count);
  Loop producer(context.ids, special(arg::Special::Producer), &outer);
  rows.prologue.push_back(producer.close({Pipeline(context, producer, trips.first, trips.count).produce()}));
  ChainLoop<ChainPipeline>(context, rows, outer, ladder, state, trips).run(stores);
}

}  // namespace onepass
