#pragma once

#include "uop/uop.h"

namespace onepass {

/// The parameter of an Amax or an Amin whose gradient goes to the NaNs, if there are any, as that of PyTorch's `max()`.
constexpr double kNanIsExtreme = 1;

/// One node of a user's graph, on the way back through it.
struct Backward {
  UOp node;        ///< It may have been realized.
  UOp definition;  ///< See UOp::definition.
  UOp gradient;    ///< Of `node`.
  Device device;
};

/// What a node adds to the gradient of one source of its definition, in that source's dtype and shape; null for zeros.
/// Throws for an op that has no derivative.
UOp gradient_of_source(const Backward& step, size_t source);

}  // namespace onepass
