#include "rewrite/lower/ring.h"

#include "rewrite/layout/thin_layouts.h"
#include "rewrite/lower/stages.h"

namespace onepass {
namespace {

using namespace ir;

/// Its lines lie along the axis on which the factor has neighbours in global memory.
SharedTile swizzled(const Staging::Factor& factor, int64_t start, const Staging& staging,
                    const RegisterLayout& layout) {
  constexpr int64_t kBanks = 8;  // Of one vector each.
  const int lanes = kWidestFetch / size_of(staging.factor_type);
  const int64_t line = tile_extent(layout, factor.along);
  // Without tensor cores, neighbouring threads read the same line, or else lines that lie a vector's length apart.
  const bool tensor_cores = staging.tensor_core != nullptr;
  return {.across = factor.across(),
          .along = factor.along,
          .pitch = line,
          .start = start,
          .lanes = lanes,
          .patterns = tensor_cores || factor.along == factor.summed ? std::min(line / lanes, kBanks) : 1,
          .lines_alike = std::max<int64_t>(kBanks * lanes / line, tensor_cores ? 1 : lanes)};
}

/// `steps`, with an even share of `others` in each gap between them.
UOps interleave(const UOps& steps, const UOps& others) {
  UOps all = {steps[0]};
  for (size_t gap = 0, gaps = steps.size() - 1; gap < gaps; ++gap) {
    all.insert(all.end(), others.begin() + gap * others.size() / gaps,
               others.begin() + (gap + 1) * others.size() / gaps);
    all.push_back(steps[gap + 1]);
  }
  return all;
}

}  // namespace

Ring::Ring(Context& context, const Loop& outer, UOp first, UOp count)
    : memory(outer.inside(staging_memory(context))),
      loop(context.ids, count, &outer),
      context_(context),
      t_(context.threads),
      staging_(*context.kernel.staging),
      plan_(t_.layout, context.kernel, context.limits),
      outer_(outer),
      axis_(staged_axis(context.kernel)),
      first_(std::move(first)),
      count_(std::move(count)) {
  for (const Staging::Factor& factor : staging_.factors) {
    const int64_t base = is_fixed(tiles_.size()) ? plan_.stages * plan_.stage_elements : 0;
    tiles_.push_back(swizzled(factor, base + plan_.starts[tiles_.size()], staging_, t_.layout));
  }
  const int64_t ahead = plan_.stages - 1;
  for (int64_t trip = 0; trip < ahead; ++trip) {
    const Filling filling = fill(memory, index(trip), index(trip * plan_.stage_elements), trip == 0);
    prologue_.push_back(settle({group(filling.early), group(filling.fetches), group(filling.late)}, ahead - 1));
  }
  arrived_ = after(memory, barrier(arg::Barrier::Block, {loop.trip()}));
  // What is read before the loop stays in registers.
  const bool is_kept = fixed_registers(t_.layout, context.kernel, context.limits) > 0;
  fixed_ = is_kept ? after(memory, barrier(arg::Barrier::Block, prologue_)) : arrived_;
}

UOp Ring::close(const UOps& steps) {
  const int64_t ahead = plan_.stages - 1;
  const UOp later = loop.trip() + index(ahead);
  // A thin kernel's warp runs alone and would wait for each fetch that it issues, so it skips those past the end.
  const bool skips = is_thin(context_.kernel) && staging_.is_direct();
  Loop refill(context_.ids, skips ? where(less(later, count_), index(1), index(0)) : UOp(), &loop);
  const Filling filling = fill(skips ? refill.inside(arrived_) : arrived_, later, stage_of(later));
  UOps body = {group(filling.early)};
  append(body, skips ? UOps{refill.close(filling.fetches), group(steps)} : interleave(steps, filling.fetches));
  append(body, filling.late);
  UOps effects = prologue_;
  effects.push_back(loop.close({settle(body, ahead - 1)}));
  return settle(effects, 0);
}

UOp Ring::stage_of(const UOp& trip) const { return times(trip % index(plan_.stages), plan_.stage_elements); }

UOp Ring::settle(UOps effects, int64_t under_way) const {
  return staging_.fetches() ? effect(Op::Settle, std::move(effects), arg::Id{under_way}) : group(std::move(effects));
}

/// This thread's share of one axis of a tile, which `sharers` threads at this distance take in rounds.
Chunks Ring::share(const Staging::Factor& factor, int axis, const UOp& trip, int64_t distance, int64_t sharers) const {
  const int lanes = axis == factor.along ? factor.lanes : 1;
  const UOp own = times(digit(thread_, distance, sharers, t_.launch.threads), lanes);
  const UOp along = axis == axis_ ? plus(first_, trip) : axis == kElements ? outer_.trip() : index(0);
  Chunks chunks;
  for (int64_t first = 0; first < stage_extent(t_.layout, context_.kernel, axis); first += sharers * lanes) {
    Chunk& chunk =
        chunks.emplace_back(t_.chunk(axis, along, {own, first}, lanes, factor.extent(axis, context_.kernel.kernel)));
    if (axis == axis_) chunk.mask = chunk.readable = both(less(trip, count_), chunk.mask);
  }
  return chunks;
}

/// A trip past the last fills it with zeros.
Ring::Filling Ring::fill(const UOp& into, const UOp& trip, const UOp& stage, bool with_fixed) const {
  Filling filling;
  for (size_t i = 0; i < tiles_.size(); ++i) {
    if ((is_fixed(i) && !with_fixed) || owner_of_tile(i, t_.layout, context_.kernel) != i) continue;
    const Staging::Factor& factor = staging_.factors[i];
    const SharedTile& tile = tiles_[i];
    const int64_t in_line = std::min<int64_t>(tile.pitch / factor.lanes, t_.launch.threads);
    Scope scope(context_, {factor.along, factor.lanes});
    scope.bind(tile.along, share(factor, tile.along, trip, 1, in_line));
    scope.bind(tile.across, share(factor, tile.across, trip, in_line, t_.launch.threads / in_line));
    const Tile values = staged_factor(factor, staging_.factor_type, scope);
    for_each_point(scope.counts(factor.axes()), [&](const Point& point) {
      const UOps store = {into, tile.address(stage, scope, point), values[point], boolean(true)};
      (factor.fetched ? filling.fetches : filling.late)
          .push_back(effect(factor.fetched ? Op::Fetch : Op::Store, store, arg::Access{factor.lanes}));
    });
    if (!factor.fetched) append(filling.early, scope.loads);
    append(filling.late, scope.effects);
  }
  return filling;
}

Tile Ring::read(const UOp& factor, const Scope& scope) const {
  return tiles_[staging_.number_of(factor)].read(arrived_, stage_of(loop.trip()), scope).to(factor.dtype());
}

UOps Ring::fragments(const UOp& factor, int64_t position) const {
  const size_t number = staging_.number_of(factor);
  const SharedTile& tile = tiles_[number];
  const UOp stage = is_fixed(number) ? index(0) : stage_of(loop.trip());
  const int64_t piece = fragment_piece().size(0);
  const auto bits = [&](int64_t divisor, int64_t extent) { return thread_ / index(divisor) % index(extent); };
  const int side = staging_.factors[number].side;
  const UOp warp_start = times(t_.digit(side, Level::Warp), t_.layout.step(side, Level::Warp));
  UOp outer = plus(warp_start, times(bits(side == kRows ? piece : 2 * piece, 2), piece));
  UOp deep = times(bits(side == kRows ? 2 * piece : piece, 2), piece);
  const bool transposes = tile.along == side;
  UOp& line = transposes ? deep : outer;
  line = line + bits(1, piece);
  // Rows that are not staged repeat those that are. Their sums are never stored.
  if (const int64_t staged = stage_extent(t_.layout, context_.kernel, side); staged < tile_extent(t_.layout, side))
    outer = outer % index(staged);

  UOps all;
  for (int64_t first = 0; first < multiplied_extent(t_.layout, side, context_.kernel); first += 2 * piece) {
    const UOp at = transposes ? tile.address(stage, {deep, position}, {outer, first})
                              : tile.address(stage, {outer, first}, {deep, position});
    const UOp rows = tile.load(is_fixed(number) ? fixed_ : arrived_, at, tile.lanes);
    all.push_back({Op::Fragment, rows.dtype(), rows.shape(), {rows}, arg::Id{transposes ? 1 : 0}});
  }
  return all;
}

UOps Ring::multiply_nested(std::vector<UOps>& sums) const {
  const UOps nested = context_.kernel.graph.reductions(kDepth);
  const int64_t depth = multiplied_extent(t_.layout, kDepth, context_.kernel);
  return multiply_in_steps(*staging_.tensor_core, depth, sums, [&](size_t i, int64_t position) {
    const auto [left, right] = staging_.operands_of(nested[i]);
    return std::array{fragments(left, position), fragments(right, position)};
  });
}

UOps Ring::multiply_weights(std::vector<UOps>& sums, LeftOperands weights, const UOps& values) const {
  return multiply_in_steps(*staging_.tensor_core, tile_extent(t_.layout, kElements), sums,
                           [&](size_t i, int64_t position) {
                             return std::array{weights(i, position), fragments(values[i], position)};
                           });
}

}  // namespace onepass
