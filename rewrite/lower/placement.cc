#include "rewrite/lower/placement.h"

#include "rewrite/kernel/keys.h"
#include "rewrite/layout/fit_layout.h"
#include "rewrite/layout/staged.h"
#include "rewrite/lower/lanes.h"

namespace onepass {
namespace {

using namespace ir;
using Role = arg::Var::Role;

}  // namespace

Team Team::narrowed(int threads) const {
  const UOp thread = special(arg::Special::Thread);
  const int64_t width = ceil_pow2(ceil_div(rows * row_lanes, threads));
  const int64_t count = rows * row_lanes / width;
  const int64_t sharers = std::min<int64_t>(floor_pow2(threads / count), kWarpLanes);
  return {.lane = digit(thread, 1, sharers, threads),
          .warp = index(0),
          .lanes = sharers,
          .warps = 1,
          .first_lane = times(digit(thread, sharers, kWarpLanes / sharers, threads), sharers),
          .lane_stride = 1,
          .row = digit(thread, sharers, count, threads),
          .rows = count,
          .row_lanes = static_cast<int>(width),
          .active = sharers * count == threads ? boolean(true) : less(thread, index(sharers * count))};
}

Placement::Placement(const Survey& kernel, const RegisterLayout& layout, const DeviceLimits& limits)
    : kernel(kernel),
      layout(layout),
      gpu(limits.gpu),
      launch(launch_shape(layout, kernel, limits)),
      vectors(vectors_of(layout, kernel, limits)),
      phase(launch.phases > 1 ? special(arg::Special::Phase) : index(0)) {
  for (auto& digits : digits_) digits.fill(index(0));
  for (int axis = 0; axis < layout.rank(); ++axis) overhangs_[axis] = layout.size(axis) != kernel.kernel.extents[axis];
  // So that most lengths share a kernel. These masks cost a GPU's chain next to nothing, unless they split its loads.
  if (gpu && kernel.is_chain() && kernel.staging->states == 1) {
    overhangs_[kRows] = true;
    masks_lanes_ = overhangs_[kElements] && kernel.loads_between_products().empty() &&
                   std::ranges::count(kernel.staging->factors, kElements, &Staging::Factor::along) == 0;
  }
  number_threads();
  if (kernel.is_chain()) {
    number_blocks_of_chain(special(arg::Special::Block), limits.multiprocessors);
  } else {
    number_blocks(special(arg::Special::Block));
  }
}

void Placement::begin_round(const UOp& number, const UOp& blocks) {
  round = number;
  number_blocks(plus(special(arg::Special::Block), times(number, blocks)));
}

Placement Placement::within_tile(const RegisterLayout& inner, const UOp& trip, const UOp& first) const {
  Placement placement = *this;
  placement.layout = inner;
  placement.vectors.lanes = static_cast<int>(inner.extent(kElements, Level::Vector));
  placement.corner_ = {origin(kRows, index(0)), plus(origin(kElements, trip), first)};
  // Its loops stop at the end of the axis.
  for (const int axis : {kRows, kElements}) {
    if (inner.extent(axis, Level::Loop) > 1)
      placement.overhangs_[axis] = kernel.kernel.extents[axis] % inner.step(axis, Level::Loop) != 0;
  }
  placement.number_threads();
  return placement;
}

// Neighbouring lanes go to whichever axis has neighbours in memory, and neighbouring warps to the elements.
void Placement::number_threads() {
  const UOp thread = special(arg::Special::Thread);
  const auto number = [&](Level level, int64_t unit, int first) {
    for (const int axis : {first, 1 - first}) {
      digits_[axis][static_cast<size_t>(level)] = ir::digit(thread, unit, layout.extent(axis, level), launch.threads);
      unit *= layout.extent(axis, level);
    }
  };
  number(Level::Lane, 1, kernel.columns ? kRows : kElements);
  if (gpu) number(Level::Warp, kWarpLanes, kElements);
  digits_[kWidth][static_cast<size_t>(Level::Lane)] = digit(kElements, Level::Lane);
}

UOp Placement::extent(int axis) const {
  constexpr std::array kRoles = {Role::Rows, Role::Length, Role::Depth, Role::Extent};
  return size(kRoles.at(axis), kernel.kernel.extents[axis]);
}

UOp Placement::parts(int axis) const {
  return layout.extent(axis, Level::Grid) == 1 ? index(1) : size(Role::Blocks, layout.extent(axis, Level::Grid));
}

Team Placement::team(int axis) const {
  using enum Level;
  const int other = 1 - axis;
  const bool is_first = axis == (kernel.columns ? kRows : kElements);
  return {.lane = digit(axis, Lane),
          .warp = digit(axis, Warp),
          .lanes = layout.extent(axis, Lane),
          .warps = layout.extent(axis, Warp),
          .first_lane = times(digit(other, Lane), is_first ? layout.extent(axis, Lane) : 1),
          .lane_stride = is_first ? 1 : layout.extent(other, Lane),
          .row = plus(times(digit(other, Warp), layout.extent(other, Lane)), digit(other, Lane)),
          .rows = layout.extent(other, Warp) * layout.extent(other, Lane),
          .row_lanes = vectors.axis == other ? vectors.lanes : 1,
          .active = boolean(true)};
}

UOp Placement::is_leader(int axis) const {
  const auto is_first = [&](Level level) { return equals(digit(axis, level), 0); };
  const UOp first_part = kernel.kernel.split_axis == axis ? boolean(true) : is_first(Level::Grid);
  const UOp first_block = both(both(is_first(Level::Cluster), first_part), equals(phase, launch.phases - 1));
  return both(both(is_first(Level::Lane), is_first(Level::Warp)), first_block);
}

UOp Placement::trips(int axis, int pass) const {
  const int64_t most = layout.extent(axis, Level::Loop);
  const UOp count = size(Role::Trips, most);
  if (launch.phases > 1 && axis == kElements) return where(equals(phase, pass), count, index(0));
  if (kernel.staging && (axis == kDepth || axis == staged_axis(kernel))) return count;
  if (most == 1) return {};
  return corner_[0] ? steps(axis, corner_.at(axis), layout.step(axis, Level::Loop), most) : count;
}

UOp Placement::steps(int axis, const UOp& first, int64_t step, int64_t most) const {
  if (kernel.kernel.extents[axis] % (step * most) == 0 && !overhangs_[axis]) return index(most);
  return (max(min(extent(axis) - first, index(step * most)), index(0)) + index(step - 1)) / index(step);
}

UOp Placement::origin(int axis, const UOp& trip) const {
  if (corner_[0]) return corner_.at(axis);
  const UOp& part = digit(axis, Level::Grid);
  if (axis == kRows && missing_rows_) return max(times(part, tile_extent(layout, kRows)) - missing_rows_, index(0));
  const int64_t count = layout.extent(axis, Level::Loop);
  // On a GPU the blocks of a row advance side by side. Elsewhere a cache, or an order, wants a stretch for each.
  // Those of a chain then also share whatever its bounds leave of the row.
  const bool may_alternate =
      kernel.staging ? kernel.is_chain() : gpu && (!kernel.is_ordered || kernel.scanned_bytes > 0);
  const UOp tile = axis == kElements && may_alternate ? plus(times(trip, parts(axis)), part)
                   : count == 1                       ? plus(part, trip)
                                                      : plus(times(part, size(Role::Trips, count)), trip);
  const UOp in_cluster = kernel.staging ? times(digit(axis, Level::Cluster), tile_extent(layout, axis)) : index(0);
  return plus(times(tile, layout.step(axis, Level::Grid)), in_cluster);
}

Chunk Placement::chunk(int axis, const UOp& trip, const Offset& local, int lanes, std::optional<int64_t> length) const {
  const int64_t count = length.value_or(kernel.kernel.extents[axis]);
  const bool ends_early = count != kernel.kernel.extents[axis];
  const UOp limit = ends_early ? size(arg::Var::Role::Extent, count) : extent(axis);
  const UOp position = plus(origin(axis, trip), plus(local.varying, index(local.fixed)));
  const UOp end =
      axis == kRows && missing_rows_
          ? min(times(digit(kRows, Level::Grid) + index(1), tile_extent(layout, kRows)) - missing_rows_, limit)
          : limit;
  const UOp any = overhangs_[axis] || ends_early ? less(position, end) : boolean(true);
  const bool is_ragged = count % lanes != 0 || (masks_lanes_ && axis == kElements && lanes > 1);
  const UOp mask = is_ragged ? less(ramp(position, lanes), limit) : any;
  return {position, lanes, mask, any, mask, local};
}

Chunks Placement::chunks(int axis, const UOp& trip, const UOp& lead, bool whole) const {
  if (kernel.staging || axis == kDepth) return chunks_of_warp(axis, trip, digit(axis, Level::Warp));
  return axis == kRows ? rows(trip) : elements(trip, lead, whole);
}

Chunks Placement::chunks_of_warp(int axis, const UOp& trip, const UOp& warp) const {
  using enum Level;
  UOp start = plus(times(warp, layout.step(axis, Warp)), times(digit(axis, Lane), layout.step(axis, Lane)));
  if (corner_[0]) start = plus(start, times(trip, layout.step(axis, Loop)));
  // Only one axis has vectors, or in a chain one for each product. On the others a thread holds that digit in registers
  // too.
  const int lanes = axis == vectors.axis || axis == kWidth ? vectors.lanes : 1;
  Chunks all;
  for (int64_t k = 0; k < layout.extent(axis, Register); ++k) {
    for (int64_t i = 0; i < layout.extent(axis, Vector); i += lanes)
      all.push_back(chunk(axis, trip, {start, k * layout.step(axis, Register) + i}, lanes));
  }
  return all;
}

Chunks Placement::rows(const UOp& trip) const {
  using enum Level;
  const auto at = [&](Level level) { return times(digit(kRows, level), layout.step(kRows, level)); };
  const UOp start = plus(plus(origin(kRows, trip), at(Warp)), at(Lane));
  if (layout.step(kRows, Grid) == 1 && !overhangs_[kRows]) return {{start}};
  const int lanes = static_cast<int>(layout.extent(kRows, Vector));
  const UOp count = extent(kRows);
  const bool is_ragged = kernel.rows % lanes != 0;
  const UOp last = lanes == 1 || vectors.rows > 1 ? count - index(lanes) : (count - index(1)) & index(-lanes);
  Chunks all;
  for (int64_t k = 0; k < layout.extent(kRows, Register); ++k) {
    const UOp first = plus(start, index(k * layout.step(kRows, Register)));
    const UOp exists = less(first, count);
    if (vectors.rows > 1) {  // The last rows overlap those before them, and leave them their results.
      for (int i = 0; i < lanes; ++i) {
        const UOp row = plus(min(first, last), index(i));
        const UOp is_own = is_ragged ? less_equal(first, row) : exists;
        all.push_back({row, 1, is_own, is_own, boolean(true)});
      }
      continue;
    }
    Chunk& chunk = all.emplace_back(Chunk{min(first, last), lanes, exists, exists, boolean(true)});
    if (!is_ragged) continue;
    chunk.mask = less(ramp(first, lanes), count);
    chunk.readable = less(ramp(chunk.position, lanes), count);
  }
  return all;
}

Chunks Placement::edge(const UOp& first, const UOp& end, const UOp& gate) const {
  Chunks singles;
  for (int64_t offset = 0; offset < vectors.lanes - 1; offset += layout.extent(kElements, Level::Lane)) {
    const UOp position = plus(plus(first, digit(kElements, Level::Lane)), index(offset));
    singles.push_back({position, 1, both(gate, less(position, end))});
  }
  return singles;
}

Chunks Placement::elements(const UOp& trip, const UOp& lead, bool whole) const {
  using enum Level;
  const auto count = [&](Level level) { return layout.extent(kElements, level); };
  const int lanes = static_cast<int>(count(Vector));
  const int64_t registers = count(Register);
  const bool ragged = kernel.length % lanes != 0;
  const bool exact = whole || (!lead && !overhangs_[kElements]);
  const bool has_edges = gpu && kernel.is_plain() && (ragged || lead);
  const bool one_tile = count(Grid) * count(Loop) == 1;
  // A reduction that commutes and overhangs its row gives each register one
  // stretch of the whole row instead, so that just the last needs a mask: a GPU has few predicates to hold them in.
  // A loop that ends with the longest of some ragged rows needs the elements in order.
  const bool keeps_order =
      kernel.scanned_bytes > 0 || kernel.is_ordered || kernel.has_fixed_grouping() || find_ragged(kernel.graph);
  const bool striped = gpu && !exact && registers > 2 && kernel.reduced_bytes > 0 && kernel.depth == 1 && !keeps_order;
  const RegisterLayout steps = striped ? layout.with(kElements, Register, 1) : layout;
  const int64_t stretch = striped ? steps.size(kElements) : steps.step(kElements, Register);
  // A row that takes a CPU's one tile usually fills its first half.
  const bool half_full = !gpu && one_tile && 2 * kernel.length >= layout.size(kElements);

  const auto at = [&](Level level) { return times(digit(kElements, level), steps.step(kElements, level)); };
  const auto is = [&](Level level, int64_t value) { return equals(digit(kElements, level), value); };
  const UOp length = extent(kElements);
  const UOp head = lead ? min(-lead & index(lanes - 1), length) : index(0);
  const UOp tile = plus(times(trip, parts(kElements)), digit(kElements, Grid));
  const UOp start = plus(plus(plus(plus(head, at(Lane)), at(Warp)), at(Cluster)),
                         striped ? times(tile, steps.step(kElements, Grid)) : origin(kElements, trip));

  Chunks all;
  if (lead) all = edge(index(0), head, both(both(is(Warp, 0), is(Cluster, 0)), equals(tile, 0)));
  for (int64_t k = 0; k < registers; ++k) {
    const UOp position =
        plus(start, striped && !one_tile ? times(index(k), size(Role::Stride, stretch)) : index(k * stretch));
    const bool inside = exact || (half_full && 2 * (k + 1) <= registers) ||
                        (striped && (k + 1) * stretch + (lead ? lanes - 1 : 0) <= kernel.length);
    const UOp fits = inside ? boolean(true) : less(position, has_edges ? length - index(lanes - 1) : length);
    all.push_back(
        {position, lanes, ragged && !has_edges && !inside ? less(ramp(position, lanes), length) : fits, fits});
  }
  if (has_edges) {
    const UOp last_tile =
        one_tile ? boolean(true) : equal(tile + index(1), size(Role::Trips, count(Loop)) * parts(kElements));
    const UOp last = both(both(is(Warp, count(Warp) - 1), is(Cluster, launch.cluster - 1)), last_tile);
    const Chunks tail = edge(length - ((length - head) & index(lanes - 1)), length, last);
    all.insert(all.end(), tail.begin(), tail.end());
  }
  return all;
}

}  // namespace onepass
