#pragma once

#include "tensor.h"

namespace onepass {

/// `x` at the positions that `index` gives along `dim`. `index` is int64 or int32, has `x`'s rank, and is no larger on
/// the other axes; the result has its shape.
///
/// An index outside [0, size) touches no other memory, and makes the next read or `synchronize` throw.
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);
/// The slices of `x` along `dim` that the vector `index` names. Its entries are checked like those of `gather`.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

/// `x.narrow(dim, start, value.size(dim)).assign(value)` for a `start` that is data: one int64 or int32. Unlike the
/// offset of a view, another start needs no other plan. `value` has `x`'s rank. Returns `x`.
///
/// A start that is out of range acts as the nearest that is not, and makes the next read or `synchronize` throw.
Tensor assign_at(const Tensor& x, int64_t dim, const Tensor& start, const Tensor& value);

struct SearchOptions {
  bool right = false;  ///< Go after the elements that equal a value, rather than before them.
  bool out_int32 = false;
  std::optional<Tensor> sorter = std::nullopt;  ///< The positions that sort each row, if it is not sorted itself.
};

/// The int64 position at which each of `values` would go into a row of `sorted`, by a binary search. One row serves
/// values of any shape; otherwise the two agree on every axis but the last.
Tensor searchsorted(const Tensor& sorted, const Operand& values, const SearchOptions& options = {});

/// `x` with a border of `value`. `widths` holds (before, after) for the last axis, then for the one before it, and so
/// on. A negative width crops.
Tensor pad(const Tensor& x, const Shape& widths, Scalar value = 0);

/// The tensors joined along `dim`, in their promoted dtype.
Tensor cat(const Tensors& tensors, int64_t dim = 0);
/// The tensors, of one shape, joined along a new axis.
Tensor stack(const Tensors& tensors, int64_t dim = 0);

}  // namespace onepass
