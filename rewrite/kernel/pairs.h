#pragma once

#include "rewrite/kernel/kernel.h"

/// Reductions for all pairs: one side of their terms is the same along the columns of the result, and the other along
/// its rows. A matrix product is one, and so is a table of distances. Their results may be far larger than their
/// inputs.
namespace onepass {

struct Pairs {
  struct Operand {
    UOp node;  ///< Beneath its views and widening casts.
    int side;  ///< kRows or kElements: the one that it varies along.
  };

  Extents extents;
  std::vector<Operand> operands;
  bool is_tiled = false;
};

/// Empty unless `u` is a ReduceAxis for all pairs. With a fixed grouping, its shape has no say: a matrix product is
/// one, even of a single row, and nothing else is.
std::optional<Pairs> find_pairs(const UOp& u);

/// The nodes of its size from one of whose elements each element of `u` is worked out, as far as a kernel could hold.
UOps work_beneath(const UOp& u);

/// Those of a reduction from one of whose results each element of `u` is worked out, if there is one.
std::optional<Pairs> pairs_beneath(const UOp& u);

/// An expanded tensor graph in which no reduction runs over both sides of many pairs, as the mean of a loss may: it
/// takes the last axes first, in the kernel of the pairs, and then the others.
UOps reduce_sides_apart(std::span<const UOp> outputs);

/// Whether tiles in shared memory would beat the layouts of a plain reduction, which read both sides for each result.
bool is_worth_tiling(const Extents& extents);
bool is_tiled(const UOp& u);
/// Whether `u` is such a reduction rounded to a narrower dtype, which is the form in which it is best stored.
bool is_rounded_product(const UOp& u);

/// For a kernel whose reductions are one pass for all pairs: the kernel with the pairs as its rows and elements, and
/// those reductions along its depth. The elements are those neighbours in the result that follow memory.
std::optional<Kernel> nest(const Kernel& kernel);

/// For a kernel with a depth: the kernel with a batch of those digits of its rows that both sides vary along.
/// In a chain, so are those that its values vary along.
Kernel cut_batch(const Kernel& kernel);

}  // namespace onepass
