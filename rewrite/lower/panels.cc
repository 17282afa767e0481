#include "rewrite/lower/panels.h"

#include "rewrite/layout/staged.h"
#include "rewrite/lower/stages.h"

namespace onepass {

using namespace ir;

int64_t CpuTile::extent(int axis) const { return tile_extent(t_.layout, axis); }

UOp CpuTile::steps(int axis, int64_t step) const {
  return t_.steps(axis, t_.origin(axis, trips_.at(axis)), step, extent(axis) / step);
}

Panels::Panels(Context& context, const Staging::Factor& factor, const CpuTile& tile, const Loop& outer)
    : factor_(factor),
      tile_(tile),
      memory_(local(context.kernel.staging->factor_type, tile_elements(context.threads.layout, factor),
                    context.ids.next())) {
  const int lanes = context.threads.vectors.lanes;
  const int across = factor.across();
  Loop lines(context.ids, across == factor.summed ? tile.steps(across, 1) : tile.reach(across), &outer);
  Loop vectors(context.ids, index(tile.extent(factor.along) / lanes), &lines);
  Scope scope(context, {factor.along, lanes});
  const auto bind = [&](int axis, const UOp& local, int count) {
    scope.bind(axis, {tile.chunk(axis, {local}, count, factor.extent(axis, context.kernel.kernel))});
  };
  bind(across, lines.trip(), 1);
  bind(factor.along, times(vectors.trip(), lanes), lanes);
  const UOp at = place(scope.chunks(factor.side)[0].local, scope.chunks(factor.summed)[0].local.varying);
  const bool transposes = factor.along == factor.summed && position_stride() > 1;
  const UOp to = transposes ? ramp(at, lanes, index(position_stride())) : at;
  const UOp stored = write(memory_, to, staged_factor(factor, memory_.dtype(), scope)[{}], boolean(true));
  copied = lines.close({vectors.close({stored, group(scope.effects)})});
}

Tile Panels::read(const Scope& scope, const UOp& position, const UOp& ready) const {
  return {scope.counts(set_of(factor_.side)), [&](const Point& point) {
            const Chunk& chunk = scope.chunk(factor_.side, point);
            return cast(ir::read(after(memory_, ready), place(chunk.local, position), chunk.lanes, boolean(true)),
                        factor_.value.dtype());
          }};
}

int64_t Panels::position_stride() const {
  return factor_.side != kRows ? tile_.turn(factor_.side) : factor_.along == factor_.summed ? 1 : tile_.extent(kRows);
}

UOp Panels::place(const Offset& outer, const UOp& position) const {
  const int64_t width = position_stride();
  const int64_t all = tile_.extent(factor_.side);
  const int64_t positions = tile_.extent(factor_.summed);
  const UOp panel = times(digit(outer.varying, width, all / width, all), width * positions);
  return plus(plus(plus(panel, digit(outer.varying, 1, width, all)), times(position, width)),
              index(outer.fixed * (width == 1 ? positions : 1)));
}

}  // namespace onepass
