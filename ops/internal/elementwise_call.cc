#include "ops/internal/elementwise_call.h"

#include <algorithm>

#include "ops/elementwise.h"
#include "ops/internal/promotion.h"

namespace onepass::api {

ElementwiseCall::ElementwiseCall(const char* name, std::initializer_list<const Operand*> operands,
                                 const Tensor* condition)
    : Call(name) {
  absl::InlinedVector<const Tensor*, 3> tensors;
  if (condition != nullptr) tensors.push_back(condition);
  for (const Operand* x : operands) {
    if (x != nullptr && x->tensor() != nullptr) tensors.push_back(x->tensor());
  }
  shape_ = broadcast(tensors);
  for (const Tensor* x : tensors) check_real(*x);

  Promotion promotion;
  for (const Operand* x : operands) {
    if (x != nullptr) promotion.add(*x);
  }
  dtype_ = promotion.dtype();
  on_numbers_ = std::ranges::all_of(tensors, &Tensor::is_number);
  if (on_numbers_ && is_float(dtype_)) dtype_ = DType::Float64;
}

void ElementwiseCall::promote_to_float() {
  if (!is_float(dtype_)) dtype_ = on_numbers_ ? DType::Float64 : DType::Float32;
}

void ElementwiseCall::refuse_bool(const char* advice) const {
  if (dtype_ == DType::Bool) fail<DTypeError>("cannot take bool", describe(shape_), "; ", advice);
}

void ElementwiseCall::refuse_floats() const {
  if (is_float(dtype_))
    fail<DTypeError>("cannot take ", short_name_of(dtype_), describe(shape_), "; it works on integers");
}

UOp ElementwiseCall::selectable(const Operand& x) {
  if (x.scalar() != nullptr) check_fits(*x.scalar(), dtype_);
  return rounded(x);
}

UOp ElementwiseCall::wide(const Operand& x) {
  return x.is_number() ? value(x, compute_type(dtype_)) : ir::cast(rounded(x), compute_type(dtype_));
}

Tensor ElementwiseCall::result(UOp value) const {
  Tensor y = Call::result(std::move(value));
  return on_numbers_ ? as_number(y) : y;
}

}  // namespace onepass::api
