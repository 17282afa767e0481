// On each trip along the elements, a warp multiplies a tile of the nested products, works out its weights where they
// lie, and hands those back to the tensor cores as the left factor of the second product.

#include "rewrite/kernel/chain.h"
#include "rewrite/lower/bounded_trips.h"
#include "rewrite/lower/chain.h"
#include "rewrite/lower/chain_pipeline.h"
#include "rewrite/lower/ring.h"
#include "rewrite/lower/tile_fold.h"

namespace onepass {
namespace {

using namespace ir;

Chunks chunks_of_width(const Placement& t) {
  Chunks all = t.chunks(kWidth, index(0));
  all.resize(multiplied_extent(t.layout, kWidth, t.kernel) / t.layout.step(kWidth, Level::Register));
  return all;
}

/// `Stages` is a Ring or a ChainPipeline.
template <class Stages>
class ChainLoop {
 public:
  ChainLoop(Context& context, Scope& rows, const Loop& outer, Ladder& ladder, const RunningState& state,
            const Trips& trips)
      : t_(context.threads),
        graph_(context.kernel.graph),
        state_(state),
        ladder_(ladder),
        rows_(rows),
        stages_(context, outer, trips.first, trips.count),
        pairs_(rows, kElements, t_.chunks(kElements, stages_.trip())),
        results_(rows, Vectors{kWidth, t_.vectors.lanes}, chunks_of_width(t_)) {}

  void run(const UOps& stores) {
    const std::vector<Tile> carried = carry();
    UOps steps = multiply_nested();
    share_divisors();
    std::vector<Tile> next = join_tile(carried);
    UOps rest = add_terms(next[state_.product]);
    for (size_t member = 0; member < next.size(); ++member) {
      for_each_point(counts_of(member), [&](const Point& point) {
        stages_.loop.update({carried[member][point]}, {rest.emplace_back(next[member][point])});
      });
    }
    steps.insert(steps.begin(), group(std::exchange(pairs_.loads, {})));
    steps.push_back(group({group(rest), group(pairs_.take_body())}));
    rows_.effects.push_back(stages_.close(steps));

    for (size_t number = 0; const UOp& member : members_of(state_.reduction)) {
      Scope& scope = number == state_.product ? results_ : rows_;
      scope.define(member, Tile::map({carried[number++]}, [&](const UOps& x) { return stages_.loop.result(x)[0]; }));
    }
    results_.write(stores, set_of(kRows) | set_of(kWidth));
    rows_.effects.push_back(group(results_.take_body()));
  }

 private:
  [[nodiscard]] Point pair_counts() const { return pairs_.counts(set_of(kRows) | set_of(kElements)); }
  [[nodiscard]] Point counts_of(size_t member) const {
    return results_.counts(set_of(kRows) | (member == state_.product ? set_of(kWidth) : 0));
  }

  std::vector<Tile> carry() {
    std::vector<Tile> members;
    for (size_t member = 0; const UOp& identity : combiner_of(state_.reduction).identity) {
      const int lanes = member == state_.product ? results_.lanes() : 1;
      members.emplace_back(counts_of(member++),
                           [&](const Point& /*point*/) { return stages_.loop.carry({identity}, lanes)[0]; });
    }
    return members;
  }

  UOps multiply_nested() {
    const UOps nested = graph_.reductions(kDepth);
    const TensorCore& core = stages_.core(kElements);
    std::vector<UOps> sums(nested.size(), sums_of_tile(core, Tile(constant(0, core.sum)), pair_counts(), kElements));
    UOps steps = stages_.multiply_nested(sums);
    for (size_t i = 0; i < nested.size(); ++i)
      pairs_.define(nested[i], tile_of_sums(core, sums[i], pair_counts(), kElements));
    return steps;
  }

