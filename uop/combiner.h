#pragma once

#include <absl/functional/function_ref.h>

#include <string>

#include "uop/digest.h"
#include "uop/uop.h"

namespace onepass {

using CombinerPtr = std::shared_ptr<const Combiner>;

/// How the terms of a reduction or a scan are grouped, which decides how a sum of floats is rounded.
enum class Grouping : uint8_t {
  Free,  ///< In any way. The others depend on the number of terms and the device alone.
  OfRow,
  OfColumn,
  OfProduct,
};

/// What a reduction or a scan computes: an associative operation on a tuple, written in scalar UOps.
/// The sources of a reduction are the states of its single elements.
struct Combiner {
  using Combine = absl::FunctionRef<UOps(const UOps& left, const UOps& right)>;
  using Summarise = absl::FunctionRef<UOps(const UOps& element)>;

  std::string name;
  UOps identity;  ///< Literals.
  /// The merged state. Param i is member i of the left state, and Param size() + i of the right one.
  UOps combine;
  /// Optional: the state of a whole tile, which is never empty, more cheaply than by merging its elements one by one.
  /// Param i is member i of an element's state, and Op::Reduce folds over the tile.
  UOps summarise;
  /// Optional: `combine` as a user's function built it on marked Params, with the derivatives that its ops define.
  UOps as_written;
  Digest digest;            ///< Equal for combiners of the same structure.
  bool is_ordered = false;  ///< It does not commute, so a reduction takes its elements in row-major order.
  Grouping grouping = Grouping::Free;

  /// Throws unless the graphs are elementwise functions of their Params and agree with `identity` in dtype.
  /// Scalars in them become literals.
  static CombinerPtr make(std::string name, const UOps& identity, Combine combine);
  static CombinerPtr make(std::string name, const UOps& identity, Combine combine, Summarise summarise);
  /// The combiner of one Add, Mul, Max, Min, And or Or.
  static CombinerPtr of(Op op, DType dtype);

  [[nodiscard]] size_t size() const { return identity.size(); }
  /// The same, but ordered. It has no `summarise`, since a tile's elements are not neighbours.
  [[nodiscard]] CombinerPtr in_order() const;
  /// The same for the states of parts, which a `summarise` cannot take.
  [[nodiscard]] CombinerPtr for_states() const;
  /// The same, with this grouping.
  [[nodiscard]] CombinerPtr grouped(Grouping fixed) const;
  /// The op, if this is one of the combiners that `of` makes.
  [[nodiscard]] std::optional<Op> single_op() const;
  /// `combine` on two states.
  [[nodiscard]] UOps operator()(const UOps& left, const UOps& right) const;
};

/// Free for a null node, and for one that has no combiner.
Grouping grouping_of(const UOp& u);
inline bool has_fixed_grouping(const UOp& u) { return grouping_of(u) != Grouping::Free; }

namespace ir {

/// All members of the reduction or scan that `member` belongs to.
UOps members_of(const UOp& member);

/// `graphs` with `arguments` in place of their Params.
UOps instantiate(const UOps& graphs, const UOps& arguments);

/// The members of a tensor reduction or scan. The sources share one shape.
UOps reduce_axes(const CombinerPtr& combiner, const UOps& sources, AxisSet axes);
UOps scan_axis(const CombinerPtr& combiner, const UOps& sources, AxisSet axis, bool exclusive = false);

/// The members of a reduction along a kernel's axis or, with none, over the tile of a `summarise`.
UOps reduce(const CombinerPtr& combiner, const UOps& sources, AxisSet axis = 0);
inline UOp reduce(Op op, const UOp& source) { return reduce(Combiner::of(op, source.dtype()), {source})[0]; }

}  // namespace ir
}  // namespace onepass
