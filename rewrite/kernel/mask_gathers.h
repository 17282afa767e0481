#pragma once

#include "uop/uop.h"

namespace onepass {

/// An expanded tensor graph in which one element of each row of all pairs, such as a label's logit, is not gathered but
/// found by a masked reduction of the row. It can then join the row's other reductions, and the pairs need no memory.
UOps mask_gathers(std::span<const UOp> outputs);

}  // namespace onepass