  /// An exact division branches once for each vector, so all that a thread has of a row is divided as one.
  void share_divisors() {
    const int lanes = pairs_.lanes();
    for (const UOp& u : graph_.nodes()) {
      if (!u.is(Op::Div) || u.dtype() != DType::Float32 || !graph_.per_element(u) || graph_.varies(u, kDepth) ||
          graph_.varies(u, kWidth) || graph_.per_element(u.src(1)))
        continue;
      const std::vector<Tile> operands = pairs_.values(u.src());
      const Tile quotients(pairs_.counts(set_of(kRows)), [&](Point point) {
        UOps row;
        for (; point[kElements] < pair_counts()[kElements]; ++point[kElements]) {
          for (int i = 0; i < lanes; ++i) row.push_back(lane(operands[0][point], i));
        }
        return reapply(u, {vectorize(row), operands[1][point]});
      });
      pairs_.define(u,
                    {pair_counts(), [&](const Point& p) { return slice(quotients[p], p[kElements] * lanes, lanes); }});
    }
  }

  /// A Max or an Add over what the warp holds of each row.
  Tile fold(const UOp& u) {
    const auto across_lanes = [&](const Combiner& combiner, const UOps& own) {
      return ladder_.all_lanes(combiner, own, stages_.loop);
    };
    return fold_warp_tile(pairs_, u, across_lanes).member(0);
  }

  /// The maxima come first, since the sums are measured from them. The product's terms may be measured from both.
  std::vector<Tile> join_tile(const std::vector<Tile>& carried) {
    std::vector<Tile> tile = carried;
    for (size_t member = 0; member < tile.size(); ++member) {
      if (!state_.is_maximum(member)) continue;
      tile[member] = Tile::map({carried[member], fold(state_.folds[member])}, [](UOps x) { return max(x[0], x[1]); });
      pairs_.define(state_.folds[member], tile[member]);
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

  /// Returns the steps of the second product.
  UOps add_terms(Tile& product) {
    const Tile left = weights();
    const Point counts = counts_of(state_.product);
    const TensorCore& core = stages_.core(kWidth);
    UOps sums = sums_of_tile(core, product, counts, kWidth);
    const auto operands = [&](int64_t position) { return left_operands(core, left, pair_counts(), position); };
    UOps steps = stages_.multiply_weights(sums, operands, state_.values.src(0));
    product = tile_of_sums(core, sums, counts, kWidth);
    return steps;
  }

  /// In float32, and 0 past the end of the row. Packing them rounds them, so a rounding of their own is left to that.
  Tile weights() {
    const UOp& narrow = state_.weights.src(0);
    const UOp& wide =
        narrow.is(Op::Cast) && narrow.src(0).dtype() == state_.weights.dtype() ? narrow.src(0) : state_.weights;
    const Tile all = pairs_.value(wide);
    return {pair_counts(), [&](const Point& point) {
              return select(pairs_.chunk(kElements, point).mask, {all[point]},
                            {constant(0, state_.weights.dtype())})[0];
            }};
  }

  const Placement& t_;
  const Dependence& graph_;
  const RunningState& state_;
  Ladder& ladder_;
  Scope& rows_;
  Stages stages_;
  Scope pairs_;
  Scope results_;
};

}  // namespace

void run_chain_on_gpu(Context& context, Scope& rows, const Loop& outer, Ladder& ladder, const UOps& stores) {
  const RunningState state = RunningState::of(context.kernel.graph).value();
  Trips trips = bounded_trips(context, bounds_of(state, context.kernel.graph));
  if (!context.threads.launch.has_producer)
    return ChainLoop<Ring>(context, rows, outer, ladder, state, trips).run(stores);
  trips.count = uniform(trips.count);
  Loop producer(context.ids, special(arg::Special::Producer), &outer);
  rows.prologue.push_back(producer.close({Pipeline(context, producer, trips.first, trips.count).produce()}));
  ChainLoop<ChainPipeline>(context, rows, outer, ladder, state, trips).run(stores);
}

}  // namespace onepass
