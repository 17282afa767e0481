#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "uop/uop.h"

/// What is written the same way in C and in CUDA. An expression that is neither a name nor a call is in parentheses.
namespace onepass {

/// A definition that is printed ahead of a kernel if its name appears there, or in a later helper that is printed.
struct Helper {
  const char* name;
  const char* definition;
};

template <size_t kFirst, size_t kSecond>
constexpr auto joined(const std::array<Helper, kFirst>& first, const std::array<Helper, kSecond>& second) {
  std::array<Helper, kFirst + kSecond> all{};
  std::ranges::copy(second, std::ranges::copy(first, all.begin()).out);
  return all;
}

/// What `source` needs of a dialect's `helpers`, which say what HELPER means, and of those that `c_expression` calls.
std::string definitions_for(const std::string& source, std::span<const Helper> helpers);

/// What the names of parameters like `u` begin with, such as "in" or "stride".
const char* parameter_prefix(const UOp& u);
/// The type of the parameter `u`, whose elements have the C type `type`.
std::string parameter_type(const UOp& u, const char* type);

/// The calls that convert the bits of an 8-bit float to float32, and back.
std::string widened_float8(const std::string& bits, DType dtype);
std::string rounded_to_float8(const std::string& x, DType dtype);

std::string c_literal(const UOp& u, const char* type);
/// An elementwise op of C type `type`, whose first operand has the C type `from`.
std::string c_expression(const UOp& u, std::span<const std::string> x, const char* type, const char* from);
/// Whether `c_expression` prints an operand more than once.
bool repeats_operands(const UOp& u);

/// `expression` without its outermost parentheses.
inline std::string bare(const std::string& expression) {
  return expression.front() == '(' ? expression.substr(1, expression.size() - 2) : expression;
}

}  // namespace onepass
