#include "ops/reductions.h"

#include <bit>
#include <cmath>

#include "ops/elementwise.h"
#include "ops/internal/call.h"
#include "ops/warning.h"
#include "rewrite/tensor/derivatives.h"

namespace onepass {

using api::describe;
using api::DimForms;
using namespace ir;

namespace {

/// A call of a reduction or a scan on `x`. The checks return it, to be chained.
class Composite : public api::Call {
 public:
  Composite(const char* name, const Tensor& x, const Axes& dim, DimForms forms = DimForms::Any) : Call(name), x_(x) {
    take(x);
    check_form(dim, forms);
    axes_ = reduced_axes(x, dim);
  }

  Composite& floats_only() {
    if (!is_float(x_.dtype()) && !is_complex(x_.dtype())) {
      fail<DTypeError>("cannot take ", describe(x_), "; cast it to a float first, with to(DType::Float32)");
    }
    return *this;
  }

  /// For the operators that have no identity.
  Composite& not_empty() {
    if (count() == 0) fail("a reduced axis of ", describe(x_), " is empty, so there is no element to pick");
    return *this;
  }

  Composite& degrees_of_freedom(double correction) {
    if (std::isnan(correction)) fail("the correction is NaN");
    if (correction >= static_cast<double>(count())) {
      warn(Warning::Suspicious,
           absl::StrCat(name(), ": correction ", correction, " leaves no degrees of freedom among ", count(),
                        " elements of ", describe(x_), "; the result is infinite or NaN"));
    }
    return *this;
  }

  /// The node of a reduction, whose dtype is by default the input's.
  Tensor reduce(Op op, bool keepdim, std::optional<DType> dtype = std::nullopt, double parameter = 0) {
    return reduced_result(composite(op, input(), axes_, dtype.value_or(x_.dtype()), parameter), axes_, keepdim);
  }
  /// The node of an operator that keeps the input's shape.
  Tensor along(Op op, DType dtype) { return result(composite(op, input(), axes_, dtype)); }

  /// An extreme and its position, where all of its gradient goes.
  std::pair<Tensor, Tensor> pick(Op extreme, Op position, bool keepdim) {
    const UOp value = composite(extreme, input(), axes_, x_.dtype());
    const UOp index = composite(position, input(), axes_, DType::Int64);
    if (value.requires_grad() && axes_ != 0)
      value.differentiate_as(ir::gather(input(), index, std::countr_zero(axes_)));
    return {reduced_result(value, axes_, keepdim), reduced_result(index, axes_, keepdim)};
  }

  /// Makes the operator see a complex element as whether it is nonzero.
  Composite& complex_as_truth() {
    if (is_complex(x_.dtype())) input_ = truth();
    return *this;
  }

  /// x != 0.
  UOp truth() {
    if (!is_complex(x_.dtype())) return cast(value(x_), DType::Bool);
    const UOp floats = x_.impl().base->value();
    api::Window real = x_.impl().stored_window();
    real.shape.pop_back();
    real.strides.pop_back();
    const api::Window imaginary{real.shape, real.strides, real.offset + 1};
    return cast(real.apply(floats), DType::Bool) | cast(imaginary.apply(floats), DType::Bool);
  }

  /// The dtype of a sum or a product.
  [[nodiscard]] DType total_type() const { return is_float(x_.dtype()) ? x_.dtype() : DType::Int64; }

 private:
  [[nodiscard]] int64_t count() const { return reduced_size(x_.impl().window.shape, axes_); }

  /// Read once, so that two results see the same value whatever another thread assigns.
  const UOp& input() {
    if (!input_) input_ = value(x_);
    return input_;
  }

