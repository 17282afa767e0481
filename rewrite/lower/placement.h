#pragma once

#include "rewrite/kernel/survey.h"
#include "rewrite/lower/tile.h"
#include "uop/program.h"

namespace onepass {

/// The threads of a block that reduce along an axis together. Their "row" is what they keep of the other axis.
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

  /// The same rows shared out so that each has a warp or less, and each thread as few as can be.
  [[nodiscard]] Team narrowed(int threads) const;
};

/// A layout as arithmetic on the thread's and the block's number.
class Placement {
 public:
  Placement(const Survey& kernel, const RegisterLayout& layout, const DeviceLimits& limits);
  /// Another layout for the one tile that the block has on a trip along the elements, from column `first` of it on.
  [[nodiscard]] Placement within_tile(const RegisterLayout& inner, const UOp& trip, const UOp& first) const;
  /// Where only so many `blocks` are launched, each stands in for another of the layout's in every round.
  void begin_round(const UOp& number, const UOp& blocks);

  /// This thread's digit of an axis, at a level that the hardware numbers.
  [[nodiscard]] const UOp& digit(int axis, Level level) const { return digits_[axis][static_cast<size_t>(level)]; }
  /// The number of blocks along the grid of an axis.
  [[nodiscard]] UOp parts(int axis) const;
  [[nodiscard]] Team team(int axis) const;
  /// True in one of the threads that end up with the same reduction along `axis`.
  [[nodiscard]] UOp is_leader(int axis) const;

  /// Null if the tile covers the axis. Elements then stay in registers from pass to pass.
  [[nodiscard]] UOp trips(int axis, int pass = 0) const;
  /// Where the block's tile begins on one trip.
  [[nodiscard]] UOp origin(int axis, const UOp& trip) const;
  /// How many steps of this length, at most `most`, lie between `first` and the end of the axis.
  [[nodiscard]] UOp steps(int axis, const UOp& first, int64_t step, int64_t most) const;

  /// This thread's share of an axis on one trip, in order. For elements, `lead` is the anchor's value where the row
  /// begins, and `whole` says that the tile lies inside the row.
  [[nodiscard]] Chunks chunks(int axis, const UOp& trip, const UOp& lead = {}, bool whole = false) const;
  /// The same with another value for the thread's `warp` digit.
  [[nodiscard]] Chunks chunks_of_warp(int axis, const UOp& trip, const UOp& warp) const;
  /// Any place in the block's tile. A factor's axis may end before the kernel's does, at `length`.
  [[nodiscard]] Chunk chunk(int axis, const UOp& trip, const Offset& local, int lanes,
                            std::optional<int64_t> length = {}) const;

  const Survey& kernel;
  RegisterLayout layout;
  const bool gpu;
  const LaunchShape launch;
  Vectors vectors;
  const UOp phase;
  UOp batch;
  UOp row_block;  ///< Among those of all batches.
  UOp round = ir::index(0);

 private:
  void number_threads();
  void number_blocks(UOp rest);
  void number_blocks_of_chain(const UOp& block, int multiprocessors);
  [[nodiscard]] UOp extent(int axis) const;
  [[nodiscard]] Chunks rows(const UOp& trip) const;
  [[nodiscard]] Chunks elements(const UOp& trip, const UOp& lead, bool whole) const;
  [[nodiscard]] Chunks edge(const UOp& first, const UOp& end, const UOp& gate) const;

  std::array<std::array<UOp, kLevelCount>, kWidth + 1> digits_;
  std::array<bool, kWidth + 1> overhangs_ = {};
  bool masks_lanes_ = false;   // Of the elements, even if their number is even.
  UOp missing_rows_;           // Set if a chain's first tile of rows is short by so many.
  std::array<UOp, 2> corner_;  // Set within a tile.
};

}  // namespace onepass
