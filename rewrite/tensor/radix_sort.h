#pragma once

#include "uop/limits.h"
#include "uop/uop.h"

namespace onepass::ir {

struct SortedKeys {
  UOp keys;       ///< Without the bits that the sort ignored.
  UOp positions;  ///< Where each came from: int32, or int64 in a very long row.
};

/// A stable sort of each row of a matrix of 32-bit or 64-bit integers, by their low `bits` bits as an unsigned number.
/// It is built from primitives alone.
SortedKeys radix_sort(const UOp& keys, int bits, const DeviceLimits& limits);
/// The same with other `values` in place of the positions: integers of at most `value_bits` bits.
SortedKeys radix_sort(const UOp& keys, int bits, const UOp& values, int value_bits, const DeviceLimits& limits);

}  // namespace onepass::ir
