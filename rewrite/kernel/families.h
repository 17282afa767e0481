#pragma once

#include <vector>

#include "uop/uop.h"

namespace onepass {

/// Outputs are of one family if they share any node with more than one element, as a weight and its moments do in an
/// optimizer's step. With many families, each gets kernels of its own, which are then alike and are launched together.
///
/// Gives the number of each output's family. With few families they are all 0.
std::vector<int> families_of(std::span<const UOp> outputs);

}  // namespace onepass
