// A block copies a tile of each factor to its stack, in the order in which it will read them. Its warps then take
// turns, each folding one tile's worth of terms into a few vectors of states.

#include "rewrite/layout/staged.h"
#include "rewrite/lower/stages.h"
#include "rewrite/lower/tile_fold.h"

namespace onepass {
namespace {

using namespace ir;

class Turns {
 public:
  Turns(Context& context, const Loop& tiles)
      : context_(context),
        t_(context.threads),
        staging_(*context.kernel.staging),
        tiles_(tiles),
        depth_(context.ids, t_.trips(kDepth), &tiles) {
    UOps copies;
    for (const Staging::Factor& factor : staging_.factors) {
      factors_.push_back(local(staging_.factor_type, extent(factor.side) * extent(kDepth), context.ids.next()));
      copies.push_back(copy(factor, factors_.back()));
    }
    const int64_t area = extent(kRows) * extent(kElements);
    shared.memory = local(staging_.state_type, staging_.states * area, context.ids.next());
    for (int member = 0; member < staging_.states; ++member)
      shared.tiles.push_back({kRows, kElements, extent(kElements), member * area, false});
    shared.memory = after(shared.memory, depth_.close({group(copies), fold(group(copies))}));
  }

  SharedStates shared;

 private:
  [[nodiscard]] int64_t extent(int axis) const { return tile_extent(t_.layout, axis); }
  /// What one warp covers.
  [[nodiscard]] int64_t turn(int side) const { return t_.layout.step(side, Level::Warp); }
  [[nodiscard]] UOp trip(int axis) const {
    return axis == kDepth ? depth_.trip() : axis == kElements ? tiles_.trip() : index(0);
  }
  /// How many steps reach the end of the tile, or of the axis if that comes first.
  [[nodiscard]] UOp steps(int axis, int64_t step) const {
    return t_.steps(axis, t_.origin(axis, trip(axis)), step, extent(axis) / step);
  }

  /// A factor of the rows is read a scalar at a time, so it stays in the order that it has in memory. Any other is cut
  /// into panels, each with a turn's elements for one position side by side.
  [[nodiscard]] int64_t depth_stride(const Staging::Factor& factor) const {
    return factor.side == kElements ? turn(kElements) : factor.along == kDepth ? 1 : extent(kRows);
  }
  [[nodiscard]] UOp place(const Staging::Factor& factor, const Offset& outer, const UOp& position) const {
    const int64_t width = depth_stride(factor);
    const int64_t all = extent(factor.side);
    const UOp panel = times(digit(outer.varying, width, all / width, all), width * extent(kDepth));
    return plus(plus(plus(panel, digit(outer.varying, 1, width, all)), times(position, width)),
                index(outer.fixed * (width == 1 ? extent(kDepth) : 1)));
  }

  UOp copy(const Staging::Factor& factor, const UOp& memory) {
    const int lanes = t_.vectors.lanes;
    const int across = factor.along == kDepth ? factor.side : kDepth;
    Loop lines(context_.ids, across == kDepth ? steps(kDepth, 1) : times(steps(across, turn(across)), turn(across)),
               &depth_);
    Loop vectors(context_.ids, index(extent(factor.along) / lanes), &lines);
    Scope scope(context_, {factor.along, lanes});
    scope.bind(across, {t_.chunk(across, trip(across), {lines.trip()}, 1)});
    scope.bind(factor.along, {t_.chunk(factor.along, trip(factor.along), {times(vectors.trip(), lanes)}, lanes)});
    const UOp at = place(factor, scope.chunks(factor.side)[0].local, scope.chunks(kDepth)[0].local.varying);
    const bool transposes = factor.along == kDepth && depth_stride(factor) > 1;
    const UOp to = transposes ? ramp(at, lanes, index(depth_stride(factor))) : at;
    const UOp copied = write(memory, to, staged_factor(factor, staging_.factor_type, scope)[{}], boolean(true));
    return lines.close({vectors.close({copied, group(scope.effects)})});
  }

  UOp fold(const UOp& copied) {
    Loop columns(context_.ids, steps(kElements, turn(kElements)), &depth_);
    Loop rows(context_.ids, steps(kRows, turn(kRows)), &columns);
    Loop positions(context_.ids, steps(kDepth, 1), &rows);
    Scope pairs(context_, t_.vectors);
    pairs.bind(kRows, t_.chunks_of_warp(kRows, trip(kRows), rows.trip()));
    pairs.bind(kElements, t_.chunks_of_warp(kElements, trip(kElements), columns.trip()));
    Scope scope(pairs, kDepth, {{positions.trip()}});
    for (size_t i = 0; i < factors_.size(); ++i) {
      const Staging::Factor& factor = staging_.factors[i];
      scope.define(factor.value, Tile(scope.counts(set_of(factor.side)), [&](const Point& point) {
                     const Chunk& chunk = scope.chunk(factor.side, point);
                     const UOp at = place(factor, chunk.local, positions.trip());
                     return cast(read(after(factors_[i], copied), at, chunk.lanes, boolean(true)),
                                 factor.value.dtype());
                   }));
    }

    const UOps nested = context_.kernel.graph.reductions(kDepth);
    std::vector<Carried> carried;
    for (const UOp& reduction : nested) carried.emplace_back(scope, reduction, kDepth, positions);
    UOps effects = pairs.effects;
    effects.push_back(positions.close({}));

    const UOp has_earlier = less(index(0), depth_.trip());
    const SharedTile* tile = shared.tiles.data();
    for (size_t i = 0; i < nested.size(); ++i) {
      std::vector<Tile> earlier;
      while (earlier.size() < nested[i].src().size())
        earlier.push_back(tile++->read(shared.memory, index(0), pairs, has_earlier));
      const States total = after_earlier(nested[i], earlier, has_earlier, carried[i].result());
      for_each_point(total.counts, [&](const Point& point) {
        append(effects, Tile::at(earlier, point));
        for (size_t m = 0; const UOp& member : total.at(point))
          effects.push_back(
              write(shared.memory, earlier[m++][point].src(1), widen(member, t_.vectors.lanes), boolean(true)));
      });
    }
    return columns.close({rows.close(effects)});
  }

  Context& context_;
  const Placement& t_;
  const Staging& staging_;
  const Loop& tiles_;
  Loop depth_;
  UOps factors_;
};

}  // namespace

SharedStates share_states_on_cpu(Context& context, const Loop& tiles) { return Turns(context, tiles).shared; }

}  // namespace onepass
