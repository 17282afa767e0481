#pragma once

#include "rewrite/kernel/bounds.h"
#include "rewrite/lower/scope.h"

namespace onepass {

struct Trips {
  UOp first;
  UOp count;
  UOp checks = ir::group({});  ///< An effect that reports the bad data of the trips that are left out.
};

/// The trips along the elements on which some row of the block has an element within all its bounds.
Trips bounded_trips(Context& context, const std::vector<Bound>& bounds);

}  // namespace onepass
