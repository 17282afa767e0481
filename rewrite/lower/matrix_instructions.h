#pragma once

#include "rewrite/lower/tile.h"
#include "uop/tensor_core.h"

/// A warp's or a warpgroup's products on tensor cores. Its sums are one vector for each instruction, row of
/// instructions after row.
namespace onepass {

/// Those that one product has at a position of its depth.
using LeftOperands = absl::FunctionRef<UOps(size_t product, int64_t position)>;
/// The left operands and the Fragments of right operands that one product has at a position of its depth.
using MatrixOperands = absl::FunctionRef<std::array<UOps, 2>(size_t product, int64_t position)>;

/// Adds products of this depth to each of `sums`. It gives that work in steps between which other instructions should
/// go: each loads the operands of the next before it multiplies its own.
UOps multiply_in_steps(const TensorCore& core, int64_t depth, std::span<UOps> sums, MatrixOperands operands);

/// Sums as a tile with these counts along the rows and along `columns`.
Tile tile_of_sums(const TensorCore& core, const UOps& sums, const Point& counts, int columns);
/// The other way.
UOps sums_of_tile(const TensorCore& core, const Tile& tile, const Point& counts, int columns);
/// A tile of the rows and the elements, in the layout of sums, as the left operands at a position of the elements. No
/// value changes its thread: an operand is the sums of two instructions side by side.
UOps left_operands(const TensorCore& core, const Tile& tile, const Point& counts, int64_t position);

}  // namespace onepass
