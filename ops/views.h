#pragma once

#include "tensor.h"

/// Views share their elements with `x`, cost no kernel, and are written through by `assign`.
namespace onepass {

/// One size may be -1, to be worked out. A view where `x`'s strides allow it, else a lazy copy.
Tensor reshape(const Tensor& x, const Shape& shape);
/// `reshape` that throws rather than copy.
Tensor view(const Tensor& x, const Shape& shape);
/// `reshape` that merges the axes from `start_dim` to `end_dim`, both included.
Tensor flatten(const Tensor& x, int64_t start_dim = 0, int64_t end_dim = -1);

Tensor permute(const Tensor& x, const Shape& dims);
Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1);
/// Repeats axes of size 1 and adds axes in front. A size of -1 keeps that of `x`.
Tensor expand(const Tensor& x, const Shape& shape);
/// Drops those of the axes that have size 1; by default, all such.
Tensor squeeze(const Tensor& x, const Axes& dim = std::nullopt);
Tensor unsqueeze(const Tensor& x, int64_t dim);

/// Python's `start:end:step` along `dim`: negative bounds count from the end, and bounds outside the axis are clipped.
/// The step is positive; see `flip`.
Tensor slice(const Tensor& x, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end = std::nullopt,
             int64_t step = 1);
/// `length` elements from `start`, which must all exist.
Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length);
/// The slice at `index`, without the axis.
Tensor select(const Tensor& x, int64_t dim, int64_t index);

// As in PyTorch, these three are copies. Being lazy, they still fuse into whatever reads them.

Tensor clone(const Tensor& x);
/// `x` itself if it is row-major already.
Tensor contiguous(const Tensor& x);
Tensor flip(const Tensor& x, const Axes& dims);

}  // namespace onepass
