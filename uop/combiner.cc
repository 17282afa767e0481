#include "uop/combiner.h"

#include "uop/build.h"
#include "uop/fail.h"
#include "uop/walk.h"

namespace onepass {
namespace {

UOps params(const UOps& identity, size_t first) {
  UOps state;
  for (const UOp& member : identity) {
    state.emplace_back(Op::Param, member.dtype(), Dims{}, UOps{}, arg::Id{static_cast<int64_t>(first + state.size())});
  }
  return state;
}

/// Checks one of a combiner's graphs, and turns its scalars into literals.
UOps close_over(const std::string& what, const UOps& state, const UOps& identity, bool may_reduce) {
  if (state.size() != identity.size()) {
    fail(what, " returns ", state.size(), " values for a state of ", identity.size());
  }
  for (size_t i = 0; i < state.size(); ++i) {
    if (state[i].dtype() != identity[i].dtype()) {
      fail(what, " returns ", name_of(state[i].dtype()), " for member ", i, ", which is ",
           name_of(identity[i].dtype()));
    }
  }
  return transform(state, [&](const UOp& u, UOps src) {
    if (u.is(Op::DefineVar)) return ir::literal(u.arg<arg::Var>().value, u.dtype());
    if (u.is(Op::View) && u.shape().empty()) return src[0];
    if (u.is(Op::Check)) fail(what, " uses an op that can fail on its data, such as integer division by a tensor");
    const bool legal = is_elementwise(u.op()) || u.is(Op::Const) || u.is(Op::Param) || (may_reduce && u.is(Op::Reduce));
    if (!legal || !u.shape().empty()) {
      fail(what, " may apply only elementwise ops to its arguments and to scalars, but it uses ",
           u.is(Op::Buffer) || u.is(Op::DefineGlobal) ? "another tensor" : name_of(u.op()));
    }
    return u.with_src(std::move(src));
  });
}

Digest digest_of(const Combiner& combiner) {
  Words words;
  UOpMap<uint64_t> position;
  for (const UOps* graphs : {&combiner.identity, &combiner.combine, &combiner.summarise}) {
    words.push_back(graphs->size());
    for (const UOp& u : toposort(*graphs)) {
      if (!position.emplace(u, position.size()).second) continue;
      append_label(words, u);
      for (const UOp& source : u.src()) words.push_back(position.at(source));
    }
    for (const UOp& root : *graphs) words.push_back(position.at(root));
  }
  return Digest::of(words);
}

Bits identity_of(Op op, DType dtype) {
  switch (op) {
    case Op::Mul: return encode(1.0, dtype);
    case Op::And: return encode(int64_t{-1}, dtype);
    case Op::Max: return lowest_of(dtype);
    case Op::Min: return highest_of(dtype);
    default: return 0;
  }
}

UOps members(Op op, const Dims& shape, const UOps& sources, arg::Reduction reduction) {
  UOps state;
  for (const UOp& source : sources) {
    state.emplace_back(op, source.dtype(), shape, sources, reduction);
    ++reduction.value_index;
  }
  return state;
}

}  // namespace

CombinerPtr Combiner::make(std::string name, const UOps& identity, Combine combine) {
  return make(std::move(name), identity, combine, [](const UOps&) { return UOps{}; });
}

CombinerPtr Combiner::make(std::string name, const UOps& identity, Combine combine, Summarise summarise) {
  auto made = std::make_shared<Combiner>();
  made->identity = close_over(name + ": the identity", identity, identity, false);
  const UOps left = params(identity, 0);
  made->combine = close_over(name + ": combine", combine(left, params(identity, identity.size())), identity, false);
  if (const UOps tile = summarise(left); !tile.empty()) {
    made->summarise = close_over(name + ": summarise", tile, identity, true);
  }
  made->name = std::move(name);
  made->digest = digest_of(*made);
  return made;
}

CombinerPtr Combiner::of(Op op, DType dtype) {
  return make(name_of(op), {ir::literal(identity_of(op, dtype), dtype)}, [op](const UOps& a, const UOps& b) {
    return UOps{ir::elementwise(op, {a[0], b[0]})};
  });
}

CombinerPtr Combiner::in_order() const {
  return std::make_shared<Combiner>(
      Combiner{name, identity, combine, {}, as_written, Digest::of(Words{digest.low, digest.high}), true, grouping});
}

CombinerPtr Combiner::for_states() const {
  const CombinerPtr plain = make(name, identity, [&](const UOps& a, const UOps& b) {
                              return (*this)(a, b);
                            })->grouped(grouping == Grouping::Free ? Grouping::Free : Grouping::OfRow);
  return is_ordered ? plain->in_order() : plain;
}

CombinerPtr Combiner::grouped(Grouping fixed) const {
  auto same = std::make_shared<Combiner>(*this);
  if (std::exchange(same->grouping, fixed) != fixed)
    same->digest = Digest::of(Words{digest.low, digest.high, static_cast<uint64_t>(fixed)});
  return same;
}

std::optional<Op> Combiner::single_op() const {
  const UOp& merged = combine[0];
  const bool plain = size() == 1 && summarise.empty() && merged.src().size() == 2 && merged.src(0).is(Op::Param) &&
                     merged.src(1).is(Op::Param) &&
                     merged.src(0).arg<arg::Id>().value != merged.src(1).arg<arg::Id>().value &&
                     identity[0].arg<Bits>() == identity_of(merged.op(), merged.dtype());
  return plain ? std::optional(merged.op()) : std::nullopt;
}

UOps Combiner::operator()(const UOps& left, const UOps& right) const {
  UOps both = left;
  both.insert(both.end(), right.begin(), right.end());
  return ir::instantiate(combine, both);
}

Grouping grouping_of(const UOp& u) {
  const auto* reduction = u ? std::get_if<arg::Reduction>(&u.arg()) : nullptr;
  return reduction != nullptr && reduction->combiner != nullptr ? reduction->combiner->grouping : Grouping::Free;
}

namespace ir {

UOps instantiate(const UOps& graphs, const UOps& arguments) {
  return transform(graphs, [&](const UOp& u, UOps src) {
    if (u.is(Op::Param)) return arguments[u.arg<arg::Id>().value];
    if (is_elementwise(u.op())) return reapply(u, std::move(src));
    return UOp(u.op(), u.dtype(), u.shape(), std::move(src), u.arg());
  });
}

UOps reduce_axes(const CombinerPtr& combiner, const UOps& sources, AxisSet axes) {
  return members(Op::ReduceAxis, reduced_shape(sources[0].shape(), axes), sources, {combiner, axes});
}

UOps scan_axis(const CombinerPtr& combiner, const UOps& sources, AxisSet axis, bool exclusive) {
  return members(Op::ScanAxis, sources[0].shape(), sources, {combiner, axis, 0, exclusive});
}

UOps reduce(const CombinerPtr& combiner, const UOps& sources, AxisSet axis) {
  return members(Op::Reduce, {}, sources, {combiner, axis});
}

UOps members_of(const UOp& member) {
  arg::Reduction first = member.arg<arg::Reduction>();
  first.value_index = 0;
  return members(member.op(), member.shape(), member.src(), first);
}

}  // namespace ir
}  // namespace onepass
