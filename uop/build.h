#pragma once

#include "uop/uop.h"

/// Constructors that work out a node's dtype and shape. They trust their caller: the public API checks arguments.
namespace onepass::ir {

UOp literal(Bits bits, DType dtype);
inline UOp constant(double value, DType dtype) { return literal(encode(value, dtype), dtype); }
inline UOp index(int64_t value) { return literal(static_cast<Bits>(value), DType::Index); }
inline UOp boolean(bool value) { return literal(value ? 1 : 0, DType::Bool); }
/// A value that reaches the kernel as an argument, so that another value needs no other kernel.
UOp variable(arg::Var::Role role, Bits value, DType dtype);
/// A user's scalar. It is an argument too, except that zero and the infinities are literals, for rules to see.
UOp scalar(Bits value, DType dtype);
/// Whether `u` is the literal `value`. The two zeros differ.
bool is_constant(const UOp& u, double value);

/// Any elementwise op but the two casts. Its shape is the broadcast of its operands'.
UOp elementwise(Op op, UOps operands, Arg arg = {});
/// `u`'s op over other operands, whose shapes may differ from the old ones.
UOp reapply(const UOp& u, UOps operands);
/// `x` itself if it already has that dtype.
UOp cast(const UOp& x, DType dtype);
UOp bitcast(const UOp& x, DType dtype);
inline bool is_widening(const UOp& u) { return u.is(Op::Cast) && size_of(u.dtype()) > size_of(u.src(0).dtype()); }

inline UOp operator-(const UOp& a) { return elementwise(Op::Neg, {a}); }
inline UOp operator~(const UOp& a) { return elementwise(Op::Not, {a}); }
inline UOp operator+(const UOp& a, const UOp& b) { return elementwise(Op::Add, {a, b}); }
inline UOp operator-(const UOp& a, const UOp& b) { return elementwise(Op::Sub, {a, b}); }
inline UOp operator*(const UOp& a, const UOp& b) { return elementwise(Op::Mul, {a, b}); }
inline UOp operator/(const UOp& a, const UOp& b) { return elementwise(Op::Div, {a, b}); }
inline UOp operator%(const UOp& a, const UOp& b) { return elementwise(Op::Rem, {a, b}); }
inline UOp operator&(const UOp& a, const UOp& b) { return elementwise(Op::And, {a, b}); }
inline UOp operator|(const UOp& a, const UOp& b) { return elementwise(Op::Or, {a, b}); }
inline UOp operator^(const UOp& a, const UOp& b) { return elementwise(Op::Xor, {a, b}); }
inline UOp operator<<(const UOp& a, int bits) { return elementwise(Op::Shl, {a, constant(bits, a.dtype())}); }
inline UOp operator>>(const UOp& a, int bits) { return elementwise(Op::Shr, {a, constant(bits, a.dtype())}); }
inline UOp less(const UOp& a, const UOp& b) { return elementwise(Op::Less, {a, b}); }
inline UOp less_equal(const UOp& a, const UOp& b) { return elementwise(Op::LessEqual, {a, b}); }
inline UOp equal(const UOp& a, const UOp& b) { return elementwise(Op::Equal, {a, b}); }
inline UOp not_equal(const UOp& a, const UOp& b) { return elementwise(Op::NotEqual, {a, b}); }
inline UOp max(const UOp& a, const UOp& b) { return elementwise(Op::Max, {a, b}); }
inline UOp min(const UOp& a, const UOp& b) { return elementwise(Op::Min, {a, b}); }
inline UOp where(const UOp& c, const UOp& a, const UOp& b) { return elementwise(Op::Where, {c, a, b}); }
inline UOp mulacc(const UOp& a, const UOp& b, const UOp& c) { return elementwise(Op::MulAcc, {a, b, c}); }
inline UOp abs(const UOp& a) { return elementwise(Op::Abs, {a}); }
inline UOp sqrt(const UOp& a) { return elementwise(Op::Sqrt, {a}); }
inline UOp log(const UOp& a) { return elementwise(Op::Log, {a}); }
inline UOp fast_exp(const UOp& a) { return elementwise(Op::Exp, {a}, arg::Fast{}); }
inline UOp fast_div(const UOp& a, const UOp& b) { return elementwise(Op::Div, {a, b}, arg::Fast{}); }
/// A float32 as an int32, which must be able to hold it.
inline UOp fast_truncate(const UOp& a) { return {Op::Cast, DType::Int32, a.shape(), {a}, arg::Fast{}}; }
inline UOp is_nan(const UOp& a) { return not_equal(a, a); }
UOp is_finite(const UOp& a);
/// `value` as a literal of `like`'s dtype.
inline UOp constant_like(const UOp& like, double value) { return constant(value, like.dtype()); }

/// The strides of a row-major tensor.
Dims contiguous_strides(const Dims& shape);
/// The strides that read a row-major tensor of shape `from` as if it had the shape `to`.
Dims broadcast_strides(const Dims& from, const Dims& to);
/// `shape` with size 1 on `axes`.
Dims reduced_shape(Dims shape, AxisSet axes);
/// How many elements of `shape` meet in each result of a reduction over `axes`.
int64_t reduced_size(const Dims& shape, AxisSet axes);

UOp buffer(std::shared_ptr<Memory> memory, DType dtype, Dims shape);
UOp iota(DType dtype, Dims shape);
/// Always a new node, even where it changes nothing.
UOp view(const UOp& x, Dims shape, arg::Strides strides);
/// `x` itself if it already has that shape.
UOp expand(const UOp& x, const Dims& shape);
/// The same row-major elements in another shape; `x` itself if it already has that one.
UOp reshaped(const UOp& x, const Dims& shape);
/// The result has `x`'s shape, except on `axis`, where it has the size of `index`, which has `x`'s rank.
UOp gather(const UOp& x, const UOp& index, int axis);
UOp matmul(const UOp& a, const UOp& b);
/// One of the composite ops, with the result dtype that the contract gives it.
UOp composite(Op op, const UOp& x, AxisSet axes, DType result, double parameter = 0);

}  // namespace onepass::ir
