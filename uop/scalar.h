#pragma once

#include <cstdint>
#include <span>

#include "uop/dtype.h"
#include "uop/op.h"

namespace onepass {

/// One value of some dtype: a float's bit pattern in the low bits, or an integer extended to 64 bits.
/// Its first `size_of(dtype)` bytes are the value as memory holds it.
using Bits = uint64_t;

/// `value` converted to `dtype`, as Op::Cast would.
Bits encode(double value, DType dtype);
Bits encode(int64_t value, DType dtype);
double decode(Bits bits, DType dtype);
/// The element of type `dtype` at `address`.
Bits read_element(const void* address, DType dtype);

/// The least and the greatest value of a dtype: the infinities, for floats that have them.
Bits lowest_of(DType dtype);
Bits highest_of(DType dtype);

/// The meaning of the elementwise ops. `operand` is the dtype of the last operand (of the first, for Check).
Bits evaluate(Op op, DType result, DType operand, std::span<const Bits> operands);

}  // namespace onepass
