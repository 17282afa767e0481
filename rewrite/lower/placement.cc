#include "rewrite/lower/placement.h"

#include "rewrite/layout/fit_layout.h"
#include "rewrite/lower/lanes.h"

namespace onepass {
namespace {

using namespace ir;
using Role = arg::Var::Role;

Vectors vectors_of(const Survey& kernel, const RegisterLayout& layout, bool gpu) {
  const int axis = layout.extent(kRows, Level::Vector) > 1 ? kRows : kElements;
  return kernel.vectors(axis == kRows ? AxisKind::Row : AxisKind::Position,
                        static_cast<int>(layout.extent(axis, Level::Vector)), gpu);
}

}  // namespace

Placement::Placement(const Survey& kernel, const RegisterLayout& layout, const DeviceLimits& limits)
    : kernel(kernel),
      layout(layout),
      gpu(limits.gpu),
      launch(launch_shape(layout, kernel, limits)),
      vectors(vectors_of(kernel, layout, gpu)),
      row_lanes(static_cast<int>(layout.extent(kRows, Level::Vector))),

      phase(launch.phases > 1 ? special(arg::Special::Phase) : index(0)) {
  const UOp thread = special(arg::Special::Thread);
  const int64_t lanes = extent(Level::Lane);
  const int64_t warps = extent(Level::Warp);
  const int64_t row_lane_count = layout.extent(kRows, Level::Lane);
  // Neighbouring lanes go to whichever axis has neighbours in memory.
  const int64_t lane_stride = kernel.columns ? row_lane_count : 1;
  row_lane_ = digit(thread, kernel.columns ? 1 : lanes, row_lane_count, launch.threads);
  row_warp_ = digit(thread, kWarpLanes * warps, layout.extent(kRows, Level::Warp), launch.threads);
  team = {.lane = digit(thread, lane_stride, lanes, launch.threads),
          .warp = digit(thread, kWarpLanes, warps, launch.threads),
          .lanes = lanes,
          .warps = warps,
          .first_lane = times(row_lane_, kernel.columns ? 1 : lanes),
          .lane_stride = lane_stride,
          .row = plus(times(row_warp_, row_lane_count), row_lane_),
          .rows = layout.extent(kRows, Level::Warp) * row_lane_count,
          .row_lanes = row_lanes,
          .active = boolean(true)};

  const UOp block = special(arg::Special::Block);
  const UOp cluster = launch.cluster == 1 ? block : block / index(launch.cluster);
  rank = launch.cluster == 1 ? index(0) : block % index(launch.cluster);
  parts = extent(Level::Grid) == 1 ? index(1) : size(Role::Blocks, extent(Level::Grid));
  if (extent(Level::Grid) == 1) {
    std::tie(row_block, part) = std::pair(cluster, index(0));
  } else if (kernel.rows == 1) {
    std::tie(row_block, part) = std::pair(index(0), cluster);
  } else {
    std::tie(row_block, part) = std::pair(cluster / parts, cluster % parts);
  }
}

Team Placement::narrow_team() const {
  const UOp thread = special(arg::Special::Thread);
  const int64_t all_rows = team.rows * row_lanes;
  const int64_t width = ceil_pow2(ceil_div(all_rows, launch.threads));
  const int64_t rows = all_rows / width;
  const int64_t lanes = std::min<int64_t>(floor_pow2(launch.threads / rows), kWarpLanes);
  return {.lane = digit(thread, 1, lanes, launch.threads),
          .warp = index(0),
          .lanes = lanes,
          .warps = 1,
          .first_lane = times(digit(thread, lanes, kWarpLanes / lanes, launch.threads), lanes),
          .lane_stride = 1,
          .row = digit(thread, lanes, rows, launch.threads),
          .rows = rows,
          .row_lanes = static_cast<int>(width),
          .active = lanes * rows == launch.threads ? boolean(true) : less(thread, index(lanes * rows))};
}

UOp Placement::trips(int pass) const {
  const UOp count = size(Role::Trips, extent(Level::Loop));
  if (launch.phases > 1) return where(equals(phase, pass), count, index(0));
  return extent(Level::Loop) > 1 ? count : UOp();
}

RowSlot Placement::row_slot(int64_t register_index) const {
  const auto at = [&](const UOp& coordinate, Level level) { return times(coordinate, layout.step(kRows, level)); };
  const UOp first = plus(plus(plus(at(row_block, Level::Grid), at(row_warp_, Level::Warp)), at(row_lane_, Level::Lane)),
                         index(register_index * layout.step(kRows, Level::Register)));
  if (layout.step(kRows, Level::Grid) == 1) return {first, boolean(true), boolean(true)};
  const UOp rows = size(Role::Rows, kernel.rows);
  const UOp clamped = min(first, row_lanes == 1 ? rows - index(1) : (rows - index(1)) & index(-row_lanes));
  if (kernel.rows % row_lanes == 0) return {clamped, boolean(true), less(first, rows)};
  return {clamped, less(ramp(clamped, row_lanes), rows), less(ramp(first, row_lanes), rows)};
}

std::vector<Chunk> Placement::edge(const UOp& first, const UOp& end, const UOp& gate) const {
  std::vector<Chunk> singles;
  for (int64_t offset = 0; offset < vectors.lanes - 1; offset += extent(Level::Lane)) {
    const UOp position = plus(plus(first, team.lane), index(offset));
    const UOp exists = both(gate, less(position, end));
    singles.push_back({position, 1, exists, exists});
  }
  return singles;
}

std::vector<Chunk> Placement::chunks(const UOp& trip, const UOp& lead) const {
  const int lanes = static_cast<int>(extent(Level::Vector));
  const bool ragged = kernel.length % lanes != 0;
  const bool exact = !lead && layout.size(kElements) == kernel.length;
  // Only a scan minds which thread has which element. A reduction that overhangs its row gives each register one
  // stretch of the whole row instead, so that just the last needs a mask: a GPU has few predicates to hold them in.

  const int64_t registers = extent(Level::Register);
  const bool striped = gpu && !exact && registers > 2 && kernel.reduced_bytes > 0 && kernel.scanned_bytes == 0;
  const RegisterLayout steps = striped ? layout.with(kElements, Level::Register, 1) : layout;
  const int64_t stretch = striped ? steps.size(kElements) : steps.step(kElements, Level::Register);
  const bool stretch_varies = striped && extent(Level::Grid) * extent(Level::Loop) > 1;
  // A row that takes a CPU's one tile usually fills its first half.
  const bool half_full =
      !gpu && extent(Level::Grid) * extent(Level::Loop) == 1 && 2 * kernel.length >= layout.size(kElements);
  const auto at = [&](const UOp& coordinate, Level level) { return times(coordinate, steps.step(kElements, level)); };
  const UOp length = size(Role::Length, kernel.length);
  const UOp trips = size(Role::Trips, extent(Level::Loop));
  const UOp head = lead ? min(-lead & index(lanes - 1), length) : index(0);
  // On a GPU the blocks of a row advance side by side; a CPU's cache prefers each to have a stretch of its own.
  const UOp tile = gpu ? plus(times(trip, parts), part) : plus(times(part, trips), trip);
  const UOp start =
      plus(plus(plus(plus(head, at(team.lane, Level::Lane)), at(team.warp, Level::Warp)), at(rank, Level::Cluster)),
           at(tile, Level::Grid));

  std::vector<Chunk> tile_chunks;
  if (lead) tile_chunks = edge(index(0), head, both(both(equals(team.warp, 0), equals(rank, 0)), equals(tile, 0)));
  for (int64_t k = 0; k < registers; ++k) {
    const UOp position =
        plus(start, stretch_varies ? times(index(k), size(Role::Stride, stretch)) : index(k * stretch));
    const bool whole = exact || (half_full && 2 * (k + 1) <= registers) ||
                       (striped && (k + 1) * stretch + (lead ? lanes - 1 : 0) <= kernel.length);
    const UOp fits =
        whole ? boolean(true) : less(position, gpu && (ragged || lead) ? length - index(lanes - 1) : length);
    tile_chunks.push_back(
        {position, lanes, !gpu && ragged && !whole ? less(ramp(position, lanes), length) : fits, fits});
  }
  if (gpu && (ragged || lead)) {
    const UOp last_tile =
        extent(Level::Grid) * extent(Level::Loop) == 1 ? boolean(true) : equal(tile + index(1), trips * parts);
    const UOp last =
        both(both(equals(team.warp, extent(Level::Warp) - 1), equals(rank, launch.cluster - 1)), last_tile);
    const std::vector<Chunk> tail = edge(length - ((length - head) & index(lanes - 1)), length, last);
    tile_chunks.insert(tile_chunks.end(), tail.begin(), tail.end());
  }
  return tile_chunks;
}

UOp Placement::is_leader() const {
  const UOp first_block = both(both(equals(rank, 0), equals(part, 0)), equals(phase, launch.phases - 1));
  return both(both(equals(team.lane, 0), equals(team.warp, 0)), first_block);
}

}  // namespace onepass
