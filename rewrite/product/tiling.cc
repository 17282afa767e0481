#include "rewrite/product/tiling.h"

#include <algorithm>
#include <limits>

#include "uop/fail.h"
#include "uop/wmma.h"

namespace onepass {
namespace {

constexpr int64_t kLongestTile = 256;
constexpr int64_t kMostSums = 128;  ///< In registers of 32 bits, for one thread of a GPU.

class TileChooser {
 public:
  TileChooser(const Product& product, const DeviceLimits& limits)
      : product_(product),
        limits_(limits),
        element_bytes_(size_of(product.tile_type())),
        vector_(limits.vector_bytes / (limits.gpu ? element_bytes_ : widest_bytes())),
        unit_(smallest_layout()) {}

  [[nodiscard]] std::vector<RegisterLayout> layouts() const {
    // A CPU's vectors lie across the columns, and each is used for several rows.
    const bool thin = !limits_.gpu && (product_.sizes[kLeft] < 4 || product_.sizes[kRight] < 8);
    if (thin || !is_worth_tiling(product_.sizes)) return {};
    const ProductSizes best = best_tile();
    std::vector<ProductSizes> tiles = {best};
    for (const int axis : {kDepth, kRight, kLeft}) {
      for (const int64_t extent : {best[axis] / 2, best[axis] * 2}) {
        if (extent >= shortest(axis)) tiles.emplace_back(best)[axis] = extent;
      }
    }
    std::vector<RegisterLayout> all;
    for (const ProductSizes& tile : tiles) {
      const RegisterLayout layout = cover(limits_.gpu ? among_warps(tile) : in_turns(tile));
      if (refusal(layout).empty() && std::ranges::count(all, layout) == 0) all.push_back(layout);
    }
    return all;
  }

  [[nodiscard]] RegisterLayout cover(RegisterLayout layout) const {
    for (const int axis : {kLeft, kRight, kDepth}) {
      const int64_t tiles = (product_.sizes[axis] - 1) / tile_extent(layout, axis) + 1;
      layout = layout.with(axis, axis == kDepth ? Level::Loop : Level::Grid, tiles);
    }
    return layout;
  }

  /// Why a covering layout cannot work; empty if it can.
  [[nodiscard]] std::string refusal(const RegisterLayout& layout) const {
    RegisterLayout expected = unit_;
    for (const int axis : {kLeft, kRight, kDepth}) {
      const int64_t tile = tile_extent(layout, axis);
      if (tile != ceil_pow2(std::min(tile, kLongestTile)) || tile < shortest(axis))
        return absl::StrCat("axis ", axis, " of a tile must be a power of 2 from ", shortest(axis), " to ",
                            kLongestTile);
      const int64_t registers = std::max(layout.extent(axis, Level::Register), unit_.extent(axis, Level::Register));
      expected = expected.with(axis, Level::Register, registers);
      if (axis != kDepth) expected = expected.with(axis, Level::Warp, layout.extent(axis, Level::Warp));
    }
    if (cover(expected) != layout) {
      return absl::StrCat("it must be ", unit_.str(), ", with more registers, or warps on the first two axes");
    }
    constexpr int64_t kMostBlocks = std::numeric_limits<int32_t>::max() - 1;
    if (tile_count(product_, layout) > kMostBlocks) return "it needs 2^31 blocks or more";
    if (sum_registers(layout) > kMostSums * (limits_.gpu ? 1 : 4)) return "a thread has no room for its sums";
    if (!limits_.gpu) return "";
    if (tile_threads(layout) > limits_.threads_per_block) return "it has more warps than a block can";
    if (const int64_t least = least_depth(layout); tile_extent(layout, kDepth) < least)
      return absl::StrCat("its threads need tiles at least ", least, " deep, to have a vector each to load");
    const SharedTiles shared(product_, layout, limits_);
    if (shared.bytes <= limits_.shared_bytes_on_request) return "";
    return absl::StrCat("it needs ", shared.bytes, " bytes of shared memory, and a block has ",
                        limits_.shared_bytes_on_request);
  }

 private:
  /// Of the values that are computed, as they are in a CPU's vector.
  [[nodiscard]] int widest_bytes() const {
    const auto is_wide = [](const UOp& u) { return u.dtype() == DType::Float64 || u.dtype() == DType::Int64; };
    return std::ranges::any_of(product_.survey.graph.nodes(), is_wide) ? 8 : 4;
  }

  [[nodiscard]] RegisterLayout smallest_layout() const {
    using enum Level;
    if (!limits_.gpu) return {{}, {{vector_, Vector}}, {}};
    if (!product_.on_tensor_cores())
      return {{{vector_, Vector}, {8, Lane}}, {{vector_, Vector}, {4, Lane}}, {{vector_, Vector}}};
    return {{{8, Lane}, {2, Register}}, {{2, Vector}, {4, Lane}, {2, Register}}, {{wmma::kDepth, Vector}}};
  }

  [[nodiscard]] int64_t shortest(int axis) const { return limits_.gpu ? tile_extent(unit_, axis) : vector_; }
  [[nodiscard]] int64_t sum_registers(const RegisterLayout& layout) const {
    const int64_t sums = layout.step(kLeft, Level::Warp) * layout.step(kRight, Level::Warp);
    return sums * size_of(product_.sum.dtype()) / 4 / (limits_.gpu ? kWarpLanes : 1);
  }
  [[nodiscard]] int64_t least_depth(const RegisterLayout& layout) const {
    return tile_threads(layout) * vector_ / std::min(tile_extent(layout, kLeft), tile_extent(layout, kRight));
  }

