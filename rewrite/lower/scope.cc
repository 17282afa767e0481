#include "rewrite/lower/scope.h"

#include "rewrite/kernel/ranges.h"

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

Scope::Scope(Scope& outer, const Vectors& vectors, Chunks chunks) : Scope(outer, vectors.axis, std::move(chunks)) {
  vectors_ = vectors;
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
  if (outer_ != nullptr && graph_.contains(u) && (graph_.axes(u) & own_axes_) == 0) return outer_->value(u);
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
  if (is_range_test(u))
    return {counts(graph_.axes(u)), [&](const Point& point) { return is_negative(u.src(0), point); }};
  switch (u.op()) {
    case Op::Const:
    case Op::DefineVar: return Tile(u);
    case Op::Affine: return {counts(graph_.axes(u)), [&](const Point& point) { return addresses(u, point); }};
    case Op::Load: return load(u);
    case Op::Check: return check(u);
    case Op::Reduce:
    case Op::Tally:
    case Op::Sort:
    case Op::Scan: fold(*this, u); return tiles_.at(u);
    case Op::Clamp:
      return Tile::map(values(u.src()), [&](UOps x) {
        const UOp last = variable(Role::Extent, u.arg<arg::Digit>().extent - 1, DType::Int64);
        return cast(min(max(cast(x[0], DType::Int64), constant(0, DType::Int64)), last), DType::Index);
      });
    default: return Tile::map(values(u.src()), [&](UOps operands) { return reapply(u, std::move(operands)); });
  }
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
