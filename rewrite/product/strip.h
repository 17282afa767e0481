#pragma once

#include "rewrite/product/tiling.h"
#include "uop/build.h"

namespace onepass {

/// A place in a block's tile, along kLeft, kRight and kDepth. It is null on an axis that does not matter.
using TilePoint = std::array<UOp, 3>;

/// The tile of a product's result that the running block has.
class BlockTile {
 public:
  BlockTile(const Product& product, const RegisterLayout& layout);

  [[nodiscard]] int64_t extent(int axis) const { return tile_extent(layout, axis); }
  /// The size of the whole product.
  [[nodiscard]] UOp size(int axis) const;
  /// How many tiles deep the sums are.
  [[nodiscard]] UOp trips() const;
  /// Where the tile begins in the whole product, on one trip through the depth.
  [[nodiscard]] UOp origin(int axis, const UOp& trip) const;

  const Product& product;
  const RegisterLayout layout;
  UOp batch;

 private:
  std::array<UOp, 2> corner_;
};

/// The nodes of a product's graph, lowered for one vector of neighbours in a block's tile.
class Strip {
 public:
  /// `lanes` elements along the axis `along`, from `first` on. Unless it is `wanted`, it touches no memory.
  Strip(const BlockTile& tile, const UOp& trip, const TilePoint& first, int along, int lanes,
        UOp wanted = ir::boolean(true));

  /// A factor, with 0 in each lane that lies outside the product.
  UOp factor(int side);
  /// The kernel's stores, given the sums.
  UOps finish(const UOp& sums);

  UOps loads;   ///< Those that wait for no sum.
  UOps checks;  ///< Effects that must happen as well.

 private:
  UOp value(const UOp& u);
  UOp compute(const UOp& u);
  /// An index in the first lane, or in all.
  UOp address(const UOp& at, int lanes);
  UOp access(const UOp& u, const UOp& data = {});

  const Product& product_;
  Vectors vectors_;
  std::array<UOp, arg::Coordinate::kKinds> axes_;
  UOp mask_;
  UOpMap<UOp> values_;
};

}  // namespace onepass
