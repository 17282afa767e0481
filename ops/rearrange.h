#pragma once

#include "tensor.h"

namespace onepass {

// These four give views.

/// Pieces of `size` along `dim`; the last may be shorter.
Tensors split(const Tensor& x, int64_t size, int64_t dim = 0);
/// Pieces of these sizes, which add up to that of the axis.
Tensors split_with_sizes(const Tensor& x, const Shape& sizes, int64_t dim = 0);
/// `split` by the least size that gives at most `chunks` pieces.
Tensors chunk(const Tensor& x, int64_t chunks, int64_t dim = 0);
/// Each slice along `dim`, without the axis.
Tensors unbind(const Tensor& x, int64_t dim = 0);

// The rest give lazy copies.

/// The whole of `x` so many times along each axis. Further counts in front add axes.
Tensor repeat(const Tensor& x, const Shape& repeats);
/// Each slice along `dim` so many times in a row. With no `dim`, each element of the flattened `x`.
Tensor repeat_interleave(const Tensor& x, int64_t repeats, std::optional<int64_t> dim = std::nullopt);
/// The same with a count for each slice. Their total is read, unless it is given as `output_size`; a wrong one, or a
/// negative count, is then reported as an index out of range.
Tensor repeat_interleave(const Tensor& x, const Tensor& repeats, std::optional<int64_t> dim = std::nullopt,
                         std::optional<int64_t> output_size = std::nullopt);

/// Moves the elements along each of `dims` by its shift; those that leave at the end come back at the start. With no
/// `dims`, in row-major order.
Tensor roll(const Tensor& x, const Shape& shifts, const Shape& dims = {});

/// Each matrix of `x` with zeros above, or below, a diagonal. 0 is the main one, and positive ones lie above it.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);

enum class Padding : uint8_t { Reflect, Replicate, Circular };
/// `pad` with a border that mirrors `x` about its edge, repeats the edge, or goes on from the opposite one.
Tensor pad(const Tensor& x, const Shape& widths, Padding mode);

}  // namespace onepass
