#include "rewrite/lower/scope.h"

namespace onepass {

using namespace ir;
using Role = arg::Var::Role;

Scope::Scope(Context& context, Vectors vectors)
    : context_(context), kernel_(context.kernel), graph_(kernel_.graph), vectors_(std::move(vectors)) {
  bind(kBatch, {{context.threads.batch}});
  if (const std::optional<int> axis = kernel_.kernel.split_axis)
    bind(kPart, {{context.threads.digit(*axis, Level::Grid)}});
}

Scope::Scope(Scope& outer, int axis, Chunks chunks)
    : context_(outer.context_),
      kernel_(outer.kernel_),
      graph_(outer.graph_),
      outer_(&outer),
      vectors_(outer.vectors_),
      chunks_(outer.chunks_) {
  bind(axis, std::move(chunks));
}

Scope& Scope::bind(int axis, Chunks chunks) {
  chunks_[axis] = std::move(chunks);
  own_axes_ |= set_of(axis);
  return *this;
}

Point Scope::counts(AxisSet axes) const {
  Point all = Tile::kSingle;
  for (int axis = 0; axis < kAxisCount; ++axis) {
    if (has_axis(axes, axis) && !chunks_[axis].empty()) all[axis] = static_cast<int>(chunks_[axis].size());
  }
  return all;
}

// The recursion is as deep as a kernel, which `fuse` keeps small.
Tile Scope::value(const UOp& u) {
  if (const auto found = tiles_.find(u); found != tiles_.end()) return found->second;
  if (outer_ != nullptr && (graph_.axes(u) & own_axes_) == 0) return outer_->value(u);
  Tile tile = compute(u);
  return tiles_.insert_or_assign(u, std::move(tile)).first->second;
}

std::vector<Tile> Scope::values(const UOps& nodes) {
  std::vector<Tile> tiles;
  for (const UOp& u : nodes) tiles.push_back(value(u));
  return tiles;
}

void Scope::define_members(const UOp& reduction, const States& states) {
  for (size_t number = 0; const UOp& member : members_of(reduction)) define(member, states.member(number++));
}

Tile Scope::compute(const UOp& u) {
  switch (u.op()) {
    case Op::Const:
    case Op::DefineVar: return Tile(u);
    case Op::Affine: return {counts(graph_.axes(u)), [&](const Point& point) { return addresses(u, point); }};
    case Op::Load: return load(u);
    case Op::Check: return check(u);
    case Op::Reduce:
    case Op::Scan: fold(*this, u); return tiles_.at(u);
    case Op::Clamp:
      return Tile::map(values(u.src()), [&](UOps x) {
        const UOp last = variable(Role::Extent, u.arg<arg::Digit>().extent - 1, DType::Int64);
        return cast(min(max(cast(x[0], DType::Int64), constant(0, DType::Int64)), last), DType::Index);
      });
    default: return Tile::map(values(u.src()), [&](UOps operands) { return reapply(u, std::move(operands)); });
  }
}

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

std::optional<int64_t> Scope::lane_step(const UOp& at, const Point& point) const {
  return width(point) == 1 ? 0 : kernel_.lane_step(at, vectors_);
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
      UOp part = known.at(term.base);
      if (term.divisor > 1) part = part / size(Role::Extent, term.divisor);
      if (!term.is_top()) part = part % size(Role::Extent, term.extent);
      total = plus(total, times(part, stride(term.stride)));
    }
    known.emplace(u, total);
  }
  return known.at(at);
}

UOp Scope::address(const UOp& at, const Point& point) {
  // Dividing a position into digits would take a CPU longer than moving a vector, so it does that once for a tile.
  if (!context_.threads.gpu && point[kElements] > 0) {
    const int lanes = chunks_[kElements][0].lanes;
    if (const auto step = kernel_.lane_step(at, {kElements, lanes * static_cast<int>(chunks_[kElements].size())})) {
      Point first = point;
      first[kElements] = 0;
      return plus(address(at, first), times(index(int64_t{point[kElements]} * lanes), stride(*step)));
    }
  }
  return index_at(at, point, 1);
}

UOp Scope::addresses(const UOp& at, const Point& point) {
  const std::optional<int64_t> step = lane_step(at, point);
  if (!step) return index_at(at, point, width(point));
  return *step == 0 ? address(at, point) : ramp(address(at, point), width(point), stride(*step));
}

