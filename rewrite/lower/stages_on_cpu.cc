// A block copies a tile of each factor to its stack, in the order in which it will read them. Its warps then take
// turns, each folding one tile's worth of terms into a few vectors of states.

#include "rewrite/lower/panels.h"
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
        depth_(context.ids, t_.trips(kDepth), &tiles),
        tile_(t_, tiles.trip(), depth_.trip()) {
    UOps copies;
    for (const Staging::Factor& factor : staging_.factors) {
      if (factor.summed == kDepth) copies.push_back(factors_.emplace_back(context, factor, tile_, depth_).copied);
    }
    const int64_t area = tile_.extent(kRows) * tile_.extent(kElements);
    shared.memory = local(staging_.state_type, staging_.states * area, context.ids.next());
    for (int member = 0; member < staging_.states; ++member)
      shared.tiles.push_back({kRows, kElements, tile_.extent(kElements), member * area, false});
    shared.memory = after(shared.memory, depth_.close({group(copies), fold(group(copies))}));
  }

  SharedStates shared;

 private:
  UOp fold(const UOp& copied) {
    Loop columns(context_.ids, tile_.steps(kElements, tile_.turn(kElements)), &depth_);
    Loop rows(context_.ids, tile_.steps(kRows, tile_.turn(kRows)), &columns);
    Loop positions(context_.ids, tile_.steps(kDepth, 1), &rows);
    Scope pairs(context_, t_.vectors);
    pairs.bind(kRows, tile_.chunks_of_turn(kRows, rows.trip()));
    pairs.bind(kElements, tile_.chunks_of_turn(kElements, columns.trip()));
    Scope scope(pairs, kDepth, {{positions.trip()}});
    for (size_t i = 0; i < factors_.size(); ++i)
      scope.define(staging_.factors[i].value, factors_[i].read(scope, positions.trip(), copied));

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
  Loop depth_;
  const CpuTile tile_;
  std::vector<Panels> factors_;
};

}  // namespace

SharedStates share_states_on_cpu(Context& context, const Loop& tiles) { return Turns(context, tiles).shared; }

}  // namespace onepass
