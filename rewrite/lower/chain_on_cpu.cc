// A block keeps the running states of its rows on the stack. On each trip along the elements it folds a tile of the
// nested products, turns that into weights a row at a time, and multiplies those by a tile of the values.

#include "rewrite/lower/bounded_trips.h"
#include "rewrite/lower/chain.h"
#include "rewrite/lower/panels.h"
#include "rewrite/lower/stages.h"
#include "rewrite/lower/tile_fold.h"

namespace onepass {
namespace {

using namespace ir;

class ChainOnStack {
 public:
  explicit ChainOnStack(Context& context)
      : context_(context),
        kernel_(context.kernel),
        state_(RunningState::of(kernel_.graph).value()),
        lanes_(context.threads.vectors.lanes),
        trips_(bounded_trips(context, bounds_of(state_, kernel_.graph))),
        tiles_(loop_over_tiles()),
        tile_(context.threads, tiles_.trip()) {
    while (weights_.size() < state_.products.size()) weights_.push_back(new_rows(tile_.extent(kElements)));
    for (size_t member = 0; member < state_.folds.size(); ++member) members_.push_back(new_rows(pitch(member)));
  }

  UOp run() {
    const UOp cleared = clear();
    const SharedStates nested = share_states_on_cpu(context_, tiles_);
    UOps steps = {group({nested.memory}), weigh(nested)};
    for (size_t i = 0; const Staging::Factor& factor : std::span(kernel_.staging->factors).last(weights_.size())) {
      const Panels values(context_, factor, tile_, tiles_);
      append(steps, {values.copied, multiply(state_.products[i].member, weights_[i], values)});
      ++i;
    }
    const UOp all_tiles = tiles_.close(steps);
    return group({trips_.checks, cleared, all_tiles, finish()});
  }

 private:
  Loop loop_over_tiles() {
    Loop loop(context_.ids, trips_.count);
    loop.start_at(trips_.first);
    return loop;
  }
  UOp new_rows(int64_t length) {
    return local(state_.reduction.dtype(), tile_.extent(kRows) * length, context_.ids.next());
  }
  [[nodiscard]] int64_t pitch(size_t member) const { return state_.has_width(member) ? tile_.extent(kWidth) : 1; }
  [[nodiscard]] int lanes_of(size_t member) const { return state_.has_width(member) ? lanes_ : 1; }
  [[nodiscard]] UOp place(size_t member, const UOp& row, const UOp& column) const {
    return state_.has_width(member) ? plus(times(row, pitch(member)), column) : row;
  }
  /// Of a member that has a width, one vector from `column` on.
  [[nodiscard]] UOp get(size_t member, const UOp& row, const UOp& column = index(0)) const {
    return read(members_[member], place(member, row, column), lanes_of(member), boolean(true));
  }
  [[nodiscard]] UOp set(size_t member, const UOp& row, const UOp& column, const UOp& value) const {
    return write(members_[member], place(member, row, column), widen(value, lanes_of(member)), boolean(true));
  }
  /// Replaces the state of a row. What has no width is written last, since the rest may depend on it.
  UOp set_all(const Loop& rows, absl::FunctionRef<UOps(const UOp& column)> state) {
    Loop vectors(context_.ids, index(tile_.extent(kWidth) / lanes_), &rows);
    const UOp column = times(vectors.trip(), lanes_);
    const UOps values = state(column);
    UOps wide;
    UOps narrow;
    for (size_t member = 0; member < values.size(); ++member)
      (state_.has_width(member) ? wide : narrow).push_back(set(member, rows.trip(), column, values[member]));
    return group({vectors.close(wide), group(narrow)});
  }

  UOp clear() {
    Loop rows(context_.ids, tile_.reach(kRows));
    return rows.close({set_all(rows, [&](const UOp& /*column*/) { return combiner_of(state_.reduction).identity; })});
  }

