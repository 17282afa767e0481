#pragma once

#include <string>

#include "uop/uop.h"

/// Elementwise ops in C, on scalars and on the vectors of GCC and Clang.
///
/// A scalar bool is an int that holds 0 or 1; in a vector it is a 32-bit mask that holds 0 or -1.
namespace onepass::c {

const char* scalar_type(DType dtype);
const char* vector_type(DType dtype);

/// A node and the C that names it.
struct Value {
  UOp node;
  std::string name;

  /// As a vector, even if it is a scalar.
  [[nodiscard]] std::string vector() const;
  /// One of its lanes, as a scalar.
  [[nodiscard]] std::string lane(const std::string& i = "i") const;
};

/// The elementwise op `u`, which gives the same values whether it is a vector or a scalar.
std::string expression(const UOp& u, std::span<const Value> operands);

}  // namespace onepass::c
