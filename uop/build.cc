#include "uop/build.h"

#include <algorithm>
#include <cmath>

namespace onepass::ir {

UOp literal(Bits bits, DType dtype) { return {Op::Const, dtype, {}, {}, bits}; }

UOp variable(arg::Var::Role role, Bits value, DType dtype) {
  return {Op::DefineVar, dtype, {}, {}, arg::Var{role, value}};
}

UOp scalar(Bits value, DType dtype) {
  const double number = decode(value, dtype);
  return number == 0 || std::isinf(number) ? literal(value, dtype) : variable(arg::Var::Role::Scalar, value, dtype);
}

bool is_constant(const UOp& u, double value) {
  return u.is(Op::Const) && u.arg<Bits>() == encode(value, u.dtype()) && decode(u.arg<Bits>(), u.dtype()) == value;
}

UOp elementwise(Op op, UOps operands, Arg arg) {
  Dims shape = operands[0].shape();
  for (const UOp& operand : operands) {
    const Dims& other = operand.shape();
    if (other.size() > shape.size()) shape.insert(shape.begin(), other.size() - shape.size(), 1);
    std::transform(other.rbegin(), other.rend(), shape.rbegin(), shape.rbegin(),
                   [](int64_t a, int64_t b) { return a == 1 ? b : a; });
  }
  const DType dtype = is_comparison(op) ? DType::Bool : operands[op == Op::Where ? 1 : 0].dtype();
  return {op, dtype, std::move(shape), std::move(operands), std::move(arg)};
}

UOp reapply(const UOp& u, UOps operands) {
  if (u.is(Op::Cast)) return u.is_fast() ? fast_truncate(operands[0]) : cast(operands[0], u.dtype());
  if (u.is(Op::Bitcast)) return bitcast(operands[0], u.dtype());
  return elementwise(u.op(), std::move(operands), u.arg());
}

UOp cast(const UOp& x, DType dtype) { return x.dtype() == dtype ? x : UOp(Op::Cast, dtype, x.shape(), {x}); }
UOp bitcast(const UOp& x, DType dtype) { return x.dtype() == dtype ? x : UOp(Op::Bitcast, dtype, x.shape(), {x}); }

Dims contiguous_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * std::max<int64_t>(shape[axis - 1], 1);
  }
  return strides;
}

Dims broadcast_strides(const Dims& from, const Dims& to) {
  Dims strides = contiguous_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

Dims reduced_shape(Dims shape, AxisSet axes) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (has_axis(axes, axis)) shape[axis] = 1;
  }
  return shape;
}

int64_t reduced_size(const Dims& shape, AxisSet axes) { return product(reduced_shape(shape, ~axes)); }

UOp buffer(std::shared_ptr<Memory> memory, DType dtype, Dims shape) {
  return {Op::Buffer, dtype, std::move(shape), {}, arg::Storage{std::move(memory)}};
}

UOp iota(DType dtype, Dims shape) { return {Op::Iota, dtype, std::move(shape)}; }

UOp view(const UOp& x, Dims shape, arg::Strides strides) {
  return {Op::View, x.dtype(), std::move(shape), {x}, std::move(strides)};
}

UOp expand(const UOp& x, const Dims& shape) {
  return x.shape() == shape ? x : view(x, shape, {broadcast_strides(x.shape(), shape)});
}

UOp reshaped(const UOp& x, const Dims& shape) {
  return x.shape() == shape ? x : view(x, shape, {contiguous_strides(shape)});
}

UOp gather(const UOp& x, const UOp& index, int axis) {
  Dims shape = x.shape();
  shape[axis] = index.shape()[axis];
  return {Op::Gather, x.dtype(), std::move(shape), {x, index}, arg::Id{axis}};
}

UOp matmul(const UOp& a, const UOp& b) {
  Dims shape = a.shape();
  std::transform(shape.begin(), shape.end() - 2, b.shape().begin(), shape.begin(),
                 [](int64_t size, int64_t other) { return size == 1 ? other : size; });
  shape.back() = b.shape().back();
  return {Op::Matmul, a.dtype(), std::move(shape), {a, b}};
}

UOp composite(Op op, const UOp& x, AxisSet axes, DType result, double parameter) {
  const bool keeps_shape = op == Op::Softmax || op == Op::LogSoftmax || op == Op::Cumsum || op == Op::Cumprod;
  return {op, result, keeps_shape ? x.shape() : reduced_shape(x.shape(), axes), {x}, arg::Composite{axes, parameter}};
}

UOp is_finite(const UOp& a) { return less(abs(a), constant_like(a, INFINITY)); }

}  // namespace onepass::ir
