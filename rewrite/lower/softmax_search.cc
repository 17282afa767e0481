#include "rewrite/lower/softmax_search.h"

#include <cmath>

#include "rewrite/layout/selection_layouts.h"
#include "rewrite/lower/sorting_network.h"
#include "rewrite/lower/tile_fold.h"
#include "rewrite/tensor/combiners.h"

namespace onepass {
namespace {

using namespace ir;

class SoftmaxSearch {
 public:
  SoftmaxSearch(Context& context, Scope& rows, Ladder& ladder, const UOp& threshold)
      : context_(context),
        t_(context.threads),
        rows_(rows),
        ladder_(ladder),
        threshold_(threshold),
        length_(size(arg::Var::Role::Length, context.kernel.length)),
        tiles_(ceil_div(context.kernel.length, kSearchedTile)),
        once_(context.ids, {}) {}

  UOp find() {
    const auto [maxima, totals] = summarise_tiles();
    const UOp greatest = in_block(Op::Max, maxima);
    const UOp shares = totals * fast_exp(maxima - greatest);
    const UOp scale = constant_like(shares, 1) / in_block(Op::Add, shares);
    const UOp ends = running_sum(shares * scale);
    const UOp tile = in_block(Op::Add, cast(falls_short(ends), DType::Int32));
    const UOp before = in_block(Op::Max, where(falls_short(ends), ends, constant_like(ends, 0)));

    const UOp start = times(bounded_index(tile, size(arg::Var::Role::Count, tiles_)), kSearchedTile);
    const UOp weights = fast_exp(logits_of_tile(start) - greatest) * scale;
    const UOp within = in_block(Op::Add, cast(falls_short(before + running_sum(weights)), DType::Int32));
    return cast(min(cast(start, DType::Int32) + within, cast(length_, DType::Int32)), threshold_.dtype());
  }

 private:
  /// A vector of this thread's neighbouring entries, when the block shares out so many.
  [[nodiscard]] UOp own_entries(int64_t count, absl::FunctionRef<UOp(const UOp& number)> entry) const {
    const int64_t own = ceil_pow2(ceil_div(count, t_.launch.threads));
    UOps entries;
    for (int64_t i = 0; i < own; ++i)
      entries.push_back(entry(plus(times(special(arg::Special::Thread), own), index(i))));
    return vectorize(entries);
  }

  UOp in_block(Op op, const UOp& entries) {
    return ladder_.reduce(*Combiner::of(op, entries.dtype()), {entries}, once_, static_cast<int>(entries.size()))[0];
  }
  UOp running_sum(const UOp& entries) {
    const Chunks own = {{index(0), static_cast<int>(entries.size())}};
    return ladder_.scan(*Combiner::of(Op::Add, entries.dtype()), {{entries}}, own, once_, false)[0][0];
  }
  UOp falls_short(const UOp& sums) {
    const UOp amount = rows_.value(threshold_.src(1))[{}];
    return threshold_.arg<arg::Reduction>().exclusive ? less_equal(sums, amount) : less(sums, amount);
  }

  /// -inf past the end of the row.
  UOp logits_in(Scope& scope, int chunk) const {
    const Point point = {0, chunk};
    const UOp logits = widen(scope.value(threshold_.src(0))[point], scope.chunk(kElements, point).lanes);
    return where(scope.chunk(kElements, point).mask, logits, constant_like(logits, -INFINITY));
  }

  /// The maximum of each tile, and the sum of its exponentials when they are measured from that.
  std::array<UOp, 2> summarise_tiles() {
    const int lanes = rows_.lanes();
    const int64_t warps = t_.layout.extent(kElements, Level::Warp);
    const UOp& lane = t_.digit(kElements, Level::Lane);
    const UOp& warp = t_.digit(kElements, Level::Warp);
    const UOp count = size(arg::Var::Role::Count, tiles_);
    Loop loop(context_.ids, size(arg::Var::Role::Trips, ceil_div(tiles_, warps)));
    const UOp tile = plus(times(loop.trip(), warps), warp);
    Chunks chunks;
    for (int64_t first = 0; first < kSearchedTile; first += int64_t{lanes} * kWarpLanes) {
      const UOp position = plus(times(tile, kSearchedTile) + times(lane, lanes), index(first));
      chunks.push_back({position, lanes, less(position, length_)});
    }
    Scope scope(rows_, kElements, chunks);
    const auto in_warp = [&](Op op, absl::FunctionRef<UOp(const UOp& logits)> term) {
      const CombinerPtr combiner = Combiner::of(op, DType::Float32);
      UOps own;
      for (int chunk = 0; chunk < std::ssize(chunks); ++chunk) {
        const UOps folded = fold_lanes(*combiner, {term(logits_in(scope, chunk))}, lanes);
        own = own.empty() ? folded : (*combiner)(own, folded);
      }
      return ladder_.all_lanes(*combiner, own, loop)[0];
    };
    const UOp maximum = in_warp(Op::Max, std::identity());
    const UOp total = in_warp(Op::Add, [&](const UOp& z) { return fast_exp(z - combiners::centre(maximum)); });

    const UOp table = local(DType::Float32, 2 * ceil_pow2(tiles_), context_.ids.next());
    scope.effects.push_back(
        write(table, times(tile, 2), vectorize({maximum, total}), equals(lane, 0) & less(tile, count), {2}));
    const UOp filled = after(table, barrier(arg::Barrier::Block, {loop.close(scope.take_body())}));
    const auto column = [&](int which, double otherwise) {
      return own_entries(tiles_, [&](const UOp& i) {
        const UOp exists = less(i, count);
        return where(exists, read(filled, plus(times(i, 2), index(which)), 1, exists), constant_like(table, otherwise));
      });
    };
    return {column(0, -INFINITY), column(1, 0)};
  }

  /// They are computed again. These few loads do not count, and their checks have been made.
  UOp logits_of_tile(const UOp& start) {
    const auto loads = context_.loads;
    UOp logits = own_entries(kSearchedTile, [&](const UOp& i) {
      Scope scope(rows_, kElements, {{start + i, 1, less(start + i, length_)}});
      return logits_in(scope, 0);
    });
    context_.loads = loads;
    return logits;
  }

  Context& context_;
  const Placement& t_;
  Scope& rows_;
  Ladder& ladder_;
  const UOp& threshold_;
  const UOp length_;
  const int64_t tiles_;
  Loop once_;
};

}  // namespace

UOp search_softmax(Context& context, Scope& rows, Ladder& ladder, const UOp& threshold) {
  return SoftmaxSearch(context, rows, ladder, threshold).find();
}

}  // namespace onepass
