#pragma once

#include "uop/uop.h"

/// The transposes of the ops that read elements by position. The IR only ever reads, so each element of a result looks
/// for those that belong to it: there are no atomics, and a sum has a fixed order.
namespace onepass::ir {

UOp flipped(const UOp& x, AxisSet axes);
/// `x` itself if there are no axes.
UOp summed(const UOp& x, AxisSet axes);

/// `x` from position `mark` on, along an axis of `size` that holds `fill` elsewhere. What does not fit is cut off.
UOp shift(const UOp& x, int axis, int64_t mark, int64_t size, double fill = 0);
/// For a new node that holds `x` in that way: its gradient is a slice, whatever ops compute it.
void differentiate_as_shift(const UOp& shifted, const UOp& x, int axis, int64_t mark);
/// Each element from the row-major position that is `distance`, a 0-d int64, further on; 0 where there is none.
UOp ahead(const UOp& x, const UOp& distance);

/// Zeros of `shape`, to which each element of `x` is added at the place that a view with `strides` reads it from.
UOp scatter(const UOp& x, const Dims& shape, const arg::Strides& strides);
/// The same for a Gather along an axis of `size`.
UOp scatter(const UOp& x, const UOp& index, int axis, int64_t size);

}  // namespace onepass::ir
