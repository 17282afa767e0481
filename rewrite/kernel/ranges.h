#pragma once

#include "rewrite/kernel/kernel.h"

namespace onepass {

/// A `cat` or a `pad` is a choice by position between gathers, whose indices are clamped:
///
///     where(i < 64, a[clamp(i)], b[clamp(i - 64)])
///
/// This gives each Load the comparisons of positions under which its value is used, as a gate, and removes the clamps
/// that those make idle. The addresses are then plain sums again, and keep their vectors.
///
///     where(i < 64, a[i] if i < 64, b[i - 64] if not i < 64)
UOps gate_loads(const UOps& stores);

/// An elementwise kernel of one row whose seams cut it into a few equal pieces, as one that computes an element of each
/// piece. No choice is then left, and what the pieces have in common is loaded and computed once.
Kernel unroll_pieces(Kernel kernel);

/// Whether a Cast keeps every value of an Affine.
bool is_position(const UOp& cast);
/// Whether `u` says that an Affine is negative, which is the normal form of a comparison of positions.
inline bool is_range_test(const UOp& u) { return u.is(Op::Less) && u.src(0).is(Op::Affine); }

}  // namespace onepass
