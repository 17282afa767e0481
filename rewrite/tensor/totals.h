#pragma once

#include "uop/uop.h"

namespace onepass {

/// For a GPU. Many tensors may each be reduced to one number, as for the global norm of a model's gradients. Each such
/// reduction then becomes two kernels of one fixed layout, in which no block waits for another: the totals of chunks,
/// and the total of those. So the engine can launch all of the first kind together, and then all of the second.
UOps chunk_totals(const UOps& outputs);

}  // namespace onepass
