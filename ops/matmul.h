#pragma once

#include "tensor.h"

namespace onepass {

/// The matrix product, as in PyTorch: axes before the last two broadcast, and a vector is a row on the left and a
/// column on the right. The operands share one dtype, which is not bool. The 16-bit floats are accumulated in float32
/// and rounded once.
Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace onepass
