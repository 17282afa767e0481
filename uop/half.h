#pragma once

#include <bit>
#include <cstdint>

/// Conversions between float32 and the bits of float16 and bfloat16. They round to nearest, ties to even, and turn
/// every NaN into 0x7fff, as a GPU does.
///
/// They have no branches, so that the same text is also C on vectors. The renderers define the five names below for
/// their dialect, and paste the functions into their kernels.
namespace onepass::half {

using f32v = float;
using u32v = uint32_t;
constexpr u32v mask_of(bool condition) { return condition ? ~0U : 0; }
constexpr f32v as_floats(u32v bits) { return std::bit_cast<f32v>(bits); }
constexpr u32v as_words(f32v x) { return std::bit_cast<u32v>(x); }

/// Defines a function, and `text` as its source.
#define ONEPASS_ALSO_IN_C(text, ...) inline __VA_ARGS__ constexpr const char* text = "HELPER " #__VA_ARGS__;

// clang-format off
ONEPASS_ALSO_IN_C(kWidenBf16, f32v widen_bf16(u32v bits) { return as_floats(bits << 16); })

ONEPASS_ALSO_IN_C(kRoundToBf16, u32v round_to_bf16(f32v x) {
  const u32v nan = mask_of(x != x);
  const u32v rounded = (as_words(x) + 0x7fff + (as_words(x) >> 16 & 1)) >> 16;
  return (nan & 0x7fff) | (~nan & rounded);
})

// The exponents' biases differ by 112. The last place of 0.5f is 2^-24, which is that of a subnormal float16.
ONEPASS_ALSO_IN_C(kWidenF16, f32v widen_f16(u32v bits) {
  const u32v magnitude = bits & 0x7fff;
  const u32v tiny = mask_of(magnitude < 0x400);
  const u32v normal = (magnitude << 13) + (112 << 23) + (mask_of(magnitude >= 0x7c00) & 112 << 23);
  const u32v subnormal = as_words(as_floats(magnitude | 126 << 23) - 0.5F);
  return as_floats((bits & 0x8000) << 16 | (tiny & subnormal) | (~tiny & normal));
})

ONEPASS_ALSO_IN_C(kRoundToF16, u32v round_to_f16(f32v x) {
  const u32v magnitude = as_words(x) & 0x7fffffff;
  const u32v nan = mask_of(x != x);
  const u32v tiny = mask_of(as_floats(magnitude) < 0x1p-14F);
  const u32v huge = mask_of(as_floats(magnitude) >= 0x1p16F);
  const u32v normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const u32v subnormal = as_words(as_floats(magnitude) + 0.5F) - (126 << 23);
  const u32v rounded = (tiny & subnormal) | (huge & 0x7c00) | (~(tiny | huge) & normal);
  return (nan & 0x7fff) | (~nan & ((as_words(x) >> 16 & 0x8000) | rounded));
})
// clang-format on

}  // namespace onepass::half
