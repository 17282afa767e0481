#pragma once

#include <string>
#include <vector>

#include "rewrite/kernel/index.h"
#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {

/// One fused kernel: a graph over a few axes, of which its reductions run along the elements, the depth or the rows.
///
///     softmax       y(row, element) = f(x(row, element), reduce over elements of x)
///     product       c(row, element) = reduce over depth of a(row, depth) * b(element, depth)
///     neighbour     best(row) = reduce over elements of (reduce over depth of f(x(row, depth), y(element, depth)))
///     chain         o(row, width) = reduce over elements of f(c(row, element)) * v(element, width)
///     norm, back    dx(row, element) as in a softmax, and dw(element) = reduce over rows of g * x
struct Kernel {
  Extents extents = {1, 1, 1, 1, 1, 1};
  UOps stores;  ///< The roots of its graph.
  /// The axis whose reductions give a state for each part, which is a block's share of it. See `split`.
  std::optional<int> split_axis;
  bool merges_parts = false;  ///< It is the second kernel of a split.
  UOps unmerged;  ///< The graph as it was fused, for `DEBUG` and drawings. The second kernel of a split has none.
  arg::Hint hint;
  std::vector<Op> origins;              ///< The ops of the user's that it computes.
  std::vector<std::string> boundaries;  ///< Why values that it loads were left to earlier kernels.

  [[nodiscard]] Index axis(int number) const { return Index::axis(number, extents[number]); }
  /// The number of points that these axes span.
  [[nodiscard]] int64_t points(AxisSet axes) const;
  [[nodiscard]] bool writes_in_place() const;
};

/// What the nodes of a kernel graph depend on.
class Dependence {
 public:
  explicit Dependence(std::span<const UOp> roots);

  [[nodiscard]] const std::vector<UOp>& nodes() const { return nodes_; }
  [[nodiscard]] bool contains(const UOp& u) const { return facts_.contains(u); }
  /// The axes along which a node may vary. Of the members of one reduction, only some may have a width.
  [[nodiscard]] AxisSet axes(const UOp& u) const { return facts_.at(u).axes; }
  [[nodiscard]] bool varies(const UOp& u, int axis) const { return has_axis(axes(u), axis); }
  /// Whether it has a value for each element, rather than one for the row.
  [[nodiscard]] bool per_element(const UOp& u) const { return varies(u, kElements); }
  /// How many passes over the row must end before it is known: the longest chain of reductions beneath it.
  [[nodiscard]] int pass(const UOp& u) const { return facts_.at(u).pass; }
  /// One member of each reduction along `axis`.
  [[nodiscard]] UOps reductions(int axis) const;
  /// The sources of all of those.
  [[nodiscard]] UOps terms(int axis) const;

 private:
  struct Facts {
    AxisSet axes = 0;
    int pass = 0;
  };

  std::vector<UOp> nodes_;
  UOpMap<Facts> facts_;
};

inline bool reduces(const UOp& u, int axis) { return u.is(Op::Reduce) && u.arg<arg::Reduction>().axes == set_of(axis); }
inline const Combiner& combiner_of(const UOp& member) { return *member.arg<arg::Reduction>().combiner; }

/// Whether the order of a row's elements matters to `u`.
inline bool minds_order(const UOp& u) {
  return u.is(Op::Scan) || is_selection(u.op()) || has_fixed_grouping(u) ||
         (reduces(u, kElements) && combiner_of(u).is_ordered);
}

/// Whether `u` reduces a row of floats by that one op, in 32 bits or more, and in any grouping.
template <Op kOp>
bool folds_floats(const UOp& u) {
  return reduces(u, kElements) && combiner_of(u).single_op() == kOp && is_float(u.dtype()) && !is_half(u.dtype()) &&
         !has_fixed_grouping(u);
}

inline bool is_access(const UOp& u) { return u.is(Op::Load) || u.is(Op::Store); }
/// Whether it is a Load with a third source, without which its value is not used and its address may be any.
inline bool is_gated(const UOp& access) { return access.is(Op::Load) && access.src().size() > 2; }
inline bool must_obey_gate(const UOp& access) {
  if (!is_gated(access)) return false;
  const Index at(access.src(1));
  return at.min() < 0 || at.max() >= access.src(0).size();
}
inline const arg::Global& global_of(const UOp& access) { return access.src(0).arg<arg::Global>(); }
inline int element_bytes(const UOp& access) { return size_of(access.src(0).dtype()); }

/// The extent of the depth beneath `u`, or 1 if it has none. A product that is nested in a chain may be shallower than
/// the kernel, and then has an Axis of its own.
int64_t depth_of(const UOp& u);

/// The bytes that a Load or a Store touches, each counted once.
int64_t footprint(const Kernel& kernel, const Dependence& graph, const UOp& access);
/// The Load or Store that touches the most bytes, which the kernel is arranged around.
UOp main_access(const Kernel& kernel, const Dependence& graph);

/// The ops of the user's that a kernel graph computes. A cast that such an op begins with does not make it one of them.
std::vector<Op> origins_of(const UOps& stores);

}  // namespace onepass
