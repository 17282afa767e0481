#pragma once

#include "uop/uop.h"

namespace onepass {

/// An expanded tensor graph in which a node that is read only in part computes only that part. So one row of a
/// matrix product costs one row.
UOps crop(std::span<const UOp> outputs);

}  // namespace onepass
