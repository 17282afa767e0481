#pragma once

#include <absl/functional/function_ref.h>

#include "rewrite/kernel/index.h"

namespace onepass {

/// Asks for one element of a tensor node, by its row-major index.
using ReadElement = absl::FunctionRef<UOp(const UOp& node, const Index& at)>;

/// The element `at` of a tensor node that is neither a reduction nor a scan, in terms of its sources' elements.
UOp define_element(const UOp& node, const Index& at, ReadElement read);
/// An element in terms of the node beneath views and widening casts, as far as those cost no division.
std::pair<UOp, Index> beneath_views(UOp node, Index at);
/// The element `at` of a buffer.
UOp load(const UOp& global, const Index& at);
/// With a `gate`, only where that holds.
UOp store(const UOp& global, const Index& at, const UOp& value, const UOp& gate = {});

/// Whether a node's elements are stored where their keys say. It ends a kernel, which has the rows of its keys.
inline bool is_keyed(const UOp& node) { return node.is(Op::ReduceByKey) || node.is(Op::Distribute); }

/// The elements that computing `node` runs over: its own, or those that it writes or merges into its memory.
inline const Dims& domain_of(const UOp& node) {
  return (node.is(Op::Assign) ? node.src(1) : is_keyed(node) ? node.src(0) : node).shape();
}

/// Whether a reduction of a tensor graph has results all along its axis.
inline bool keeps_axis(const UOp& reduction) { return reduction.is(Op::ScanAxis) || reduction.is(Op::Sort); }

/// The rows and positions of a kernel, and what they mean for the reductions and scans in it.
class Frame {
 public:
  /// One row that covers `shape`.
  explicit Frame(const Dims& shape) : Frame(shape, ~AxisSet{0}) {}
  /// Rows that run along `axes`.
  Frame(Dims shape, AxisSet axes);
  /// The frame in which a reduction or a scan runs along the rows; for a Sort, in which its results do.
  explicit Frame(const UOp& reduction)
      : Frame((reduction.is(Op::Sort) ? reduction : reduction.src(0)).shape(), reduction.arg<arg::Reduction>().axes) {}

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t length() const { return length_; }
  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] Index row() const { return Index::axis(kRows, rows_); }
  [[nodiscard]] Index position() const { return Index::axis(kElements, length_); }
  /// The row-major index in `shape()` of the current position of `row`.
  [[nodiscard]] Index element(const Index& row) const { return element(row, position()); }
  [[nodiscard]] Index element(const Index& row, const Index& position) const;
  /// Whether its reductions keep the last axis, as the gradient of a bias does.
  [[nodiscard]] bool runs_down_columns() const;

  /// The current position in the current row's batch of that many rows, counted through all batches.
  [[nodiscard]] Index column(int64_t batch_rows) const { return row().divide(batch_rows).first * length_ + position(); }

  /// Whether `at` takes another value in each row, one that is the same all along it, and none twice.
  [[nodiscard]] bool covers_rows(const Index& at) const;
  [[nodiscard]] bool covers_elements(const Index& at) const;
  /// Whether the element `at` of a reduction or a scan comes from running along the current row.
  [[nodiscard]] bool admits(const UOp& reduction, const Index& at) const;
  /// Whether it comes from running down a batch of consecutive rows at the current position.
  [[nodiscard]] bool is_crossed_by(const UOp& reduction, const Index& at) const;

 private:
  Dims shape_;
  AxisSet axes_;
  int64_t rows_;
  int64_t length_;
};

/// A frame, and the element of some node that each of its points computes.
struct Placed {
  Frame frame;
  Index at;
  UOp reduction;  ///< The one that the frame comes from.
};

/// The frame of the nearest reduction or scan beneath `root` that can share a kernel with it. A reduction for all
/// pairs, such as a matrix product, gives way to a reduction of its results.
std::optional<Placed> find_frame(const UOp& root);

}  // namespace onepass
