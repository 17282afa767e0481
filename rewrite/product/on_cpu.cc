// A block copies a tile of each factor to its stack, in the order in which it will read them. Its warps then take
// turns, each adding one tile's worth of products to a few vectors of sums.

#include "rewrite/lower/loop.h"
#include "rewrite/product/lower.h"

namespace onepass {
namespace {

using namespace ir;

class CpuProduct {
 public:
  explicit CpuProduct(const BlockTile& tile)
      : tile_(tile),
        product_(tile.product),
        lanes_(static_cast<int>(tile.layout.extent(kRight, Level::Vector))),
        factors_{local(tile.extent(kLeft) * tile.extent(kDepth)), local(tile.extent(kRight) * tile.extent(kDepth))},
        sums_(local(tile.extent(kLeft) * tile.extent(kRight))) {}

  UOp sink() {
    Loop depth(ids_, tile_.trips());
    const UOp copied = group({copy(kLeft, depth), copy(kRight, depth)});
    const UOp summed = depth.close({copied, multiply(depth, copied)});
    return group({summed, finish(summed)});
  }

 private:
  UOp local(int64_t elements) { return {Op::DefineLocal, product_.tile_type(), {elements}, {}, ids_.next()}; }
  static UOp read(const UOp& memory, const UOp& at, int lanes, const UOp& gate = boolean(true)) {
    return {Op::Load, memory.dtype(), lanes_shape(lanes), {memory, at, gate}, arg::Access{}};
  }
  static UOp write(const UOp& memory, const UOp& at, const UOp& data) {
    return {Op::Store, DType::Void, {}, {memory, at, data, boolean(true)}, arg::Access{}};
  }

  /// What one warp covers.
  [[nodiscard]] int64_t turn(int side) const { return tile_.layout.step(side, Level::Warp); }
  /// How many steps reach the end of the tile, or of the product if that comes first.
  [[nodiscard]] UOp steps(int axis, const UOp& trip, int64_t step) const {
    const UOp whole = index(tile_.extent(axis));
    if (product_.sizes[axis] % tile_.extent(axis) == 0) return index(tile_.extent(axis) / step);
    return (max(min(tile_.size(axis) - tile_.origin(axis, trip), whole), index(0)) + index(step - 1)) / index(step);
  }

  /// The left factor is read a scalar at a time, so it stays in the order that it has in memory.
  [[nodiscard]] bool lies_along_depth(int side) const {
    return side == kLeft && product_.factors[kLeft].along == kDepth;
  }
  /// Otherwise a factor is cut into panels, each with the elements for one position side by side.
  [[nodiscard]] int64_t depth_stride(int side) const {
    return lies_along_depth(side) ? 1 : side == kLeft ? tile_.extent(kLeft) : turn(kRight);
  }
  [[nodiscard]] UOp place(int side, const UOp& outer, const UOp& position) const {
    const int64_t width = depth_stride(side);
    const int64_t all = tile_.extent(side);
    return plus(
        plus(times(digit(outer, width, all / width, all), width * tile_.extent(kDepth)), digit(outer, 1, width, all)),
        times(position, width));
  }

  UOp copy(int side, const Loop& depth) {
    const int along = product_.factors[side].along;
    const int across = along == kDepth ? side : kDepth;
    Loop lines(ids_, across == kDepth ? steps(kDepth, depth.trip(), 1) : times(steps(side, {}, turn(side)), turn(side)),
               &depth);
    Loop vectors(ids_, index(tile_.extent(along) / lanes_), &lines);
    TilePoint first;
    first[across] = lines.trip();
    first[along] = times(vectors.trip(), lanes_);
    Strip strip(tile_, depth.trip(), first, along, lanes_);
    const UOp at = place(side, first[side], first[kDepth]);
    const bool transposes = along == kDepth && !lies_along_depth(side);
    const UOp copied =
        write(factors_[side], transposes ? ramp(at, lanes_, index(depth_stride(side))) : at, strip.factor(side));
    return lines.close({vectors.close({copied, group(strip.checks)})});
  }

  UOp multiply(const Loop& depth, const UOp& copied) {
    Loop columns(ids_, steps(kRight, {}, turn(kRight)), &depth);
    Loop rows(ids_, steps(kLeft, {}, turn(kLeft)), &columns);
    Loop positions(ids_, steps(kDepth, depth.trip(), 1), &rows);
    const UOp row = times(rows.trip(), turn(kLeft));
    const UOp column = times(columns.trip(), turn(kRight));
    const UOp left = place(kLeft, row, positions.trip());
    const UOp right = place(kRight, column, positions.trip());
    const int64_t row_stride = lies_along_depth(kLeft) ? tile_.extent(kDepth) : 1;

    UOps sums;
    UOps places;
    for (int64_t i = 0; i < turn(kLeft); ++i) {
      const UOp a = read(after(factors_[kLeft], copied), plus(left, index(i * row_stride)), 1);
      for (int64_t j = 0; j < turn(kRight); j += lanes_) {
        const UOp b = read(after(factors_[kRight], copied), plus(right, index(j)), lanes_);
        append(sums, positions.carry({constant_like(a, 0)}, lanes_));
        positions.update({sums.back()}, {mulacc(a, b, sums.back())});
        places.push_back(plus(plus(times(row, tile_.extent(kRight)), column), index(i * tile_.extent(kRight) + j)));
      }
    }
    UOps effects = {positions.close({})};
    sums = positions.result(sums);
    for (size_t i = 0; i < sums.size(); ++i) {
      const UOp earlier = read(sums_, places[i], lanes_, less(index(0), depth.trip()));
      effects.push_back(write(sums_, places[i], earlier + sums[i]));
    }
    return columns.close({rows.close(effects)});
  }

  UOp finish(const UOp& summed) {
    Loop rows(ids_, steps(kLeft, {}, 1));
    Loop vectors(ids_, steps(kRight, {}, lanes_), &rows);
    const UOp column = times(vectors.trip(), lanes_);
    Strip strip(tile_, {}, {rows.trip(), column, {}}, kRight, lanes_);
    const UOps stores =
        strip.finish(read(after(sums_, summed), times(rows.trip(), tile_.extent(kRight)) + column, lanes_));
    return rows.close({vectors.close({group(stores), group(strip.checks)})});
  }

  const BlockTile& tile_;
  const Product& product_;
  int lanes_;
  Ids ids_;
  std::array<UOp, 2> factors_;
  UOp sums_;
};

}  // namespace

Lowered lower_for_cpu(const BlockTile& tile) { return {.sink = CpuProduct(tile).sink()}; }

}  // namespace onepass
