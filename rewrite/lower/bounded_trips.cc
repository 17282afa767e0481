// Each warp works out the bounds of all the block's rows, so that the warps agree without a barrier.

#include "rewrite/lower/bounded_trips.h"

#include "rewrite/layout/staged.h"
#include "rewrite/lower/warp.h"

namespace onepass {
namespace {

using namespace ir;

UOp int64(int64_t value) { return literal(static_cast<Bits>(value), DType::Int64); }

/// The first element of a row for which a bound holds, or the first for which it no longer does.
UOp edge_of(const Bound& bound, Scope& first_element) {
  // No position comes near this, and the difference of two such numbers cannot wrap.
  constexpr int64_t kFar = int64_t{1} << 60;
  const auto near = [&](const UOp& u) {
    return min(max(cast(first_element.value(u)[{}], DType::Int64), int64(-kFar)), int64(kFar));
  };
  const UOp margin = near(bound.right) - near(bound.left) + int64(bound.slack);
  return bound.is_end ? margin : int64(1) - margin;
}

Chunk element_at(const UOp& position, const Context& context) {
  return {position, 1, less(position, size(arg::Var::Role::Length, context.kernel.length))};
}

/// Whether a test that does not depend on the row is true all along it.
UOp holds_throughout(Context& context, const UOp& test) {
  const Placement& t = context.threads;
  const int64_t lanes = t.gpu ? kWarpLanes : 1;
  const int64_t loads = t.gpu ? 16 : 1;  // That are under way at once.
  Loop loop(context.ids, size(arg::Var::Role::Count, ceil_div(context.kernel.length, lanes * loads)));
  const UOp first =
      plus(times(loop.trip(), lanes * loads), digit(special(arg::Special::Thread), 1, lanes, t.launch.threads));
  const UOps so_far = loop.carry({constant(1, DType::Int32)}, 1);
  UOp all = so_far[0];
  for (int64_t i = 0; i < loads; ++i) {
    const Chunk element = element_at(plus(first, index(i * lanes)), context);
    Scope scope(context, {});
    scope.bind(kElements, {element});
    all = min(all, cast(scope.value(test)[{}] | ~element.mask, DType::Int32));
  }
  loop.update(so_far, {all});
  loop.close({});
  return cast(fold_in_warp(Op::Min, loop.result(so_far)[0], lanes), DType::Bool);
}

/// The blocks that share a row take its elements in turn, and each thread several at once.
UOp check_all_elements(Context& context) {
  const UOps checks = checks_of_elements(context.kernel.graph);
  if (checks.empty()) return group({});
  const Placement& t = context.threads;
  const int64_t threads = t.gpu ? t.launch.threads : 1;
  const int64_t loads = t.gpu ? 8 : 1;
  const int64_t parts = t.layout.extent(kElements, Level::Grid);
  Loop loop(context.ids, size(arg::Var::Role::Count, ceil_div(context.kernel.length, threads * loads * parts)));
  const UOp turn = loop.trip() * t.parts(kElements) + t.digit(kElements, Level::Grid);
  const UOp first = plus(times(turn, threads * loads), digit(special(arg::Special::Thread), 1, threads, threads));
  Chunks chunks;
  for (int64_t i = 0; i < loads; ++i) chunks.push_back(element_at(plus(first, index(i * threads)), context));
  Scope scope(context, {});
  scope.bind(kElements, chunks).values(checks);
  return loop.close(scope.take_body());
}

/// Over all of the block's rows: the last of their ends, or the first of their starts.
UOp outermost_edge(Context& context, const std::vector<Bound>& bounds, bool is_end) {
  const Placement& t = context.threads;
  const int64_t rows = tile_extent(t.layout, kRows);
  const int64_t lanes = t.gpu ? std::min<int64_t>(rows, kWarpLanes) : 1;
  Loop loop(context.ids, rows > lanes ? index(rows / lanes) : UOp());
  const UOp own = digit(special(arg::Special::Thread), 1, lanes, t.launch.threads);
  const Chunk row = t.chunk(kRows, index(0), {plus(times(loop.trip(), lanes), own)}, 1);
  Scope scope(context, {});
  scope.bind(kRows, {row}).bind(kElements, {{index(0)}});

  const auto wider = [&](const UOp& a, const UOp& b) { return is_end ? max(a, b) : min(a, b); };
  const auto tighter = [&](const UOp& a, const UOp& b) { return is_end ? min(a, b) : max(a, b); };
  const UOp length = cast(size(arg::Var::Role::Length, context.kernel.length), DType::Int64);
  const UOp nothing = is_end ? int64(0) : length;
  UOp edge = is_end ? length : int64(0);
  for (const Bound& bound : bounds) {
    if (bound.is_end != is_end) continue;
    const bool is_of_elements = Dependence({&bound.proviso, 1}).per_element(bound.proviso);
    const UOp counts = is_of_elements ? holds_throughout(context, bound.proviso) : scope.value(bound.proviso)[{}];
    edge = select(counts, {tighter(edge, edge_of(bound, scope))}, {edge})[0];
  }
  const UOps so_far = loop.carry({nothing}, 1);
  edge = wider(so_far[0], select(row.mask, {edge}, {nothing})[0]);
  loop.update(so_far, {edge});
  loop.close({});
  if (loop.repeats()) edge = loop.result(so_far)[0];
  return fold_in_warp(is_end ? Op::Max : Op::Min, cast(min(max(edge, int64(0)), length), DType::Index), lanes);
}

}  // namespace

Trips bounded_trips(Context& context, const std::vector<Bound>& bounds) {
  const Placement& t = context.threads;
  if (bounds.empty()) return {index(0), t.trips(kElements)};
  const auto trip_at = [&](bool is_end) {
    const int64_t step = tile_extent(t.layout, kElements);
    const UOp tile = (outermost_edge(context, bounds, is_end) + index(is_end ? step - 1 : 0)) / index(step);
    // The blocks that share a row take its tiles in turn.
    return (tile + (t.parts(kElements) - index(1) - t.digit(kElements, Level::Grid))) / t.parts(kElements);
  };
  const UOp first = std::ranges::all_of(bounds, &Bound::is_end) ? index(0) : trip_at(false);
  return {first, max(trip_at(true) - first, index(0)), check_all_elements(context)};
}

}  // namespace onepass
