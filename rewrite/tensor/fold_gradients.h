#pragma once

#include "uop/uop.h"

namespace onepass {

/// The gradients of the sources of a ReduceAxis or a ScanAxis, derived from its combiner. `gradients` has one for each
/// member of the state. In both, null stands for zeros. Needs the graph's lock.
UOps gradients_of_fold(const UOp& member, const UOps& gradients);

}  // namespace onepass
