#pragma once

#include "ops/internal/call.h"

namespace onepass::api {

/// A call whose operands broadcast together and promote to one dtype.
class ElementwiseCall : public Call {
 public:
  /// Null operands are skipped. `condition` broadcasts with the others but has no say in the dtype.
  ElementwiseCall(const char* name, std::initializer_list<const Operand*> operands, const Tensor* condition = nullptr);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Dims& shape() const { return shape_; }

  /// Makes the dtype float32 unless it is a float.
  void promote_to_float();
  void refuse_bool(const char* advice) const;
  void refuse_floats() const;

  /// The operand in the call's dtype.
  UOp rounded(const Operand& x) { return value(x, dtype_); }
  /// The same for an operand that may become the result as it is, so that a number must fit.
  UOp selectable(const Operand& x);
  /// The operand in the type that the call computes in. A number goes there without being rounded to 16 bits.
  UOp wide(const Operand& x);
  /// A new tensor, which stands for a number if all the operands do.
  [[nodiscard]] Tensor result(UOp value) const;
  /// A result that was computed from `wide` operands.
  [[nodiscard]] Tensor narrowed(const UOp& value) const { return result(ir::cast(value, dtype_)); }

 private:
  DType dtype_;
  Dims shape_;
  bool on_numbers_;
};

/// A float function of several steps, which `formula` carries out in at least float32. It is rounded once.
template <class Formula>
Tensor composed(const char* name, const Operand& x, Formula formula) {
  ElementwiseCall call(name, {&x});
  call.promote_to_float();
  return call.narrowed(formula(call.wide(x)));
}

}  // namespace onepass::api