  /// As large as still leaves a tile for each processor, since a factor is read once for each tile across it.
  [[nodiscard]] ProductSizes best_tile() const {
    constexpr int64_t kCores = 16;
    const ProductSizes& sizes = product_.sizes;
    const int64_t longest = element_bytes_ > 4 ? 64 : 128;
    ProductSizes tile;
    for (const int axis : {kLeft, kRight}) tile[axis] = std::clamp(ceil_pow2(sizes[axis]), shortest(axis), longest);
    const auto blocks = [&] {
      return product_.batch * ceil_div(sizes[kLeft], tile[kLeft]) * ceil_div(sizes[kRight], tile[kRight]);
    };
    while (4 * blocks() < 3 * (limits_.gpu ? limits_.multiprocessors : kCores)) {
      int64_t& longer = tile[tile[kLeft] >= tile[kRight] ? kLeft : kRight];
      if (longer <= (limits_.gpu ? 32 : 64)) break;
      longer /= 2;
    }

    // A cache line deep, or more where that keeps too few bytes in flight. What passes through registers must fit them.
    constexpr int64_t kFewestBytes = 16384;
    const int64_t depth_bytes = (tile[kLeft] + tile[kRight]) * element_bytes_;
    const int64_t on_gpu = std::max<int64_t>(128 / element_bytes_, floor_pow2(kFewestBytes / depth_bytes)) /
                           (product_.is_direct() ? 1 : 2);
    tile[kDepth] =
        std::clamp(ceil_pow2(sizes[kDepth]), shortest(kDepth), std::min(limits_.gpu ? on_gpu : 64, kLongestTile));
    return tile;
  }

  /// Shares a tile among four warps, or as many more as its sums need.
  [[nodiscard]] RegisterLayout among_warps(const ProductSizes& tile) const {
    RegisterLayout layout = unit_;
    for (const int axis : {kLeft, kRight}) {
      layout = layout.with(axis, Level::Register, tile[axis] / unit_.step(axis, Level::Register));
    }
    // Only operands for tensor cores that bypass the registers leave room for the most sums.
    const int64_t room_for_sums = product_.on_tensor_cores() && product_.is_direct() ? kMostSums : kMostSums / 2;
    const int64_t most = element_bytes_ > 4 ? room_for_sums / 2 : room_for_sums;
    while (sum_registers(layout) > most || tile_threads(layout) < std::min(4 * kWarpLanes, limits_.threads_per_block)) {
      const auto room = [&](int axis) {
        return layout.step(axis, Level::Warp) > shortest(axis) ? layout.step(axis, Level::Warp) : 0;
      };
      const int axis = room(kLeft) > room(kRight) ? kLeft : kRight;
      if (room(axis) == 0) break;
      layout = layout.with(axis, Level::Register, layout.extent(axis, Level::Register) / 2)
                   .with(axis, Level::Warp, layout.extent(axis, Level::Warp) * 2);
    }
    return layout.with(kDepth, Level::Register, std::max(tile[kDepth], least_depth(layout)) / shortest(kDepth));
  }

  /// Half of a CPU's registers hold sums: it has 32 if they are of 64 bytes, and else at least 16.
  [[nodiscard]] RegisterLayout in_turns(const ProductSizes& tile) const {
    const int64_t vectors = std::min<int64_t>(tile[kRight] / vector_, limits_.vector_bytes == 64 ? 4 : 2);
    const int64_t rows = std::min<int64_t>(tile[kLeft], vectors == 1 ? 8 : 4);
    using enum Level;
    return {{{rows, Register}, {tile[kLeft] / rows, Warp}},
            {{vector_, Vector}, {vectors, Register}, {tile[kRight] / vector_ / vectors, Warp}},
            {{tile[kDepth], Register}}};
  }

  const Product& product_;
  const DeviceLimits& limits_;
  int element_bytes_;
  int64_t vector_;
  RegisterLayout unit_;  ///< What every layout is a multiple of.
};

}  // namespace

SharedTiles::SharedTiles(const Product& product, const RegisterLayout& layout, const DeviceLimits& limits)
    : stage_elements((tile_extent(layout, kLeft) + tile_extent(layout, kRight)) * tile_extent(layout, kDepth)),
      // With this much more than a row, the rows that a warp writes at once fall in different banks.
      sum_pitch(tile_extent(layout, kRight) + 8) {
  constexpr int64_t kLargeStage = 24576;
  const int64_t stage_bytes = stage_elements * size_of(product.tile_type());
  const int64_t wanted = !product.fetches() ? 2 : stage_bytes >= kLargeStage ? 3 : 4;
  stages = std::clamp<int64_t>(limits.shared_bytes_on_request / stage_bytes, 2, wanted);
  bytes = std::max(stages * stage_bytes, tile_extent(layout, kLeft) * sum_pitch * size_of(product.sum.dtype()));
}

std::vector<RegisterLayout> choose_tilings(const Product& product, const DeviceLimits& limits) {
  return TileChooser(product, limits).layouts();
}

RegisterLayout fit_pinned_tiling(const RegisterLayout& layout, const Product& product, const DeviceLimits& limits) {
  const TileChooser chooser(product, limits);
  RegisterLayout covering = chooser.cover(layout);
  if (const std::string reason = chooser.refusal(covering); !reason.empty()) {
    fail("pin: the layout ", layout.str(), " cannot run a matrix product in ", name_of(product.tile_type()), ": ",
         reason);
  }
  return covering;
}

}  // namespace onepass
