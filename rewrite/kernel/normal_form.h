#pragma once

#include <optional>

#include "uop/uop.h"

/// The summand of a sum that waits for a maximum, as algebra over symbols. Its normal form is
///
///     exp(shifted * rate + offset) * (shifted terms + early + offset) * scale
///
/// where any part but the exponential may be missing, and the rate, the offsets and the scale are values of the row.
namespace onepass::normal_form {

/// What a symbol stands for.
enum Kind : unsigned {
  kShifted = 1,  ///< x - shift, where the shift is a value of the row that comes from the maximum of x.
  kElement = 2,  ///< Anything that is known a pass before the shifts, and is taken with each element,
  kUniform = 4,  ///< or once for the row.
  kLate = 8,     ///< Any other value of the row.
};

/// The kinds of the symbols in an expression.
unsigned kinds_in(const UOp& u);
inline bool is_of_row(const UOp& u) { return (kinds_in(u) & (kShifted | kElement)) == 0; }
inline bool is_uniform(const UOp& u) { return (kinds_in(u) & ~kUniform) == 0; }
inline bool is_early(const UOp& u) { return (kinds_in(u) & ~kUniform) == kElement; }
/// Whether it is a sum of shifted symbols with uniform coefficients.
bool is_linear(const UOp& u);

struct Summand {
  /// Empty unless `summand` is arithmetic and exponentials of symbols, of which one is shifted.
  static std::optional<Summand> of(const UOp& summand);

  /// A part of `expression` as a node of the kernel.
  [[nodiscard]] UOp value(const UOp& part) const;

  UOp expression;  ///< As near to the normal form as the rules get. Its symbols are Params.
  UOps symbols;
};

}  // namespace onepass::normal_form
