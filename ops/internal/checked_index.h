#pragma once

#include "ops/internal/call.h"

/// What the ops that take a user's indices share.
namespace onepass::api {

/// An integer that reaches the kernel as an argument.
inline UOp integer(int64_t value, DType dtype) { return ir::scalar(encode(value, dtype), dtype); }

void check_index_type(const Call& call, DType dtype);

/// A user's indices into an axis of `size`, which are checked against [first, last] as the kernel runs.
UOp checked_index(const UOp& index, const UOp& first, const UOp& last, int64_t size, arg::Fault fault);
/// The same against [0, size), for an `index` that is not empty.
UOp checked_index(const Call& call, const UOp& index, int axis, int64_t size, arg::Fault fault);

/// A 0-d tensor acts as one element on one axis.
Window with_an_axis(const Window& window);
/// An index with size 1 on each axis but `axis` along which it was expanded, so that it is worked on only once.
Window without_repeats(Window index, int axis);

/// A result that takes no element from its `sources`, and holds `fill` instead. Their gradients are zeros.
UOp filled(const Dims& shape, const UOp& fill, const UOps& sources);

}  // namespace onepass::api
