#pragma once

#include "uop/uop.h"

namespace onepass {

/// Respells Sums of equally many elements, so that they all begin with a sum along the axes that they have in common.
/// One kernel can then do that for all, as for the statistics and the weights of a group norm. Does nothing if they
/// have the same axes, or few elements in common. Nobody else may hold the nodes yet.
void begin_with_common_axes(const UOps& sums);

}  // namespace onepass
