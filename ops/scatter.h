#pragma once

#include <string_view>

#include "objects/reducer.h"
#include "tensor.h"

/// Writing and reducing at positions that are data. Each function returns a new tensor, with the same bits on every
/// run, and its work is near linear however the indices are spread.
///
/// Indices are int64 or int32. One outside [0, size) touches no other memory, and makes a read of the result throw.
namespace onepass {

/// `x` with each element of `src` at the position that `index` gives along `dim`. Of equal indices, the last wins.
/// `index` has `x`'s rank. It is no larger than `src`, nor than `x` on the other axes.
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Operand& src);
/// The same, but adds them.
Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src);
/// The same for the `reduce` "sum", "prod", "mean", "amax" or "amin". Without `include_self`, an element of `x` is kept
/// only where no index names it.
Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce,
                      bool include_self = true);

/// `x` with `alpha` times each slice of `source` along `dim` added to the slice that the vector `index` names.
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha = 1);

/// How often each of 0, 1, ... occurs in a vector of integers, or the sum of its `weights`: up to the greatest, and for
/// at least `minlength` values. The greatest is read at once. A traced function cannot read it, so there the result has
/// exactly `minlength` elements, and a greater value is an index out of range.
Tensor bincount(const Tensor& x, const std::optional<Tensor>& weights = std::nullopt, int64_t minlength = 0);

/// The "sum", "prod", "mean", "amax" or "amin" of each run of slices along `dim`, from `offsets[i]` up to
/// `offsets[i + 1]`. An empty run gives the identity, or NaN for a mean.
///
/// `offsets` must not fall. It is one vector, or has one for each position on the axes before `dim`.
Tensor segment_reduce(const Tensor& x, std::string_view reduce, const Tensor& offsets, int64_t dim = 0);
/// The same for the members of a Reducer's state, as in `reduce`. The elements are merged in order.
Tensors segment_reduce(const Tensors& sources, const Reducer& reducer, const Tensor& offsets, int64_t dim = 0);

}  // namespace onepass