  /// Moves each row's state to its new maxima, adds the sums that have no width, and leaves its weights on the stack.
  UOp weigh(const SharedStates& nested) {
    Loop rows(context_.ids, tile_.reach(kRows), &tiles_);
    Chunks vectors;
    for (int64_t first = 0; first < tile_.extent(kElements); first += lanes_)
      vectors.push_back(tile_.chunk(kElements, {index(0), first}, lanes_));
    Scope pairs(context_, context_.threads.vectors);
    pairs.bind(kRows, {tile_.chunk(kRows, {rows.trip()})}).bind(kElements, vectors);
    const Point counts = pairs.counts(set_of(kElements));
    const SharedTile* from = nested.tiles.data();
    for (const UOp& reduction : kernel_.graph.reductions(kDepth)) {
      for (const UOp& member : members_of(reduction)) {
        pairs.define(member, {counts, [&](const Point& point) {
                                return from->load(nested.memory, from->address(index(0), pairs, point), lanes_,
                                                  pairs.chunk(kElements, point).any);
                              }});
        ++from;
      }
    }

    const auto fold = [&](size_t member) { return fold_tile(pairs, state_.folds[member], kElements).all[0]; };
    const UOp updated = set_all(rows, [&](const UOp& column) {
      UOps state;
      for (size_t member = 0; member < members_.size(); ++member) state.push_back(get(member, rows.trip(), column));
      UOps tile = state;
      for (size_t member = 0; member < members_.size(); ++member) {
        if (!state_.is_maximum(member)) continue;
        tile[member] = max(state[member], fold(member));
        pairs.define(state_.folds[member], Tile(tile[member]));
      }
      for (const size_t member : state_.row_sums()) tile[member] = fold(member);
      state = state_.joined(state, tile);
      for (const size_t member : state_.row_sums()) pairs.define(state_.folds[member], Tile(state[member]));
      return state;
    });

    UOps effects = {updated};
    for_each_point(counts, [&](const Point& point) {
      const UOp at = plus(times(rows.trip(), tile_.extent(kElements)), index(int64_t{point[kElements]} * lanes_));
      for (size_t i = 0; i < weights_.size(); ++i) {
        const UOp weights = pairs.value(state_.products[i].weights)[point];
        effects.push_back(write(weights_[i], at, widen(weights, lanes_), boolean(true)));
      }
    });
    append(effects, pairs.effects);
    return rows.close(effects);
  }

  /// A tile is summed by itself first, which shortens the chain of roundings.
  UOp multiply(size_t member, const UOp& weights, const Panels& values) {
    Loop columns(context_.ids, tile_.steps(kWidth, tile_.turn(kWidth)), &tiles_);
    Loop rows(context_.ids, tile_.steps(kRows, tile_.turn(kRows)), &columns);
    Loop positions(context_.ids, tile_.steps(kElements, 1), &rows);
    Scope scope(context_, {kWidth, lanes_});
    scope.bind(kRows, tile_.chunks_of_turn(kRows, rows.trip()))
        .bind(kWidth, tile_.chunks_of_turn(kWidth, columns.trip()));
    const auto within = [&](int axis, const Point& point) {
      const Offset& offset = scope.chunk(axis, point).local;
      return plus(offset.varying, index(offset.fixed));
    };
    const Tile right = values.read(scope, positions.trip(), values.copied);
    const Point counts = scope.counts(set_of(kRows) | set_of(kWidth));
    const Tile sums(counts, [&](const Point& point) {
      const UOp at = plus(times(within(kRows, point), tile_.extent(kElements)), positions.trip());
      const UOps sum = positions.carry({constant_like(weights, 0)}, lanes_);
      positions.update(sum, {mulacc(read(weights, at, 1, boolean(true)), right[point], sum[0])});
      return sum[0];
    });
    UOps effects = {positions.close({})};
    for_each_point(counts, [&](const Point& point) {
      const UOp row = within(kRows, point);
      const UOp column = within(kWidth, point);
      effects.push_back(set(member, row, column, get(member, row, column) + positions.result({sums[point]})[0]));
    });
    return columns.close({rows.close(effects)});
  }

  UOp finish() {
    Loop rows(context_.ids, tile_.steps(kRows, 1));
    Loop vectors(context_.ids, tile_.steps(kWidth, lanes_), &rows);
    const UOp column = times(vectors.trip(), lanes_);
    Scope row(context_, {});
    row.bind(kRows, {tile_.chunk(kRows, {rows.trip()})});
    Scope results(row, Vectors{kWidth, lanes_}, {tile_.chunk(kWidth, {column}, lanes_)});
    for (size_t number = 0; const UOp& member : members_of(state_.reduction)) {
      (state_.has_width(number) ? results : row).define(member, Tile(get(number, rows.trip(), column)));
      ++number;
    }
    const auto has_width = [&](const UOp& store) { return kernel_.graph.varies(store, kWidth); };
    results.write(filter(kernel_.kernel.stores, has_width), set_of(kRows) | set_of(kWidth));
    results.end(vectors);
    row.write(filter(kernel_.kernel.stores, std::not_fn(has_width)), set_of(kRows));
    return rows.close(row.take_body());
  }

  Context& context_;
  const Survey& kernel_;
  const RunningState state_;
  const int lanes_;
  Trips trips_;
  Loop tiles_;
  const CpuTile tile_;
  UOps weights_;  // For each product.
  UOps members_;
};

}  // namespace

UOp run_chain_on_cpu(Context& context) { return ChainOnStack(context).run(); }

}  // namespace onepass
