#pragma once

#include "tensor.h"

namespace onepass {

/// The matrix product, as in PyTorch: axes before the last two broadcast, and a vector is a row on the left and a
/// column on the right. The operands share one dtype, which is not bool. The 16-bit floats are accumulated in float32
/// and rounded once.
Tensor matmul(const Tensor& a, const Tensor& b);

/// A sum of products in Einstein's notation, such as "bij,bjk->bik": a letter for each axis of each operand, and after
/// the arrow those that remain. "..." stands for any other axes, which broadcast. With no arrow, those remain first,
/// and then the letters that appear once, in alphabetical order. The operands are multiplied from left to right.
Tensor einsum(const std::string& equation, const Tensors& operands);

}  // namespace onepass
