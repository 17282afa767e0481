#pragma once

#include "rewrite/kernel/bounds.h"
#include "rewrite/lower/scope.h"

namespace onepass {

struct Trips {
  UOp first;
  UOp count;
};

/// The trips along the elements on which some row of the block has an element within all its bounds.
Trips bounded_trips(Context& context, const std::vector<Bound>& bounds);

}  // namespace onepass
