#pragma once

#include "tensor.h"

/// Reductions and scans. Reduced axes are dropped, or become 1 under `keepdim`; no `dim`, or `{}`, means every axis
/// unless a comment says otherwise. The 16-bit floats are computed in float32 and rounded once. A NaN makes its slice's
/// result NaN.
namespace onepass {

/// Integers and bools give int64.
Tensor sum(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
/// Over one axis, or with no `dim` over all. Integers and bools give int64.
Tensor prod(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
/// Floats only.
Tensor mean(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);

/// These six throw if a reduced axis is empty.
Tensor amax(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
Tensor amin(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
/// `amax` and `amin` of all elements, except that where there are NaNs, they share the gradient.
Tensor max(const Tensor& x);
Tensor min(const Tensor& x);
/// The int64 position of the first NaN, else of the first extreme: along one axis, or with no `dim` in row-major order.
Tensor argmax(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
Tensor argmin(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
/// PyTorch's `max` and `min` along an axis: (amax, argmax) and (amin, argmin). At a tie the whole gradient goes to that
/// position, where `amax` and `amin` share it out.
std::pair<Tensor, Tensor> max_with_indices(const Tensor& x, int64_t dim, bool keepdim = false);
std::pair<Tensor, Tensor> min_with_indices(const Tensor& x, int64_t dim, bool keepdim = false);

/// Floats only. The divisor is max(0, count - correction), with a warning if that is 0.
Tensor var(const Tensor& x, const Axes& dim = std::nullopt, double correction = 1, bool keepdim = false);
/// Write `onepass::std(x)` or `x.std()`: alone, the name is also the standard library's.
Tensor std(const Tensor& x, const Axes& dim = std::nullopt, double correction = 1, bool keepdim = false);
std::pair<Tensor, Tensor> var_mean(const Tensor& x, const Axes& dim = std::nullopt, double correction = 1,
                                   bool keepdim = false);

/// Floats only, along one axis. Leaving out `dim` is deprecated: it means axis 0 at ranks 0, 1 and 3, else axis 1.
Tensor softmax(const Tensor& x, const Axes& dim = std::nullopt);
Tensor log_softmax(const Tensor& x, const Axes& dim = std::nullopt);
/// Over at least one named axis. Integers and bools give float32.
Tensor logsumexp(const Tensor& x, const Axes& dim = -1, bool keepdim = false);

/// Floats only. `inf_norm` throws if a reduced axis is empty.
Tensor l1_norm(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
Tensor l2_norm(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
Tensor inf_norm(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);

/// sum(|x|^ord)^(1 / ord), of floats. Order 0 counts the nonzero elements, and the infinities give the greatest and the
/// least magnitude. Those two, and negative orders, throw if a reduced axis is empty. `dtype` may only widen `x`.
Tensor vector_norm(const Tensor& x, double ord = 2, const Axes& dim = std::nullopt, bool keepdim = false,
                   std::optional<DType> dtype = std::nullopt);

/// Inclusive, along one axis. Integers and bools give int64.
Tensor cumsum(const Tensor& x, const Axes& dim = -1);
Tensor cumprod(const Tensor& x, const Axes& dim = -1);

/// The running extreme along `dim`, and the int64 position of its latest occurrence. A NaN beats all.
std::pair<Tensor, Tensor> cummax(const Tensor& x, int64_t dim = -1);
std::pair<Tensor, Tensor> cummin(const Tensor& x, int64_t dim = -1);
/// log(cumsum(exp(x))), without overflow. Integers and bools give float32.
Tensor logcumsumexp(const Tensor& x, int64_t dim = -1);

/// These three take every dtype, complex too. For `all` and `any`, `{}` reduces nothing and gives `x != 0`.
Tensor all(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
Tensor any(const Tensor& x, const Axes& dim = std::nullopt, bool keepdim = false);
Tensor count_nonzero(const Tensor& x, const Axes& dim = std::nullopt);

/// PyTorch's `dtype` keyword: `operation` gets `x` cast to it, and the result has it.
template <class Operation>
Tensor computed_in(std::optional<DType> dtype, const Tensor& x, Operation operation) {
  return dtype ? operation(x.to(*dtype)).to(*dtype) : operation(x);
}

}  // namespace onepass
