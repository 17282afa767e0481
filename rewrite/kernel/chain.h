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
  Index pair;    ///< The element of the weights that a row and an element have.
  UOp values;    ///< The other factor, beneath its views and widening casts.
  UOps firsts;   ///< The products that the weights come from,
  UOp second;    ///< and the ReduceAxis.

  /// Whether both take the pairs of one product in the same order, as the gradients of keys and values do.
  [[nodiscard]] bool runs_beside(const Chain& other) const;
};

/// Empty unless `u` sums products in float32, one side of which comes from a product that suits a chain. A GPU chains
/// only what its tensor cores take.
std::optional<Chain> find_chain(const UOp& u, bool is_for_gpu);

/// Whether `u` has a value for each element of a chain, and is no part of a factor.
inline bool is_between_products(const UOp& u, const Dependence& graph) {
  return graph.per_element(u) && !graph.varies(u, kDepth) && !graph.varies(u, kWidth);
}

/// The state of a chain's reduction, as maxima and as sums that are measured from them. A tile's terms are measured
/// from the state that the tile has already joined, and so need no correction of their own.
struct RunningState {
  /// A member that has a width. Its terms are `weights` times `values`.
  struct Product {
    size_t member;
    UOp weights;
    UOp values;
  };

  /// Empty if the kernel's reductions along the elements are of another form, or have no sum of products.
  static std::optional<RunningState> of(const Dependence& graph);

  [[nodiscard]] bool is_maximum(size_t member) const { return combiner_of(folds[member]).single_op() == Op::Max; }
  [[nodiscard]] bool has_width(size_t member) const;
  /// The members that are sums and have no width.
  [[nodiscard]] std::vector<size_t> row_sums() const;
  /// `state` once it has met the `folds` of a tile, all but those of the products, whose terms are still to be added.
  /// The maxima of `tile` are the new ones, and the sums are measured from them.
  [[nodiscard]] UOps joined(const UOps& state, UOps tile) const;

  UOp reduction;
  UOps folds;  ///< For each member, a Max or an Add over the tile.
  std::vector<Product> products;
};

}  // namespace onepass
