#pragma once

#include <optional>

#include "uop/combiner.h"

/// The built-in combiners with more than one member.
namespace onepass::combiners {

/// (value, position) of the first greatest (`extreme` is Op::Max) or least (Op::Min) element; a NaN beats all.
CombinerPtr first_extreme(Op extreme, DType value, DType position);

/// (count, mean, the sum of (x - mean)^2). An element is (1, x, 0). `is_narrow` if x was widened from 16 bits.
CombinerPtr moment(DType dtype, bool is_narrow);

/// The sums of pairs' deviations from any point. They move to another point with no error of that point's own, so a
/// rounded mean serves: its error would otherwise be multiplied by the spread of the other variable.
struct Comoment {
  static Comoment of(const UOps& state);
  [[nodiscard]] Comoment about(const UOp& new_x, const UOp& new_y) const;
  /// The sum of the deviations' products, which may be finite though that of a part is not.
  [[nodiscard]] UOp total() const;

  UOp count;
  UOp x, y;             ///< The point.
  UOp x_rest, y_rest;   ///< The sums of the deviations,
  UOp products;         ///< and of their products,
  UOp shrunk_products;  ///< which is also kept scaled down, in case it overflows.
};

/// A `Comoment` about the running means. An element is (1, x, y, 0, 0, 0, 0).
CombinerPtr comoment(DType dtype, bool are_narrow);

/// What `exp_sum` adds up. Both functions are linear in the shifted variables, and variable i is Param i.
struct Weighting {
  /// For each variable: whether it is an element less the greatest one, or else the same for all elements.
  std::vector<bool> is_shifted;
  UOp exponent;  ///< Of one shifted variable.
  UOp factor;    ///< May be null.
  /// In place of a factor: the narrow float to which the weights of t are rounded.
  std::optional<DType> rounded;
};

/// (the maximum of each variable..., s, t), where s is the sum of w * f with w = exp(exponent), and t that of
/// w * (h + factor). An element is (its variables before they are shifted..., f, h). With a factor, f is 1; without,
/// there is no t. So a softmax has (m, s), and its element is (x, 1).
///
/// With rounded weights, f is 0 or 1, and t is the sum of round(w * f) / unit * h, where the unit is `unit_of_weights`
/// of s.
CombinerPtr exp_sum(const Weighting& weighting);

/// What rounded weights that add up to `sum` so far are divided by: the next power of 2. The sum of bfloat16 terms then
/// stays within their mean, which cannot overflow, and yet no weight is under half of what it would be in the whole
/// row's softmax. Products of float16 are far from overflowing, and its weights have no range to spare, so they stay as
/// they are.
UOp unit_of_weights(const UOp& sum, const Weighting& weighting);

/// What exponents are measured from: the maximum, unless subtracting it would turn an infinity into NaN.
UOp centre(const UOp& maximum);

}  // namespace onepass::combiners
