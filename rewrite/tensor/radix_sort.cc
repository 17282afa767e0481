// A least-significant-digit radix sort. Each pass counts the digits of every tile of a row, scans the counts to find
// where each tile's share of each digit begins, and distributes the tiles to those places.

#include "rewrite/tensor/radix_sort.h"

#include <bit>

#include "rewrite/kernel/index.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/scatter.h"

namespace onepass::ir {
namespace {

struct Tiling {
  int64_t tiles;
  int64_t length;
  int digit_bits;  ///< At most.
};

/// A warp, or a core, takes a tile. Short tiles keep more of them busy, and long ones leave fewer counts to scan.
Tiling tiling_for(int64_t rows, int64_t length, const DeviceLimits& limits) {
  constexpr int64_t kWarpsPerProcessor = 16;
  constexpr int64_t kLoadsInFlight = 8;
  const int64_t share = rows * length / (limits.multiprocessors * (limits.gpu ? kWarpsPerProcessor : 1));
  const int64_t longest =
      limits.gpu ? std::clamp<int64_t>(ceil_pow2(share + 1), 256, 4096) : std::max<int64_t>(share, 16384);
  const int64_t tiles = ceil_div(length, longest);
  const int64_t unit = limits.gpu ? std::clamp<int64_t>(ceil_pow2(length), kWarpLanes, kLoadsInFlight * kWarpLanes) : 1;
  const int64_t tile = ceil_div(ceil_div(length, tiles), unit) * unit;
  // A tile should have no more counts than elements, and a GPU's should fit beside those of its neighbours.
  const int bits = std::countr_zero(static_cast<uint64_t>(floor_pow2(tile)));
  return {tiles, tile, std::clamp(bits, 1, limits.gpu ? (tile >= 2048 ? 9 : 8) : 11)};
}

UOp low_bits(const UOp& x, int bits) {
  return bits >= 8 * size_of(x.dtype()) ? x : x & size_like(x, static_cast<int64_t>((uint64_t{1} << bits) - 1));
}

/// For each tile and digit, the row-major position of its first element once sorted. `digits` has a row for each tile.
UOp starts_of(const UOp& digits, int64_t values, int64_t tiles) {
  const DType dtype = position_type(digits.size());
  const UOp ones = expand(constant(1, DType::Int32), digits.shape());
  const UOp table = reduce_by_key(Combiner::of(Op::Add, DType::Int32), {ones}, digits, 1, values)[0];
  const UOp counts = in_blocks(cast(table, dtype), 0, tiles);
  const int64_t rows = counts.shape()[0];
  // Smaller digits come first, and among equal digits, earlier tiles.
  const UOp by_digit = reshaped(as_rows(counts, 1), {rows, values * tiles});
  UOp starts = scan_axis(Combiner::of(Op::Add, dtype), {by_digit}, set_of(1), /*exclusive=*/true)[0];
  if (rows > 1) starts = starts + iota(dtype, {rows, 1}) * size_like(starts, digits.size() / rows);
  return stored(without_blocks(from_rows(reshaped(starts, {rows * values, tiles}), counts.shape(), 1), 0));
}

/// Sorts all of `arrays` by `bits` bits of the first, from `lowest` up.
UOps sorted_by(UOps arrays, int lowest, int bits, const Tiling& tiling) {
  const Dims shape = arrays[0].shape();
  const auto in_tiles = [&](const UOp& x) { return reshaped(x, {shape[0] * tiling.tiles, tiling.length}); };
  for (int64_t passes = ceil_div(bits, tiling.digit_bits); passes > 0; --passes) {
    const auto width = static_cast<int>(ceil_div(bits, passes));
    const UOp digits = in_tiles(low_bits(cast(shift_right(arrays[0], lowest), DType::Int32), width));
    const UOp starts = starts_of(digits, int64_t{1} << width, tiling.tiles);
    for (UOp& x : arrays) x = UOp(Op::Distribute, x.dtype(), shape, {in_tiles(x), digits, starts});
    lowest += width;
    bits -= width;
  }
  return arrays;
}

}  // namespace

SortedKeys radix_sort(const UOp& keys, int bits, const DeviceLimits& limits) {
  const int64_t length = keys.shape()[1];
  const Tiling tiling = tiling_for(keys.shape()[0], length, limits);
  const int64_t room = tiling.tiles * tiling.length;
  // The padding has the greatest key, and so stays at the end.
  const UOp all = low_bits(padded(keys, 1, room, ~constant_like(keys, 0)), bits);
  const UOp position = expand(positions(2, 1, room), all.shape());
  const auto trimmed = [&](const UOp& x) { return sliced(x, 1, 0, length); };

  // Where a key and its position fit in one word, a pass has only one store for each element.
  const auto position_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(room - 1)));
  if (bits + position_bits > 63) {
    const UOps sorted = sorted_by({all, position}, 0, bits, tiling);
    return {trimmed(sorted[0]), trimmed(sorted[1])};
  }
  const DType word = bits + position_bits > 31 ? DType::Int64 : DType::Int32;
  const UOp key = size_of(word) > size_of(all.dtype()) ? cast(cast(all, DType::UInt32), word) : cast(all, word);
  const UOp sorted =
      trimmed(sorted_by({shift_left(key, position_bits) | cast(position, word)}, position_bits, bits, tiling)[0]);
  return {cast(shift_right(sorted, position_bits), keys.dtype()),
          low_bits(cast(sorted, position.dtype()), position_bits)};
}

}  // namespace onepass::ir