/// A Load, or the Store of `data`, with the widest instructions that its addresses allow.
UOp Scope::access(const UOp& u, const Point& point, const UOp& gate, const UOp& data) {
  const UOp& at = u.src(1);
  const UOp& memory = u.src(0);
  const int64_t step = lane_step(at, point).value_or(0);
  const bool contiguous = std::abs(step) == 1;
  const auto in_memory_order = [&](const UOp& v) { return step == -1 ? reversed(v) : v; };
  const UOp where =
      contiguous ? plus(address(at, point), index(step < 0 ? 1 - width(point) : 0)) : addresses(at, point);
  const int64_t lanes = contiguous ? width(point) : where.size();
  const arg::Access pieces{contiguous ? kernel_.aligned_lanes(u, vectors_) : 1};
  // The first lane of a vector is masked only if they all are.
  const auto moved = [&](const UOp& v) { return lanes == 1 ? lane(v, 0) : in_memory_order(v); };
  if (data) return ir::write(memory, where, widen(moved(data), lanes), moved(gate), pieces);

  const UOp loaded = read(memory, where, lanes, moved(gate), pieces);
  const bool is_cached =
      !kernel_.staging && (graph_.axes(at) & (set_of(kElements) | set_of(kDepth))) != 0 && !kernel_.is_streamed(u);
  const bool waits = graph_.pass(at) > 0 || (kernel_.depth > 1 && !Dependence({&at, 1}).reductions(kDepth).empty());
  if (!waits && (!is_cached || global_of(u).aliased || u.is(Op::Store))) loads.push_back(loaded);
  return in_memory_order(loaded);
}

Tile Scope::load(const UOp& u) {
  context_.loads.emplace(u, graph_.per_element(u) ? context_.pass : 0);
  const AxisSet axes = graph_.axes(u);
  return {counts(axes), [&](const Point& point) {
            const UOp gate = mask(axes, point, &Chunk::readable);
            if (!global_of(u).aliased) return access(u, point, gate);
            // What may be written in place is read only by the thread that would write it.
            const UOp owned = mask(axes | set_of(kRows), point);
            return access(u, point, kernel_.length == 1 ? both(owned, leader) : owned);
          }};
}

Tile Scope::read_back(const UOp& store, const UOp& gate) {
  const AxisSet axes = graph_.axes(store);
  return {counts(axes), [&](const Point& point) { return access(store, point, both(mask(axes, point), gate)); }};
}

void Scope::write(const UOps& stores, AxisSet axes, const UOp& gate) {
  std::vector<Tile> data;
  for (const UOp& store : stores) data.push_back(value(store.src(2)));
  for_each_point(counts(axes), [&](const Point& point) {
    for (size_t i = 0; i < stores.size(); ++i)
      effects.push_back(access(stores[i], point, both(mask(axes, point), gate), data[i][point]));
  });
}

Tile Scope::check(const UOp& u) {
  const arg::Global slot{arg::Global::Use::FaultWord, u.arg<arg::Check>().record};
  const UOp record(Op::DefineGlobal, DType::Int64, {}, {}, slot);
  const UOp bound = u.src().size() > 2 ? u.src(2) : constant(0, DType::Int64);
  const std::vector<Tile> operands = values({u.src(0), u.src(1)});
  const AxisSet axes = graph_.axes(u);
  for_each_point(counts(axes), [&](const Point& point) {
    const UOp failed = both(both(mask(axes, point), leader), ~operands[1][point]);
    effects.push_back(effect(Op::Raise, {record, failed, operands[0][point], bound}, u.arg()));
  });
  return operands[0];
}

// A resident row is kept in whichever form takes the fewest registers, such as the 16-bit floats that were loaded
// rather than what they were widened to, and the rest is computed again.

static int register_bytes(const UOp& u) { return u.dtype() == DType::Bool ? 4 : size_of(u.dtype()); }

int Scope::kept_bytes(const UOp& u) {
  if (!graph_.per_element(u) || u.is(Op::Affine)) return 0;
  if (!is_elementwise(u.op())) return register_bytes(u);
  if (const auto found = kept_bytes_.find(u); found != kept_bytes_.end()) return found->second;
  int beneath = 0;
  for (size_t i = 0; i < u.src().size(); ++i) beneath += i > 0 && u.src(i) == u.src(i - 1) ? 0 : kept_bytes(u.src(i));
  return kept_bytes_[u] = std::min(beneath, register_bytes(u));
}

void Scope::begin_pass() {
  UOpMap<Tile> kept;
  for (const UOp& u : graph_.nodes()) {
    const auto found = tiles_.find(u);
    if (found == tiles_.end() || kept_bytes(u) != register_bytes(u)) continue;
    const auto hide = [&](UOps x) { return UOp(Op::Keep, x[0].dtype(), x[0].shape(), {x[0]}, arg::Id{context_.pass}); };
    kept.emplace(u, size_of(u.dtype()) < 4 && context_.threads.gpu ? Tile::map({found->second}, hide) : found->second);
  }
  tiles_ = std::move(kept);
}

UOps Scope::take_body() {
  return {group(std::exchange(prologue, {})), group(std::exchange(loads, {})), group(std::exchange(effects, {}))};
}

void Scope::end(Loop& loop) {
  if (loop.repeats()) return outer_->effects.push_back(loop.close(take_body()));
  append(outer_->prologue, std::exchange(prologue, {}));
  append(outer_->loads, std::exchange(loads, {}));
  append(outer_->effects, std::exchange(effects, {}));
}

}  // namespace onepass
