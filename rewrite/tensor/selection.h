#pragma once

#include "uop/uop.h"

/// Constructors for the ops that go by value, and the order in which they rank elements.
namespace onepass::ir {

struct Ranking {
  UOp values;
  UOp positions;  ///< Of the axis's `position_type`.
};

/// The first `count` elements of a stable sort along `axis`. NaN is greatest, and the two zeros are equal.
Ranking sorted(const UOp& x, int axis, int64_t count, bool descending);
bool is_descending(const UOp& sort);

/// The greatest of `keys` at which the integer `weights`, added up from the greatest key down, reach `amount`. That is
/// an integer from 1 to the total, or a share of the total in float64. The axis stays, with
/// size 1.
UOp threshold(const UOp& keys, const UOp& weights, const UOp& amount, int axis);
/// The first position at which their running sum does. Its weight is not 0, unless all are.
UOp position_reaching(const UOp& weights, const UOp& amount, int axis);
/// How many running sums of the softmax of float32 `logits` are less than `amount`, or with `past_ties` no greater.
UOp softmax_position(const UOp& logits, const UOp& amount, int axis, bool past_ties);
inline bool searches_softmax(const UOp& u) { return u.is(Op::Threshold) && is_float(u.src(0).dtype()); }
/// The amount of a `threshold` as an integer, in the dtype of the total.
UOp amount_within(const UOp& amount, const UOp& total);

/// The signed integer type of that many bytes.
DType signed_of_size(int bytes);

/// An int32 or an int64 that compares as `x` sorts. It fits a signed integer of `x`'s size.
UOp rank_of(const UOp& x);
/// The element of that rank: of the zeros the positive one, and of the NaNs any.
UOp from_rank(const UOp& rank, DType dtype);

}  // namespace onepass::ir