  const Tensor& x_;
  AxisSet axes_ = 0;
  UOp input_;
};

Tensor total(Op op, const Tensor& x, const Axes& dim, DimForms forms, bool keepdim) {
  Composite call(name_of(op), x, dim, forms);
  return call.reduce(op, keepdim, call.total_type());
}

Tensor running_total(Op op, const Tensor& x, const Axes& dim) {
  Composite call(name_of(op), x, dim, DimForms::One);
  return call.along(op, call.total_type());
}

Tensor position(Op op, const Tensor& x, const Axes& dim, bool keepdim) {
  return Composite(name_of(op), x, dim, DimForms::OneOrNone).not_empty().reduce(op, keepdim, DType::Int64);
}

Tensor spread(Op op, const Tensor& x, const Axes& dim, double correction, bool keepdim) {
  return Composite(name_of(op), x, dim)
      .floats_only()
      .degrees_of_freedom(correction)
      .reduce(op, keepdim, {}, correction);
}

Tensor normalised(Op op, const Tensor& x, const Axes& dim) {
  if (dim.form() == Axes::Form::None && x.defined()) {
    const int axis = x.rank() <= 1 || x.rank() == 3 ? 0 : 1;
    warn(Warning::Deprecated,
         absl::StrCat(name_of(op), ": leaving out dim is deprecated; for ", describe(x), " it means dim=", axis));
    return normalised(op, x, axis);
  }
  Composite call(name_of(op), x, dim, DimForms::OneOrNone);
  return call.floats_only().along(op, x.dtype());
}

Tensor quantified(Op op, const Tensor& x, const Axes& dim, bool keepdim) {
  Composite call(name_of(op), x, dim);
  if (dim.form() == Axes::Form::List && dim.list().empty()) return call.result(call.truth());
  return call.complex_as_truth().reduce(op, keepdim, DType::Bool);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& dim, bool keepdim) { return total(Op::Sum, x, dim, DimForms::Any, keepdim); }
Tensor prod(const Tensor& x, const Axes& dim, bool keepdim) {
  if (dim.form() != Axes::Form::None || !x.defined()) return total(Op::Prod, x, dim, DimForms::OneOrNone, keepdim);
  // The derivative of a product is a scan, which runs along one axis.
  return prod(x.flatten(), 0).view(Shape(keepdim ? x.rank() : 0, 1));
}
Tensor mean(const Tensor& x, const Axes& dim, bool keepdim) {
  return Composite("mean", x, dim).floats_only().reduce(Op::Mean, keepdim);
}

Tensor amax(const Tensor& x, const Axes& dim, bool keepdim) {
  return Composite("amax", x, dim).not_empty().reduce(Op::Amax, keepdim);
}
Tensor amin(const Tensor& x, const Axes& dim, bool keepdim) {
  return Composite("amin", x, dim).not_empty().reduce(Op::Amin, keepdim);
}
Tensor max(const Tensor& x) {
  return Composite("max", x, std::nullopt).not_empty().reduce(Op::Amax, false, {}, kNanIsExtreme);
}
Tensor min(const Tensor& x) {
  return Composite("min", x, std::nullopt).not_empty().reduce(Op::Amin, false, {}, kNanIsExtreme);
}
Tensor argmax(const Tensor& x, const Axes& dim, bool keepdim) { return position(Op::Argmax, x, dim, keepdim); }
Tensor argmin(const Tensor& x, const Axes& dim, bool keepdim) { return position(Op::Argmin, x, dim, keepdim); }
std::pair<Tensor, Tensor> max_with_indices(const Tensor& x, int64_t dim, bool keepdim) {
  return Composite("max", x, dim).not_empty().pick(Op::Amax, Op::Argmax, keepdim);
}
std::pair<Tensor, Tensor> min_with_indices(const Tensor& x, int64_t dim, bool keepdim) {
  return Composite("min", x, dim).not_empty().pick(Op::Amin, Op::Argmin, keepdim);
}

Tensor var(const Tensor& x, const Axes& dim, double correction, bool keepdim) {
  return spread(Op::Var, x, dim, correction, keepdim);
}
Tensor std(const Tensor& x, const Axes& dim, double correction, bool keepdim) {
  return spread(Op::Std, x, dim, correction, keepdim);
}
std::pair<Tensor, Tensor> var_mean(const Tensor& x, const Axes& dim, double correction, bool keepdim) {
  Composite call("var_mean", x, dim);
  call.floats_only().degrees_of_freedom(correction);
  return {call.reduce(Op::Var, keepdim, {}, correction), call.reduce(Op::Mean, keepdim)};
}

Tensor softmax(const Tensor& x, const Axes& dim) { return normalised(Op::Softmax, x, dim); }
Tensor log_softmax(const Tensor& x, const Axes& dim) { return normalised(Op::LogSoftmax, x, dim); }
Tensor logsumexp(const Tensor& x, const Axes& dim, bool keepdim) {
  Composite call("logsumexp", x, dim, DimForms::AtLeastOne);
  return call.reduce(Op::Logsumexp, keepdim, is_float(x.dtype()) ? x.dtype() : DType::Float32);
}

Tensor l1_norm(const Tensor& x, const Axes& dim, bool keepdim) {
  return Composite("l1_norm", x, dim).floats_only().reduce(Op::Norm, keepdim, {}, 1);
}
Tensor l2_norm(const Tensor& x, const Axes& dim, bool keepdim) {
  return Composite("l2_norm", x, dim).floats_only().reduce(Op::Norm, keepdim, {}, 2);
}
Tensor inf_norm(const Tensor& x, const Axes& dim, bool keepdim) {
  return Composite("inf_norm", x, dim).floats_only().not_empty().reduce(Op::Norm, keepdim, {}, INFINITY);
}

Tensor vector_norm(const Tensor& x, double ord, const Axes& dim, bool keepdim, std::optional<DType> dtype) {
  Composite call("vector_norm", x, dim);
  if (dtype && *dtype != x.dtype()) {
    if (promote_types(x.dtype(), *dtype) != *dtype) {
      call.fail<DTypeError>("dtype cannot narrow ", describe(x), " to ", name_of(*dtype), "; cast the result instead");
    }
    return vector_norm(x.to(*dtype), ord, dim, keepdim);
  }
  call.floats_only();
  if (std::isnan(ord)) call.fail("the order is NaN");
  if (ord < 0 || std::isinf(ord)) call.not_empty();
  if (ord == 1 || ord == 2 || ord == INFINITY) return call.reduce(Op::Norm, keepdim, {}, ord);
  if (ord == -INFINITY) return amin(abs(x), dim, keepdim);
  // `ceil` gives the count a gradient, of zeros.
  if (ord == 0) return sum(where(x != 0, 1, ceil(x)), dim, keepdim);

  // Zeros bypass the powers, whose derivatives there may be infinite. The gradient at a zero is 0.
  const auto power = [](const Tensor& base, double exponent) {
    const Tensor is_zero = base == 0;
    return where(is_zero, std::pow(0.0, exponent), pow(where(is_zero, 1, base), exponent));
  };
  return power(sum(power(abs(x.to(compute_type(x.dtype()))), ord), dim, keepdim), 1 / ord).to(x.dtype());
}

Tensor cumsum(const Tensor& x, const Axes& dim) { return running_total(Op::Cumsum, x, dim); }
Tensor cumprod(const Tensor& x, const Axes& dim) { return running_total(Op::Cumprod, x, dim); }

Tensor all(const Tensor& x, const Axes& dim, bool keepdim) { return quantified(Op::All, x, dim, keepdim); }
Tensor any(const Tensor& x, const Axes& dim, bool keepdim) { return quantified(Op::Any, x, dim, keepdim); }
Tensor count_nonzero(const Tensor& x, const Axes& dim) {
  return Composite("count_nonzero", x, dim).complex_as_truth().reduce(Op::CountNonzero, false, DType::Int64);
}

}  // namespace onepass
