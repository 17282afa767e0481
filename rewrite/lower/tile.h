#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <vector>

#include "rewrite/kernel/index.h"
#include "uop/build.h"

namespace onepass {

/// A coordinate in a block's tile. The part that is known when compiling stays apart, to become an instruction's
/// offset.
struct Offset {
  UOp varying;
  int64_t fixed = 0;
};

/// Consecutive coordinates of one axis that a thread holds: a vector, or a single one.
struct Chunk {
  UOp position;  ///< Of the first.
  int lanes = 1;
  UOp mask = ir::boolean(true);  ///< Which of them exist: a scalar, or one per lane.
  UOp any = mask;                ///< Whether the first does.
  UOp readable = mask;           ///< Which may be loaded. Past the last row, `position` may repeat an earlier one.
  Offset local;                  ///< Where the block keeps tiles in shared memory.
};
using Chunks = std::vector<Chunk>;

/// The number of a chunk on each axis.
using Point = std::array<int, kAxisCount>;

/// Calls `visit` for every point below `counts`, with the last axis counting fastest.
inline void for_each_point(const Point& counts, absl::FunctionRef<void(const Point&)> visit) {
  Point point = {};
  for (int axis = 0; axis >= 0;) {
    visit(point);
    for (axis = kAxisCount - 1; axis >= 0 && ++point[axis] == counts[axis]; --axis) point[axis] = 0;
  }
}

/// What one thread holds of a node: a value of the program for each combination of chunks. Along an axis on which the
/// node does not vary it has one, which stands for all.
class Tile {
 public:
  static constexpr Point kSingle = {1, 1, 1, 1, 1, 1};

  explicit Tile(UOp value) : counts_(kSingle), values_{std::move(value)} {}
  Tile(const Point& counts, absl::FunctionRef<UOp(const Point&)> value) : counts_(counts) {
    for_each_point(counts, [&](const Point& point) { values_.push_back(value(point)); });
  }

  /// Broadcasts `operands`, and applies `function` to their matching values.
  static Tile map(const std::vector<Tile>& operands, absl::FunctionRef<UOp(UOps)> function) {
    Point counts = kSingle;
    for (const Tile& tile : operands) std::ranges::transform(counts, tile.counts_, counts.begin(), std::ranges::max);
    return {counts, [&](const Point& point) { return function(at(operands, point)); }};
  }
  static UOps at(const std::vector<Tile>& tiles, const Point& point) {
    UOps values;
    for (const Tile& tile : tiles) values.push_back(tile[point]);
    return values;
  }

  [[nodiscard]] Tile to(DType dtype) const {
    return {counts_, [&](const Point& point) { return ir::cast((*this)[point], dtype); }};
  }
  const UOp& operator[](const Point& point) const {
    size_t number = 0;
    for (int axis = 0; axis < kAxisCount; ++axis)
      number = number * counts_[axis] + (counts_[axis] > 1 ? point[axis] : 0);
    return values_[number];
  }

 private:
  Point counts_;
  UOps values_;
};

/// The members of a reduction at every point of some counts, point after point: the form that a loop can carry.
struct States {
  Point counts;
  UOps all;

  [[nodiscard]] int64_t points() const { return int64_t{counts[kRows]} * counts[kElements]; }
  [[nodiscard]] int64_t members() const { return std::ssize(all) / points(); }
  [[nodiscard]] UOps at(const Point& point) const {
    const auto* first = all.begin() + (point[kRows] * counts[kElements] + point[kElements]) * members();
    return {first, first + members()};
  }
  [[nodiscard]] Tile member(size_t number) const {
    return {counts, [&](const Point& point) { return at(point)[number]; }};
  }
};

}  // namespace onepass
