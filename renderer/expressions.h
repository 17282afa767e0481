#pragma once

#include <string>

#include "renderer/printer.h"

/// Scalar expressions that mean the same in C and in CUDA. One that is neither a name nor a call is in parentheses.
namespace onepass {

std::string c_literal(const UOp& u, const char* type);
/// An elementwise op of C type `type`, whose first operand has the C type `from`.
std::string c_expression(const UOp& u, std::span<const std::string> x, const char* type, const char* from);
/// Whether `c_expression` prints an operand more than once.
bool repeats_operands(const UOp& u);
/// The functions that `c_expression` calls in every dialect, which says what HELPER means.
std::span<const Helper> expression_helpers();

/// `expression` without its outermost parentheses.
inline std::string bare(const std::string& expression) {
  return expression.front() == '(' ? expression.substr(1, expression.size() - 2) : expression;
}

}  // namespace onepass
