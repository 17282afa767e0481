#pragma once

#include <array>

#include "ops/tensor.h"

namespace onepass::api {

/// 0 for bool, 1 for the integers, 2 for the floats, 3 for complex.
constexpr int category_of(DType t) { return t == DType::Bool ? 0 : is_integer(t) ? 1 : is_float(t) ? 2 : 3; }

/// The smallest dtype that holds both, where any float counts as holding any integer.
DType promote(DType a, DType b);

/// PyTorch's rule for the dtype of an elementwise op. Tensors with axes outrank 0-d tensors, which outrank numbers; a
/// lower rank has a say only if it is of a higher category.
class Promotion {
 public:
  void add(const Operand& operand);
  [[nodiscard]] DType dtype() const;

 private:
  std::array<DType, 3> by_rank_ = {DType::Bool, DType::Bool, DType::Bool};
};

}  // namespace onepass::api
