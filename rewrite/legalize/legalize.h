#pragma once

#include "rewrite/lower/lower.h"

namespace onepass {

/// Chooses the width of indices, and leaves only ops that a device has.
Lowered legalize(Lowered lowered);

/// Whether every index of a program stays below 2^30 in magnitude, in every thread.
bool indices_are_narrow(const Lowered& lowered);

}  // namespace onepass
