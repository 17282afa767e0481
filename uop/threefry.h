#pragma once

#include <array>
#include <bit>
#include <cstdint>

/// Threefry-2x32 with 20 rounds, the counter-based generator of Random123. A counter, a key and a result are each two
/// 32-bit words in one integer, with word 0 in the low half.
namespace onepass::threefry {

constexpr uint32_t kRounds = 20;
constexpr uint32_t kRoundsPerKey = 4;
constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
constexpr uint32_t kParity = 0x1bd11bda;

constexpr uint64_t bits(uint64_t counter, uint64_t key) {
  const auto low = [](uint64_t pair) { return static_cast<uint32_t>(pair); };
  const std::array keys = {low(key), low(key >> 32), low(key ^ key >> 32) ^ kParity};
  uint32_t a = low(counter) + keys[0];
  uint32_t b = low(counter >> 32) + keys[1];
  for (uint32_t round = 1; round <= kRounds; ++round) {
    a += b;
    b = std::rotl(b, kRotations[(round - 1) % kRotations.size()]) ^ a;
    if (round % kRoundsPerKey != 0) continue;
    const uint32_t turn = round / kRoundsPerKey;
    a += keys[turn % 3];
    b += keys[(turn + 1) % 3] + turn;
  }
  return uint64_t{b} << 32 | a;
}

}  // namespace onepass::threefry
