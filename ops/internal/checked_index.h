#pragma once

#include "uop/build.h"

namespace onepass::api {

/// An integer that reaches the kernel as an argument.
inline UOp integer(int64_t value, DType dtype) { return ir::scalar(encode(value, dtype), dtype); }

/// A user's indices into an axis of `size`, which are checked against [first, last] as the kernel runs.
inline UOp checked_index(const UOp& index, const UOp& first, const UOp& last, int64_t size, arg::Fault fault) {
  using namespace ir;
  const UOp in_range = less_equal(first, index) & less_equal(index, last);
  return elementwise(Op::Check, {index, in_range, integer(size, DType::Int64)}, fault);
}

}  // namespace onepass::api
