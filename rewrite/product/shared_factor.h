#pragma once

#include "rewrite/lower/lanes.h"
#include "rewrite/product/strip.h"

namespace onepass {

/// A coordinate in a tile, with the part that is known when compiling kept apart, to become an instruction's offset.
struct Offset {
  UOp varying;
  int64_t fixed = 0;

  [[nodiscard]] UOp total() const { return ir::plus(varying, ir::index(fixed)); }
};

/// The tile of one factor in a GPU's shared memory. It has lines along the axis on which the factor has neighbours in
/// global memory. The vectors of each line are permuted, so that those at one place in eight lines share no bank:
/// with 8 vectors or more to a line, vector v of line n is at v ^ (n % 8); with 4, at v ^ (n / 2 % 4).
class SharedFactor {
 public:
  SharedFactor(const BlockTile& tile, int side)
      : side(side),
        along(tile.product.factors[side].along),
        across(along == kDepth ? side : kDepth),
        lanes(16 / size_of(tile.product.tile_type())),
        line_(tile.extent(along)),
        start_(side == kLeft ? 0 : tile.extent(kLeft) * tile.extent(kDepth)) {
    constexpr int64_t kBanks = 8;  // Of one vector each.
    // Without tensor cores, neighbouring threads read the same line, or else lines that lie a vector's length apart.
    const bool tensor_cores = tile.product.on_tensor_cores();
    patterns_ = tensor_cores || along == kDepth ? std::min(line_ / lanes, kBanks) : 1;
    lines_alike_ = std::max<int64_t>(kBanks * lanes / line_, tensor_cores ? 1 : lanes);
  }

  /// Where a vector begins, given the start of the stage that it is in.
  [[nodiscard]] UOp address(const UOp& stage, const Offset& outer, const Offset& position) const {
    using namespace ir;
    const Offset& line = along == kDepth ? outer : position;
    const Offset& element = along == kDepth ? position : outer;
    // The permutation repeats along both axes, so whole periods of a fixed part stay outside it.
    const int64_t permuted = element.fixed % (patterns_ * lanes);
    UOp within = plus(element.varying, index(permuted));
    if (patterns_ > 1) {
      const UOp number = plus(line.varying, index(line.fixed % (patterns_ * lines_alike_)));
      within = elementwise(Op::Xor, {within, times(number / index(lines_alike_) % index(patterns_), lanes)});
    }
    return plus(plus(stage, plus(times(line.varying, line_), within)),
                index(start_ + line.fixed * line_ + element.fixed - permuted));
  }

  /// The vector there.
  [[nodiscard]] UOp load(const UOp& memory, const UOp& stage, const Offset& outer, const Offset& position) const {
    return {Op::Load,
            memory.dtype(),
            {lanes},
            {memory, address(stage, outer, position), ir::boolean(true)},
            arg::Access{lanes}};
  }

  int side;
  int along;
  int across;
  int lanes;

 private:
  int64_t line_;
  int64_t start_;
  int64_t patterns_;
  int64_t lines_alike_;  // How many neighbouring lines have one pattern.
};

}  // namespace onepass
