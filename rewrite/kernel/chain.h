#pragma once

#include "rewrite/kernel/kernel.h"

/// A chain is a matrix product whose one factor, the weights, is worked out from the results of another:
///
///     o(row, width) = sum over elements of f(sum over depth of a(row, depth) * b(element, depth)) * v(element, width)
///
/// `f` is any elementwise work, and may use reductions along the elements that merge with the sum. A block then walks
/// along its rows a tile at a time, and the weights never leave its registers, or a CPU's cache.
namespace onepass {

/// The axes that a ReduceAxis would have as the second product of a chain.
struct Chain {
  int64_t rows;
  int64_t length;
  int64_t width;
  Index result;  ///< The element of the reduction that a row and a place in the width have.
  UOp values;    ///< The other factor, beneath its views and widening casts.
  UOp first;     ///< The product that the weights come from.
};

/// Empty unless `u` sums products in float32, one side of which comes from a product that suits a chain. A GPU chains
/// only what its tensor cores take.
std::optional<Chain> find_chain(const UOp& u, bool is_for_gpu);

/// The state of a chain's reduction, as maxima and as sums that are measured from them. A tile's terms are measured
/// from the state that the tile has already joined, and so need no correction of their own.
struct RunningState {
  /// Empty if the kernel's reductions along the elements are of another form, or have no single sum of products.
  static std::optional<RunningState> of(const Dependence& graph);

  [[nodiscard]] bool is_maximum(size_t member) const { return combiner_of(folds[member]).single_op() == Op::Max; }
  /// The members that are sums and have no width.
  [[nodiscard]] std::vector<size_t> row_sums() const;
  /// `state` once it has met the `folds` of a tile, all but that of the product, whose terms are still to be added. The
  /// maxima of `tile` are the new ones, and the sums are measured from them.
  [[nodiscard]] UOps joined(const UOps& state, UOps tile) const;

  UOp reduction;
  UOps folds;      ///< For each member, a Max or an Add over the tile.
  size_t product;  ///< The member that has a width. Its terms are `weights` times `values`.
  UOp weights;
  UOp values;
};

}  // namespace onepass
