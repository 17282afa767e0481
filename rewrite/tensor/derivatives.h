#pragma once

#include "rewrite/tensor/gradient_sums.h"

namespace onepass {

/// The parameter of an Amax or an Amin whose gradient goes to the NaNs, if there are any, as that of PyTorch's `max()`.
constexpr double kNanIsExtreme = 1;

/// One node of a user's graph, on the way back through it.
struct Backward {
  UOp node;        ///< It may have been realized.
  UOp definition;  ///< See UOp::definition.
  UOp gradient;    ///< Of `node`. That of a 16-bit float may still be in float32.
  Device device;
  GradientSums& sums;
  UOp mean;  ///< For a Var or a Std: the Mean of the same elements, if the forward pass has one.
};

/// What a node adds to the gradient of one source of its definition, in that source's shape; null for zeros.
/// It is not yet rounded to 16 bits. Throws for an op that has no derivative, or a ReduceAxis or a ScanAxis: see
/// fold_gradients.h. Needs the graph's lock.
UOp gradient_of_source(const Backward& step, size_t source);

}  // namespace onepass
