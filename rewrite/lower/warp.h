#pragma once

#include "uop/uop.h"

/// One op over the lanes of a warp.
namespace onepass {

/// Whether a whole warp folds a scalar in one instruction, rather than five shuffles.
bool folds_at_once(Op op, DType dtype);

/// For every lane, the fold of `x` over its group of so many neighbours.
UOp fold_in_warp(Op op, UOp x, int64_t lanes);

}  // namespace onepass
