#pragma once

#include <algorithm>

#include "uop/build.h"

/// Constructors for the short vectors of a program. A scalar stands for a vector of equal lanes throughout.
namespace onepass::ir {

inline Dims lanes_shape(int64_t lanes) { return lanes == 1 ? Dims{} : Dims{lanes}; }

inline UOp slice(const UOp& v, int first, int64_t lanes, int step = 1) {
  return v.size() == 1 ? v : UOp(Op::Gep, v.dtype(), lanes_shape(lanes), {v}, arg::Lanes{first, step});
}
inline UOp lane(const UOp& v, int i) { return slice(v, i, 1); }
inline UOp reversed(const UOp& v) { return slice(v, static_cast<int>(v.size()) - 1, v.size(), -1); }
inline UOp vectorize(const UOps& scalars) {
  if (scalars.size() == 1) return scalars[0];
  return {Op::Vectorize, scalars[0].dtype(), {static_cast<int64_t>(scalars.size())}, scalars};
}
inline UOp widen(const UOp& v, int64_t lanes) { return v.size() == lanes ? v : vectorize(UOps(lanes, v)); }

/// Index arithmetic and masks that leave out what a literal makes trivial.
inline UOp plus(const UOp& a, const UOp& b) { return is_constant(a, 0) ? b : is_constant(b, 0) ? a : a + b; }
inline UOp times(const UOp& a, const UOp& b) { return is_constant(a, 0) || is_constant(b, 1) ? a : a * b; }
inline UOp times(const UOp& a, int64_t b) { return times(a, index(b)); }
inline UOp both(const UOp& a, const UOp& b) { return is_constant(a, 1) ? b : is_constant(b, 1) ? a : a & b; }
inline UOp equals(const UOp& a, int64_t b) { return a == index(b) ? boolean(true) : equal(a, index(b)); }
/// first, first + step, ... over `lanes` lanes.
inline UOp ramp(const UOp& first, int64_t lanes, const UOp& step = index(1)) {
  return lanes == 1 ? first : plus(first, times(iota(DType::Index, {lanes}), step));
}
/// A size that the kernel takes as an argument.
inline UOp size(arg::Var::Role role, int64_t value) { return variable(role, static_cast<Bits>(value), DType::Index); }

/// A stride that the kernel takes as an argument, unless it is 1 or -1.
inline UOp stride(int64_t value) {
  return value == 1 || value == -1 ? index(value) : size(arg::Var::Role::Stride, value);
}
/// x / divisor % extent, for an x below `bound`.
inline UOp digit(const UOp& x, int64_t divisor, int64_t extent, int64_t bound) {
  if (extent == 1) return index(0);
  const UOp quotient = divisor == 1 ? x : x / index(divisor);
  return divisor * extent >= bound ? quotient : quotient % index(extent);
}
/// For a vector that is aligned to its size.
inline arg::Access widest_access(DType dtype, int lanes) {
  return {dtype == DType::Bool ? 1 : std::min(lanes, 16 / size_of(dtype))};
}
inline UOp special(arg::Special which) { return {Op::Special, DType::Index, {}, {}, which}; }

inline void append(UOps& all, const UOps& more) { all.insert(all.end(), more.begin(), more.end()); }
/// `function` of each member of a state.
template <class Function>
UOps each(const UOps& state, Function function) {
  UOps result;
  for (const UOp& member : state) result.push_back(function(member));
  return result;
}
/// Lane i of each member is what lane `source(i)` was.
template <class Source>
UOps permute(const UOps& state, int lanes, Source source) {
  return each(state, [&](const UOp& v) {
    UOps scalars;
    for (int i = 0; i < lanes; ++i) scalars.push_back(lane(v, source(i)));
    return vectorize(scalars);
  });
}
inline UOps select(const UOp& mask, const UOps& a, const UOps& b) {
  UOps result = a;
  for (size_t i = 0; i < a.size() && !is_constant(mask, 1); ++i) result[i] = where(mask, a[i], b[i]);
  return result;
}

inline UOp local(DType dtype, int64_t size, arg::Id id) { return {Op::DefineLocal, dtype, {size}, {}, id}; }
inline UOp read(const UOp& memory, const UOp& at, int64_t lanes, const UOp& gate, arg::Access pieces = {}) {
  return {Op::Load, memory.dtype(), lanes_shape(lanes), {memory, at, gate}, pieces};
}
inline UOp effect(Op op, UOps sources, Arg arg = {}) {
  return {op, DType::Void, {}, std::move(sources), std::move(arg)};
}
inline UOp write(const UOp& memory, const UOp& at, const UOp& data, const UOp& gate, arg::Access pieces = {}) {
  return effect(Op::Store, {memory, at, data, gate}, pieces);
}
inline UOp group(UOps effects) { return effect(Op::Group, std::move(effects)); }
inline UOp barrier(arg::Barrier kind, UOps effects) { return effect(Op::Barrier, std::move(effects), kind); }
inline UOp after(const UOp& x, const UOp& effect) { return {Op::After, x.dtype(), x.shape(), {x, effect}}; }

}  // namespace onepass::ir
