#pragma once

#include <string>
#include <vector>

#include "rewrite/kernel/index.h"
#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {

/// One fused kernel: `rows` independent rows of `length` elements, which all its reductions and scans run along.
struct Kernel {
  int64_t rows = 1;
  int64_t length = 1;
  UOps stores;  ///< The roots of its graph.
  arg::Hint hint;
  std::vector<std::string> boundaries;  ///< Why values that it loads were left to earlier kernels.

  [[nodiscard]] Index row() const { return Index::axis(AxisKind::Row, rows); }
  [[nodiscard]] Index position() const { return Index::axis(AxisKind::Position, length); }
};

/// What the nodes of a kernel graph depend on.
class Dependence {
 public:
  explicit Dependence(std::span<const UOp> roots);

  [[nodiscard]] const std::vector<UOp>& nodes() const { return nodes_; }
  [[nodiscard]] bool varies(const UOp& u, AxisKind axis) const { return (facts_.at(u).axes & bit(axis)) != 0; }
  /// Whether it has a value for each element, rather than one for the row.
  [[nodiscard]] bool per_element(const UOp& u) const { return varies(u, AxisKind::Position); }
  /// How many passes over the row must end before it is known: the longest chain of reductions beneath it.
  [[nodiscard]] int pass(const UOp& u) const { return facts_.at(u).pass; }

 private:
  struct Facts {
    unsigned axes = 0;
    int pass = 0;
  };
  static constexpr unsigned bit(AxisKind axis) { return 1U << static_cast<unsigned>(axis); }

  std::vector<UOp> nodes_;
  UOpMap<Facts> facts_;
};

/// Whether `u` is a Reduce of floats by that one op, in 32 bits or more.
template <Op kOp>
bool folds_floats(const UOp& u) {
  return u.is(Op::Reduce) && u.arg<arg::Reduction>().combiner->single_op() == kOp && is_float(u.dtype()) &&
         !is_half(u.dtype());
}

inline bool is_access(const UOp& u) { return u.is(Op::Load) || u.is(Op::Store); }
inline const arg::Global& global_of(const UOp& access) { return access.src(0).arg<arg::Global>(); }
inline int element_bytes(const UOp& access) { return size_of(access.src(0).dtype()); }

/// The bytes that a Load or a Store touches, each counted once.
int64_t footprint(const Kernel& kernel, const Dependence& graph, const UOp& access);
/// The Load or Store that touches the most bytes, which the kernel is arranged around.
UOp main_access(const Kernel& kernel, const Dependence& graph);

/// Renumbers the rows, and the positions unless a scan fixes their order, to follow memory.
Kernel arrange(Kernel kernel);
/// Applies the merge rules, then joins the reductions of each pass into one.
Kernel merge(Kernel kernel);

}  // namespace onepass
