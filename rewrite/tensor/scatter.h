#pragma once

#include "uop/combiner.h"

/// The transposes of the ops that read elements by position. Every sum among them has a fixed order.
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

/// The members of a ReduceByKey with `size` results. The key has the sources' rank, and is clamped to the axis.
UOps reduce_by_key(const CombinerPtr& combiner, UOps sources, const UOp& key, int axis, int64_t size);
/// A Scatter.
UOp scattered(const UOp& base, const UOp& x, const UOp& index, int axis);
/// The gradient of a source of a Scatter, or of a ReduceByKey that adds or multiplies, from the gradient `g` of `u`.
UOp gradient_of_keyed(const UOp& u, size_t source, const UOp& g);

}  // namespace onepass::ir
