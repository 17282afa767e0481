// A scope's addresses, loads and stores.

#include <absl/container/flat_hash_map.h>

#include "rewrite/lower/scope.h"
#include "rewrite/lower/windows.h"

namespace onepass {
namespace {

using namespace ir;
using Role = arg::Var::Role;

/// A distance within a vector's reach is an instruction's offset. A longer one comes from a size, and is an argument.
UOp displacement(int64_t value) {
  constexpr int64_t kNear = 64;
  return std::abs(value) <= kNear ? index(value) : size(Role::Offset, value);
}

}  // namespace

UOp Scope::mask(AxisSet axes, const Point& point, UOp Chunk::*which) const {
  UOp all = boolean(true);
  for (int axis = 0; axis < kAxisCount; ++axis) {
    if (has_axis(axes, axis) && !chunks_[axis].empty()) all = both(all, chunk(axis, point).*which);
  }
  return all;
}

int Scope::width(const Point& point) const {
  return chunks_[vectors_.axis].empty() ? 1 : chunk(vectors_.axis, point).lanes;
}

const std::optional<IndexPattern>& Scope::pattern(const UOp& at, int lanes, int rows) {
  const auto [found, is_new] = patterns_.try_emplace(std::tuple(at, lanes, rows));
  if (is_new) found->second = IndexPattern::of(at, {vectors_.axis, lanes, vectors_.anchor, rows}, graph_);
  return found->second;
}

// The digits of a sum share it, and a chain of reshapes nests such sums: so each is lowered once.
UOp Scope::index_at(const UOp& at, const Point& point, int lanes) {
  UOpMap<UOp> known;
  for (const UOp& u : toposort({&at, 1}, [](const UOp& v) { return v.is(Op::Clamp); })) {
    if (u.is(Op::Clamp)) known.emplace(u, value(u)[point]);
    if (u.is(Op::Axis)) {
      const int axis = u.arg<arg::Coordinate>().axis;
      known.emplace(u, ramp(chunk(axis, point).position, axis == vectors_.axis ? lanes : 1));
    }
    if (!u.is(Op::Affine)) continue;
    const Index sum(u);
    UOp total = sum.offset() == 0 ? index(0) : size(Role::Offset, sum.offset());
    for (const Index::Term& term : sum.terms()) {
      // A digit that all of a thread's rows have in common is worked out once, and so is what depends on it.
      const bool is_common = term.is_on(kRows) && !kernel_.staging && lanes == 1 && vectors_.rows == 1 &&
                             term.divisor % context_.threads.layout.step(kRows, Level::Warp) == 0;
      UOp part = is_common ? chunks_[kRows][0].position : known.at(term.base);
      if (term.divisor > 1) part = part / size(Role::Extent, term.divisor);
      if (!term.is_top()) part = part % size(Role::Extent, term.extent);
      total = plus(total, times(part, stride(term.stride)));
    }
    known.emplace(u, total);
  }
  return known.at(at);
}

// Dividing a position into digits can take longer than moving a vector, so that is done once for several if it can be.
UOp Scope::address(const UOp& at, const Point& point) {
  Point first = point;
  if (const int row = point[kRows] % vectors_.rows; row > 0) {
    first[kRows] -= row;
    if (const auto& down = pattern(at, 1, vectors_.rows))
      return plus(address(at, first), displacement(down->offsets[row] - down->offsets[0]));
  } else if (!context_.threads.gpu && point[kElements] > 0) {
    first[kElements] = 0;
    const int lanes = chunks_[kElements][0].lanes;
    if (const auto step = kernel_.lane_step(at, {kElements, lanes * static_cast<int>(chunks_[kElements].size())}))
      return plus(address(at, first), times(index(int64_t{point[kElements]} * lanes), stride(*step)));
  }
  return lane(index_at(at, point, 1), 0);  // A gathered index has all the lanes.
}

UOp Scope::addresses(const UOp& at, const Point& point) {
  const std::optional<IndexPattern>& lanes = pattern(at, width(point));
  if (!lanes) return index_at(at, point, width(point));
  const bool is_fixed = lanes->modulus == 0;
  const std::optional<int64_t> step = lanes->step();
  if (step == 0) return address(at, point);
  if (step && !is_fixed) return ramp(address(at, point), width(point), stride(*step));
  UOps offsets;
  for (const int64_t offset : lanes->offsets)
    offsets.push_back(displacement(offset - (is_fixed ? 0 : lanes->offsets[0])));
  return plus(is_fixed ? index(0) : address(at, point), vectorize(offsets));
}

UOp Scope::is_negative(const UOp& at, const Point& point) {
  Point first = point;
  first[kRows] -= point[kRows] % vectors_.rows;
  for (const auto& [rows, from] : {std::pair(vectors_.rows, first), std::pair(1, point)}) {
    const std::optional<IndexPattern>& lanes = pattern(at, width(point), rows);
    if (lanes && lanes->stays_within(0)) return less(address(at, from), index(0));
  }
  return less(addresses(at, point), index(0));
}

/// A Load, or the Store of `data`, with the widest instructions that its addresses allow.
UOp Scope::access(const UOp& u, const Point& point, const UOp& gate, const UOp& data) {
  const UOp& at = u.src(1);
  const UOp& memory = u.src(0);
  const std::optional<IndexPattern>& offsets = pattern(at, width(point));
  const int64_t step = offsets ? offsets->step().value_or(0) : 0;
  const bool contiguous = std::abs(step) == 1;
  const auto in_memory_order = [&](const UOp& v) { return step == -1 ? reversed(v) : v; };
  UOp where = contiguous ? plus(address(at, point), index(step < 0 ? 1 - width(point) : 0)) : addresses(at, point);
  // The first lane of a vector is masked only if they all are, but a Load's own gate may hold for any of them.
  if (!contiguous && gate.size() > 1 && must_obey_gate(u)) where = widen(where, gate.size());
  const int64_t lanes = contiguous ? width(point) : where.size();
  const arg::Access pieces{contiguous ? aligned_lanes(u) : 1};
  const auto moved = [&](const UOp& v) { return lanes == 1 ? lane(v, 0) : in_memory_order(v); };
  if (data) return ir::write(memory, where, widen(moved(data), lanes), moved(gate), pieces);
  return in_memory_order(issue(u, read(memory, where, lanes, moved(gate), pieces)));
}

int Scope::aligned_lanes(const UOp& access) {
  const auto [found, is_new] = aligned_lanes_.try_emplace(access);
  return is_new ? found->second = kernel_.aligned_lanes(access, vectors_) : found->second;
}

UOp Scope::issue(const UOp& u, const UOp& loaded) {
  const UOp& at = u.src(1);
  const bool is_cached =
      !kernel_.staging && (graph_.axes(at) & (set_of(kElements) | set_of(kDepth))) != 0 && !kernel_.is_streamed(u);
  const bool waits = graph_.pass(at) > 0 || (kernel_.depth > 1 && !Dependence({&at, 1}).reductions(kDepth).empty());
  if (!waits && (!is_cached || global_of(u).aliased || u.is(Op::Store))) loads.push_back(loaded);
  return loaded;
}

/// The same for the vectors at `first` and in the rows beside it, through Windows. Empty if those do not suit them.
UOps Scope::access_windows(const UOp& u, const Point& first, const Tile& gates, const Tile* data) {
  const int lanes = width(first);
  const int rows = graph_.varies(u, kRows) ? vectors_.rows : 1;
  const std::optional<IndexPattern>& along = pattern(u.src(1), lanes);
  const std::optional<IndexPattern>& all = pattern(u.src(1), lanes, rows);
  if (!all || !along || std::abs(along->step().value_or(lanes)) <= 1 || gates[first].size() > 1) return {};
  UOps vectors;
  for (Point point = first; point[kRows] < first[kRows] + rows; ++point[kRows]) {
    if (gates[point] != gates[first]) return {};
    if (data != nullptr) vectors.push_back(widen((*data)[point], lanes));
  }
  const std::optional<Windows> windows = Windows::of(u, *all, lanes, is_on_gpu());
  if (!windows) return {};

  const arg::Access whole{is_on_gpu() ? windows->width : 1};
  const UOps stored = data != nullptr ? windows->from_vectors(vectors) : UOps();
  UOps moved;
  for (const int64_t start : windows->starts) {
    const UOp at = plus(address(u.src(1), first), displacement(start));
    moved.push_back(data != nullptr ? ir::write(u.src(0), at, stored[moved.size()], gates[first], whole)
                                    : issue(u, read(u.src(0), at, windows->width, gates[first], whole)));
  }
  return data != nullptr ? moved : windows->to_vectors(moved, lanes);
}

Tile Scope::access(const UOp& u, const Point& extents, const Tile& gates, const Tile* data) {
  absl::flat_hash_map<Point, UOps> in_windows;
  return {extents, [&](const Point& point) {
            const int row = point[kRows] % vectors_.rows;
            Point first = point;
            first[kRows] -= row;
            if (row == 0) in_windows.emplace(first, access_windows(u, first, gates, data));
            const UOps& moved = in_windows.at(first);
            if (moved.empty()) return access(u, point, gates[point], data != nullptr ? (*data)[point] : UOp());
            return data == nullptr ? moved[row] : group(row == 0 ? moved : UOps());
          }};
}

UOp Scope::gate_of(const UOp& load, const Point& point) {
  const AxisSet axes = graph_.axes(load);
  UOp gate = mask(axes, point, &Chunk::readable);
  // What may be written in place is read only by the thread that would write it.
  if (global_of(load).aliased)
    gate = both(mask(axes | set_of(kRows), point), kernel_.length == 1 ? leader : boolean(true));
  if (!is_gated(load)) return gate;
  // A gate that differs from lane to lane costs more than the loads that it saves.
  const UOp needed = value(load.src(2))[point];
  return needed.size() == 1 || must_obey_gate(load) ? both(gate, needed) : gate;
}

Tile Scope::load(const UOp& u) {
  context_.loads.emplace(u, graph_.per_element(u) ? context_.pass : 0);
  const Point extents = counts(graph_.axes(u));
  return access(u, extents, {extents, [&](const Point& point) { return gate_of(u, point); }});
}

Tile Scope::read_back(const UOp& store, const UOp& gate) {
  const AxisSet axes = graph_.axes(store);
  return {counts(axes), [&](const Point& point) { return access(store, point, both(mask(axes, point), gate)); }};
}

void Scope::write(const UOps& stores, AxisSet axes, const UOp& gate) {
  std::vector<Tile> written;
  for (const UOp& store : stores) {
    const Tile data = value(store.src(2));
    const Tile own = store.src().size() > 3 ? value(store.src(3)) : Tile(boolean(true));
    const Tile gates(counts(axes), [&](const Point& point) { return both(both(mask(axes, point), gate), own[point]); });
    written.push_back(access(store, counts(axes), gates, &data));
  }
  for_each_point(counts(axes), [&](const Point& point) { append(effects, Tile::at(written, point)); });
}

}  // namespace onepass
