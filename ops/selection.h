#pragma once

#include "tensor.h"

/// Elements by their order along one axis, and their int64 positions. Equal elements keep their order, so a tie goes to
/// the lower position. NaN is greater than all else, and the two zeros are equal.
namespace onepass {

std::pair<Tensor, Tensor> sort(const Tensor& x, int64_t dim = -1, bool descending = false);
Tensor argsort(const Tensor& x, int64_t dim = -1, bool descending = false);
/// The `k` largest or smallest, in order.
std::pair<Tensor, Tensor> topk(const Tensor& x, int64_t k, int64_t dim = -1, bool largest = true);

/// The `k`th of `sort`, counted from 1.
std::pair<Tensor, Tensor> kthvalue(const Tensor& x, int64_t k, int64_t dim = -1, bool keepdim = false);
/// The middle of `sort`, or the lower of two; but the first NaN, if there is one.
std::pair<Tensor, Tensor> median(const Tensor& x, int64_t dim, bool keepdim = false);
/// That value among all elements. Those that equal it share its gradient.
Tensor median(const Tensor& x);

}  // namespace onepass
