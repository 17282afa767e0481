#pragma once

#include <array>

#include "rewrite/lower/scope.h"

namespace onepass {

/// The tile that a CPU's block has on given trips along the elements and the depth.
class CpuTile {
 public:
  CpuTile(const Placement& threads, const UOp& elements, const UOp& depth = ir::index(0))
      : t_(threads), trips_{ir::index(0), elements, depth, ir::index(0)} {}

  [[nodiscard]] int64_t extent(int axis) const;
  /// What one warp covers.
  [[nodiscard]] int64_t turn(int axis) const { return t_.layout.step(axis, Level::Warp); }
  /// How many steps reach the end of the tile, or of the axis if that comes first.
  [[nodiscard]] UOp steps(int axis, int64_t step) const;
  /// How far the turns reach that those steps take.
  [[nodiscard]] UOp reach(int axis) const { return ir::times(steps(axis, turn(axis)), turn(axis)); }
  [[nodiscard]] Chunk chunk(int axis, const Offset& local, int lanes = 1, std::optional<int64_t> length = {}) const {
    return t_.chunk(axis, trips_.at(axis), local, lanes, length);
  }
  [[nodiscard]] Chunks chunks_of_turn(int axis, const UOp& number) const {
    return t_.chunks_of_warp(axis, trips_.at(axis), number);
  }

 private:
  const Placement& t_;
  std::array<UOp, kWidth + 1> trips_;
};

/// A factor's share of such a tile, copied to the stack in the order in which it will be read.
///
/// A factor of the rows is read a scalar at a time, so it stays in the order that it has in memory. Any other is cut
/// into panels, each with a turn's columns for one position side by side.
class Panels {
 public:
  /// They are copied inside `outer`.
  Panels(Context& context, const Staging::Factor& factor, const CpuTile& tile, const Loop& outer);

  /// What a scope holds of the factor at one position of its sum, once `ready` has happened.
  [[nodiscard]] Tile read(const Scope& scope, const UOp& position, const UOp& ready) const;

  UOp copied;

 private:
  [[nodiscard]] int64_t position_stride() const;
  [[nodiscard]] UOp place(const Offset& outer, const UOp& position) const;

  const Staging::Factor& factor_;
  const CpuTile& tile_;
  UOp memory_;
};

}  // namespace onepass
