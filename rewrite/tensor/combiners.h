#pragma once

#include "uop/combiner.h"

/// The built-in combiners with more than one member.
namespace onepass::combiners {

/// (value, position) of the first greatest (`extreme` is Op::Max) or least (Op::Min) element; a NaN beats all.
CombinerPtr first_extreme(Op extreme, DType value, DType position);

/// (count, mean of x, [mean of y,] the sum of (x - mean) * (y - mean)). With one variable, y is x.
/// An element is (1, x, [y,] 0).
CombinerPtr comoment(DType dtype, int variables);

/// (m, s): m is the maximum of x, and s the sum of w * f, where w = exp(x - centre(m)). An element is (x, f).
CombinerPtr exp_sum(DType dtype);

/// (m, s, t, m_1, ...): as `exp_sum`, where m_k is the maximum of y_k and t is the sum of
/// w * (h + f * the sum over k of sign_k * (y_k - centre(m_k))). An element is (x, f, h, y_1, ...).
CombinerPtr centred_exp_sum(DType dtype, std::span<const int> signs);

/// What exponents are measured from: the maximum, unless subtracting it would turn an infinity into NaN.
UOp centre(const UOp& maximum);

}  // namespace onepass::combiners
