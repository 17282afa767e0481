#pragma once

#include "rewrite/kernel/survey.h"
#include "uop/limits.h"
#include "uop/program.h"

namespace onepass {

/// Consecutive elements of a row that one thread holds: a vector, or a single element.
struct Chunk {
  UOp position;  ///< Of the first.
  int lanes;
  UOp mask;  ///< Which of them exist: a scalar, or one per lane.
  UOp any;   ///< Whether the first does.
};

/// The rows that a thread works on at one time: one, or a vector of them.
struct RowSlot {
  UOp first;     ///< Past the last row it repeats an earlier one, so that loads need no gate.
  UOp readable;  ///< Which lanes of a vector are rows at all.
  UOp owned;     ///< Which lanes are this thread's to write.
};

/// How the threads of a block share out its rows.
struct Team {
  UOp lane, warp;  ///< This thread among those of its row,
  int64_t lanes;   ///< and how many there are.
  int64_t warps;
  UOp first_lane;       ///< The row's first lane within the warp,
  int64_t lane_stride;  ///< and the distance to its next.
  UOp row;              ///< This thread's vector of rows among the block's `rows`.
  int64_t rows;
  int row_lanes;  ///< The rows in a vector.
  UOp active;     ///< False in threads that only repeat what another does.
};

/// A layout as arithmetic on the thread's and the block's number.
class Placement {
 public:
  Placement(const Survey& kernel, const RegisterLayout& layout, const DeviceLimits& limits);

  /// The digit of the elements' axis at `level`.
  [[nodiscard]] int64_t extent(Level level) const { return layout.extent(kElements, level); }
  /// Null if the tile covers the row, which then stays in registers from pass to pass.
  [[nodiscard]] UOp trips(int pass) const;
  [[nodiscard]] RowSlot row_slot(int64_t register_index) const;
  /// This thread's tile on one trip, in the order of the row. `lead` is the anchor's value where the row begins.
  [[nodiscard]] std::vector<Chunk> chunks(const UOp& trip, const UOp& lead) const;
  /// True in one of the threads that share a row.
  [[nodiscard]] UOp is_leader() const;
  /// The same rows shared out so that each has a warp or less, and each thread as few as can be.
  [[nodiscard]] Team narrow_team() const;

  const Survey& kernel;
  const RegisterLayout layout;
  const bool gpu;
  const LaunchShape launch;
  const Vectors vectors;
  const int row_lanes;  ///< The rows in a vector.

  Team team;
  UOp rank, part;  ///< This block among those that share its rows: in the cluster, and in the grid.
  UOp parts;
  UOp row_block;
  UOp phase;

 private:
  [[nodiscard]] std::vector<Chunk> edge(const UOp& first, const UOp& end, const UOp& gate) const;

  UOp row_lane_, row_warp_;
};

}  // namespace onepass
