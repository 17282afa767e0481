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

/// A block takes a tile. Short tiles keep more of them busy, and long ones leave fewer counts to scan.
Tiling tiling_for(int64_t rows, int64_t length, const DeviceLimits& limits) {
  const auto tiling = [&](int64_t tile, int64_t most_digits) {
    const auto digits = static_cast<uint64_t>(floor_pow2(std::min(tile, most_digits)));
    return Tiling{ceil_div(length, tile), tile, std::max(std::countr_zero(digits), 1)};
  };
  const int64_t share = rows * length / limits.multiprocessors;
  if (!limits.gpu) return tiling(ceil_div(length, ceil_div(length, std::max<int64_t>(share, 16384))), 2048);

  // Shared memory holds each element with its address, and two words for each digit in each of four warps.
  constexpr int kBytesPerElement = 24;
  constexpr int kBytesPerDigit = 128;
  constexpr int64_t kShortTile = 256;
  int64_t tile = std::min({std::clamp<int64_t>(floor_pow2(share), 2 * kShortTile, 2048), ceil_pow2(length),
                           floor_pow2(limits.shared_bytes_per_block / kBytesPerElement)});
  while (tile > kShortTile && ceil_div(length, tile) * tile > length + length / 4) tile /= 2;
  return tiling(std::max<int64_t>(tile, kWarpLanes), std::min(limits.shared_bytes_per_block / kBytesPerDigit, 256));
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
  const CombinerPtr add = Combiner::of(Op::Add, dtype);
  const UOp so_far = tiles == 1 ? counts : stored(scan_axis(add, {counts}, set_of(1))[0]);
  UOp of_digit = scan_axis(add, {sliced(so_far, 1, tiles - 1, 1)}, set_of(2), /*exclusive=*/true)[0];
  if (const int64_t rows = counts.shape()[0]; rows > 1)
    of_digit = of_digit + iota(dtype, {rows, 1, 1}) * size_like(of_digit, digits.size() / rows);
  if (tiles == 1) return without_blocks(stored(of_digit), 0);
  const UOp tile = positions(3, 1, tiles);
  const UOp earlier = gather(so_far, tile - constant_like(tile, 1), 1);
  return without_blocks(stored(of_digit) + where(cast(tile, DType::Bool), earlier, constant_like(earlier, 0)), 0);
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
  const auto position_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(length - 1)));
  return radix_sort(keys, bits, expand(positions(2, 1, length), keys.shape()), position_bits, limits);
}

SortedKeys radix_sort(const UOp& keys, int bits, const UOp& values, int value_bits, const DeviceLimits& limits) {
  const int64_t length = keys.shape()[1];
  const Tiling tiling = tiling_for(keys.shape()[0], length, limits);
  const auto sorted = [&](UOps arrays, int lowest) {
    // The padding has the greatest key, and so stays at the end.
    for (UOp& x : arrays) x = padded(x, 1, tiling.tiles * tiling.length, ~constant_like(x, 0));
    arrays = sorted_by(arrays, lowest, bits, tiling);
    for (UOp& x : arrays) x = sliced(x, 1, 0, length);
    return arrays;
  };
  if (bits + value_bits > 63) {
    const UOps both = sorted({low_bits(keys, bits), values}, 0);
    return {both[0], both[1]};
  }
  // Where a key and its value fit in one word, a pass has only one store for each element.
  const DType word = bits + value_bits > 31 ? DType::Int64 : DType::Int32;
  const auto widened = [&](const UOp& x) { return cast(size_of(x.dtype()) == 4 ? cast(x, DType::UInt32) : x, word); };
  const UOp packed = sorted({shift_left(widened(low_bits(keys, bits)), value_bits) | widened(values)}, value_bits)[0];
  return {cast(shift_right(packed, value_bits), keys.dtype()), low_bits(cast(packed, values.dtype()), value_bits)};
}

}  // namespace onepass::ir
