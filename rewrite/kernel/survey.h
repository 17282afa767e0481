#pragma once

#include "rewrite/kernel/kernel.h"

namespace onepass {

/// The axes of a kernel's layout.
constexpr int kRows = 0;
constexpr int kElements = 1;

/// How a kernel's elements are grouped into vectors.
struct Vectors {
  AxisKind axis = AxisKind::Position;
  int lanes = 1;
  /// If set, each row begins with single elements, until this index is a multiple of `lanes`.
  std::optional<Index> anchor;
};

/// What choosing a layout and lowering need to know about a merged kernel.
struct Survey {
  explicit Survey(const Kernel& kernel);

  /// The pass over the row in which a reduction or a per-element store happens.
  [[nodiscard]] int pass_of(const UOp& u) const;
  /// Whether an access moves with both the row and the position, so that no cache can be counted on to hold it.
  [[nodiscard]] bool is_streamed(const UOp& access) const;
  [[nodiscard]] bool communicates() const { return reduced_bytes + scanned_bytes > 0; }

  /// Vectors along `axis`, shifted to suit the main access if that is the only way to align it and `may_peel`.
  [[nodiscard]] Vectors vectors(AxisKind axis, int lanes, bool may_peel) const;
  /// How far an index moves from one lane of a vector to the next, if that is always the same.
  [[nodiscard]] std::optional<int64_t> lane_step(const UOp& index, const Vectors& vectors) const;
  /// How many lanes of an access one aligned instruction can move: 1 unless they are neighbours in memory.
  [[nodiscard]] int aligned_lanes(const UOp& access, const Vectors& vectors) const;

  int64_t rows;
  int64_t length;
  Dependence graph;
  UOp main;              ///< See `main_access`.
  bool columns = false;  ///< In memory, the main access has neighbouring rows closer than neighbouring positions.
  int64_t run = 1;       ///< How many of those neighbours follow each other before the index jumps.
  bool crossed = false;  ///< Another streamed access has its neighbours along the other axis.
  int passes = 0;
  int ops = 0;             ///< For each element.
  int widest_element = 1;  ///< In bytes, among the streamed accesses.
  int loaded_bytes = 0;    ///< For each element, by the streamed loads.
  int result_bytes = 0;    ///< The widest of what is stored for each row.
  int reduced_bytes = 0;   ///< The states of all reductions together.
  int scanned_bytes = 0;   ///< The states of all scans together.
};

}  // namespace onepass
