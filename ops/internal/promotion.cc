#include "ops/internal/promotion.h"

namespace onepass::api {

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (is_float8(b) && is_float(a) && a != b) {
    const bool holds_both = !is_float8(a) && (a != DType::Float16 || b != DType::Float8E8M0FNU);
    return holds_both ? a : DType::Float32;
  }
  if (a == DType::UInt8 && b == DType::Int8) return DType::Int16;
  if (a == DType::Float16 && b == DType::BFloat16) return DType::Float32;
  if (a == DType::Float64 && b == DType::Complex64) return DType::Complex128;
  return b;
}

void Promotion::add(const Operand& operand) {
  const Tensor* x = operand.tensor();
  const DType own = x == nullptr ? operand.scalar()->dtype() : x->dtype();
  DType& dtype = by_rank_[operand.is_number() ? 2 : x->rank() == 0 ? 1 : 0];
  dtype = promote(dtype, operand.is_number() && is_float(own) ? DType::Float32 : own);
}

DType Promotion::dtype() const {
  DType result = DType::Bool;
  for (const DType dtype : by_rank_) {
    if (category_of(dtype) > category_of(result)) result = dtype;
  }
  return result;
}

}  // namespace onepass::api
