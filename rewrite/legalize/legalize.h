#pragma once

#include "rewrite/lower/lower.h"

namespace onepass {

/// Chooses the width of indices, and leaves only ops that a device has.
Lowered legalize(Lowered lowered);

/// For a GPU: the same program, in which no integer minimum or maximum has an operand that is visibly a negation.
UOp hide_negations(const UOp& sink);

/// Whether every index of a program stays below 2^30 in magnitude, in every thread.
bool indices_are_narrow(const Lowered& lowered);

}  // namespace onepass
