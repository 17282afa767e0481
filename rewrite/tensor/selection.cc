#include "rewrite/tensor/selection.h"

#include <bit>

#include "rewrite/tensor/along.h"
#include "uop/combiner.h"

namespace onepass::ir {
namespace {

UOp threshold_of(UOps sources, DType result, int axis, bool past_ties = false) {
  const Dims shape = elementwise(Op::Add, sources).shape();
  for (UOp& source : sources) source = expand(source, shape);
  const arg::Reduction along{Combiner::of(Op::Add, sources[0].dtype()), AxisSet{1} << axis, 0, past_ties};
  return {Op::Threshold, result, reduced_shape(shape, along.axes), std::move(sources), along};
}

/// What an unsigned byte is moved by, to fit a signed one.
constexpr double kHalfOfBytes = 128;

}  // namespace

Ranking sorted(const UOp& x, int axis, int64_t count, bool descending) {
  Dims shape = x.shape();
  const DType counter = position_type(std::exchange(shape[axis], count));
  const CombinerPtr first = Combiner::of(descending ? Op::Max : Op::Min, x.dtype());
  const auto member = [&](DType dtype, int number) {
    return UOp(Op::Sort, dtype, shape, {x}, arg::Reduction{first, AxisSet{1} << axis, number});
  };
  return {member(x.dtype(), 0), member(counter, 1)};
}

bool is_descending(const UOp& sort) { return sort.arg<arg::Reduction>().combiner->single_op() == Op::Max; }

UOp threshold(const UOp& keys, const UOp& weights, const UOp& amount, int axis) {
  return threshold_of({weights, amount, keys}, keys.dtype(), axis);
}

UOp position_reaching(const UOp& weights, const UOp& amount, int axis) {
  return threshold_of({weights, amount}, position_type(weights.shape()[axis]), axis);
}

UOp softmax_position(const UOp& logits, const UOp& amount, int axis, bool past_ties) {
  return threshold_of({logits, amount}, position_type(logits.shape()[axis]), axis, past_ties);
}

UOp amount_within(const UOp& amount, const UOp& total) {
  if (!is_float(amount.dtype())) return cast(amount, total.dtype());
  const UOp whole = cast(elementwise(Op::Ceil, {amount * cast(total, DType::Float64)}), DType::Int64);
  return cast(min(max(whole, constant(1, DType::Int64)), cast(total, DType::Int64)), total.dtype());
}

DType signed_of_size(int bytes) {
  constexpr std::array kIntegers = {DType::Int8, DType::Int16, DType::Int32, DType::Int64};
  return kIntegers.at(std::countr_zero(static_cast<unsigned>(bytes)));
}

// The bits of a float are a sign and a magnitude, and any magnitude above infinity's is a NaN.
UOp rank_of(const UOp& x) {
  const int bytes = size_of(x.dtype());
  const DType word = signed_of_size(std::max(bytes, 4));
  if (x.dtype() == DType::UInt8) return cast(x, word) - constant(kHalfOfBytes, word);
  if (!is_float(x.dtype())) return cast(x, word);
  const UOp bits = cast(bitcast(x, signed_of_size(bytes)), word);
  const UOp magnitude = bits & literal(highest_of(signed_of_size(bytes)), word);
  const Bits infinity = highest_of(x.dtype());
  return where(less(literal(infinity, word), magnitude), literal(highest_of(signed_of_size(bytes)), word),
               where(less(bits, constant(0, word)), -magnitude, magnitude));
}

UOp from_rank(const UOp& rank, DType dtype) {
  if (dtype == DType::UInt8) return cast(rank + constant_like(rank, kHalfOfBytes), dtype);
  if (!is_float(dtype)) return cast(rank, dtype);
  const DType stored = signed_of_size(size_of(dtype));
  const UOp negative = literal(lowest_of(stored), rank.dtype()) - rank;
  return bitcast(cast(where(less(rank, constant_like(rank, 0)), negative, rank), stored), dtype);
}

}  // namespace onepass::ir
