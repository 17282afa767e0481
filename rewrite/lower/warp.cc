#include "rewrite/lower/warp.h"

#include "uop/build.h"
#include "uop/limits.h"

namespace onepass {
namespace {

using namespace ir;

/// The bits of a float32 as an integer of the same order, or the other way.
UOp with_order_swapped(const UOp& bits) {
  return bits ^ ((bits >> 31) & literal(highest_of(DType::Int32), DType::Int32));
}

/// The instruction takes only int32s.
UOp fold_at_once(Op op, const UOp& x) {
  constexpr DType kWord = DType::Int32;
  const DType dtype = x.dtype();
  if (dtype == kWord) return {Op::WarpFold, kWord, {}, {x}, atomic_of(op)};
  if (dtype == DType::Float32) {
    // A GPU's own NaN is the greatest of those integers, and one more wraps around to the least.
    const UOp turn = constant(op == Op::Min ? 1 : 0, kWord);
    const UOp key = where(is_nan(x), literal(highest_of(kWord), kWord), with_order_swapped(bitcast(x, kWord)));
    return bitcast(with_order_swapped(fold_at_once(op, key + turn) - turn), dtype);
  }
  const Op on_words = op == Op::Or ? Op::Max : op == Op::And ? Op::Min : op;
  return cast(fold_at_once(on_words, cast(x, is_float(dtype) ? DType::Float32 : kWord)), dtype);
}

}  // namespace

bool folds_at_once(Op op, DType dtype) {
  if (op == Op::And || op == Op::Or) return dtype == DType::Bool;
  if (op == Op::Max || op == Op::Min) return dtype != DType::Index && dtype != DType::UInt32 && size_of(dtype) <= 4;
  return op == Op::Add && dtype == DType::Int32;
}

UOp fold_in_warp(Op op, UOp x, int64_t lanes) {
  if (lanes == kWarpLanes && x.size() == 1 && !x.is(Op::Const) && folds_at_once(op, x.dtype()))
    return fold_at_once(op, x);
  for (int64_t distance = 1; distance < lanes; distance *= 2)
    x = elementwise(op, {x, {Op::Shuffle, x.dtype(), x.shape(), {x, index(distance)}, arg::Shuffle::Xor}});
  return x;
}

}  // namespace onepass
