#pragma once

#include <array>

#include "uop/dtype.h"
#include "uop/half.h"

/// The 8-bit floats, and their conversions to and from float32. These give PyTorch's bits, and are written as those of
/// uop/half.h are, for the renderers to paste.
namespace onepass::float8 {

using half::as_floats;
using half::as_words;
using half::f32v;
using half::mask_of;
using half::u32v;

/// A sign, an exponent and a fraction, with subnormals. One with no fraction has no sign and no zero either.
struct Format {
  int fraction;  ///< How many bits it has.
  int bias;
  int greatest;  ///< The code of the greatest finite number. Those above it are NaN, except for `overflow`.
  int overflow;  ///< The code of what is too large: `greatest`, if the format saturates.
};

/// In the order of DType.
inline constexpr std::array<Format, 3> kFormats = {{
    {.fraction = 3, .bias = 7, .greatest = 0x7e, .overflow = 0x7e},
    {.fraction = 2, .bias = 15, .greatest = 0x7b, .overflow = 0x7c},
    {.fraction = 0, .bias = 127, .greatest = 0xfe, .overflow = 0xff},
}};

constexpr const Format& format_of(DType t) {
  return kFormats.at(static_cast<int>(t) - static_cast<int>(DType::Float8E4M3FN));
}

// clang-format off
// The last place of `unit` is that of a subnormal.
ONEPASS_ALSO_IN_C(kWiden, f32v widen_float8(u32v bits, int fraction, int bias, unsigned greatest) {
  if (fraction == 0) return as_floats(bits << 23 | (mask_of((bits == 0) | (bits > greatest)) & 1 << 22));
  const float unit = 1 << (24 - bias - fraction);
  const u32v magnitude = bits & 0x7f;
  const u32v tiny = mask_of(magnitude < 1U << fraction);
  const u32v normal = ((magnitude << (23 - fraction)) + ((127 - bias) << 23)) | (mask_of(magnitude > greatest) & 0xff << 23);
  const u32v subnormal = as_words(as_floats(magnitude | (151 - bias - fraction) << 23) - unit);
  return as_floats((bits & 0x80) << 24 | (tiny & subnormal) | (~tiny & normal));
})

// Ties go to the even significand. Without a fraction that is upward, unless the lower neighbour is the least number.
ONEPASS_ALSO_IN_C(kRound, u32v round_to_float8(f32v x, int fraction, int bias, unsigned overflow) {
  const int dropped = 23 - fraction;
  const u32v magnitude = as_words(x) & 0x7fffffff;
  const u32v tiny = mask_of(magnitude < (128U - bias) << 23);
  const u32v odd = (fraction == 0 ? ~tiny : magnitude >> dropped) & 1;
  const u32v nearest = (magnitude - ((127 - bias) << 23) + ((1 << (dropped - 1)) - 1) + odd) >> dropped;
  const u32v huge = mask_of(nearest > overflow);
  const u32v normal = (huge & overflow) | (~huge & nearest);
  if (fraction == 0) return normal;
  const u32v subnormal = as_words(as_floats(magnitude) + (float)(1 << (24 - bias - fraction))) & 0x7f;
  return (as_words(x) >> 24 & 0x80) | (mask_of(x != x) & 0x7f) | (tiny & subnormal) | (~tiny & normal);
})
// clang-format on

inline float widen(uint32_t bits, DType t) {
  const Format& format = format_of(t);
  return widen_float8(bits, format.fraction, format.bias, format.greatest);
}

inline uint32_t round(float x, DType t) {
  const Format& format = format_of(t);
  return round_to_float8(x, format.fraction, format.bias, format.overflow);
}

}  // namespace onepass::float8
