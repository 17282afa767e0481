#pragma once

#include <array>

#include "renderer/expressions.h"

namespace onepass {

/// The math functions of generated C, on the vectors of renderer/c_helpers.h.
// clang-format off
inline constexpr auto kCMath = std::to_array<Helper>({
{"with_sign_of", "HELPER f32v with_sign_of(f32v y, f32v x) { return (f32v)((u32v)y | (u32v)x & 0x80000000); }"},
// 2^n e^r. Adding 1.5 * 2^23 has rounded n to an integer, and left it in the low bits of `shifted`.
{"scaled_exp", R"(HELPER f32v scaled_exp(f32v shifted, f32v r) {
  f32v p = MAD(MAD(MAD(r, filled(1.0f / 5040), filled(1.0f / 720)), r, filled(1.0f / 120)), r, filled(1.0f / 24));
  p = MAD(MAD(MAD(MAD(p, r, filled(1.0f / 6)), r, filled(0.5f)), r, filled(1.0f)), r, filled(1.0f));
  const u32v whole = (u32v)shifted - (u32v)filled(0x1.8p23f), half = (u32v)((i32v)whole >> 1);
  return p * (f32v)((half + 127) << 23) * (f32v)((whole - half + 127) << 23);
})"},
{"exp_f32v", R"(HELPER f32v exp_f32v(f32v x) {
  x = smaller(filled(89.0f), larger(filled(-104.0f), x));
  const f32v shifted = MAD(x, filled(1.442695041f), filled(0x1.8p23f)), n = shifted - 0x1.8p23f;
  return scaled_exp(shifted, MAD(n, filled(-1.42860677e-6f), MAD(n, filled(-0.693145752f), x)));
})"},
{"exp2_f32v", R"(HELPER f32v exp2_f32v(f32v x) {
  x = smaller(filled(129.0f), larger(filled(-151.0f), x));
  const f32v shifted = x + 0x1.8p23f;
  return scaled_exp(shifted, (x - (shifted - 0x1.8p23f)) * 0.693147181f);
})"},
{"exp_f64v", R"(HELPER f64v exp_f64v(f64v x) {
  x = SELECT(f64v, i64v, x < -746.0, SPLAT(f64v, -746.0), SELECT(f64v, i64v, x > 710.0, SPLAT(f64v, 710.0), x));
  const f64v shifted = x * 1.4426950408889634 + 0x1.8p52, n = shifted - 0x1.8p52;
  const f64v r = x - n * 0x1.62e42feep-1 - n * 1.9082149292705877e-10, r2 = r * r, r4 = r2 * r2;
  const f64v low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  const f64v middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const f64v high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  const u64v biased = (u64v)shifted - (u64v)SPLAT(f64v, 0x1.8p52 - 2046), half = biased >> 1;
  return (1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))) * (f64v)(half << 52) * (f64v)((biased - half) << 52);
})"},
// 2 e^r times 2^(n - 1), whose exponent field reaches 0, for results below 2^-125.5, but never 255.
{"exp_roughly", R"(HELPER f32v exp_roughly(f32v x) {
  x = smaller(filled(89.0f), larger(filled(-87.5f), x));
  const f32v shifted = MAD(x, filled(1.442695041f), filled(0x1.8p23f + 126)), n = shifted - (0x1.8p23f + 126);
#ifdef MAD_IS_FUSED
  const f32v r = MAD(n, filled(-0.693147181f), x);
#else
  const f32v r = x - n * 0.693145752f - n * 1.42860677e-6f;
#endif
  f32v p = MAD(MAD(r, filled(0.016580567f), filled(0.083796196f)), r, filled(0.33335274f));
  p = MAD(MAD(MAD(p, r, filled(0.99998295f)), r, filled(1.9999994f)), r, filled(2.0f));
  return p * (f32v)((u32v)shifted << 23);
})"},
// x = 2^n (1 + f), with 1 + f within a factor of sqrt 2 of 1. For s = f / (2 + f), log(1 + f) = 2 atanh s and 2s = f - sf.
// A base of 0 stands for e.
{"logarithm", R"(HELPER f32v logarithm(f32v x, int base) {
  const i32v subnormal = x < 0x1p-126f;
  const u32v bits = (u32v)choose(subnormal, x * 0x1p23f, x);
  const i32v exponent = (i32v)(bits - (u32v)filled(0.707106781f)) >> 23;
  const f32v n = CONVERT(f32v, exponent - (subnormal & 23)), f = (f32v)(bits - ((u32v)exponent << 23)) - 1.0f;
  const f32v s = f / (f + 2.0f), z = s * s;
  const f32v p = MAD(MAD(MAD(z, filled(2.0f / 9), filled(2.0f / 7)), z, filled(2.0f / 5)), z, filled(2.0f / 3));
  const f32v q = MAD(p, z, -f), small = MAD(s * q, filled(0.434294482f), MAD(f, filled(-1.01031e-8f), n * 4.60503898e-6f));
  const f32v y = base == 2    ? MAD(MAD(s, q, f), filled(1.442695041f), n)
                 : base == 10 ? MAD(n, filled(0.301025391f), MAD(f, filled(0.434294492f), small))
                              : MAD(n, filled(0.693145752f), f + MAD(s, q, n * 1.42860677e-6f));
  return choose(x > 0.0f, choose(x < INFINITY, y, x), choose(x == 0.0f, filled(-INFINITY), filled(NAN)));
})"},
{"log_f32v", "HELPER f32v log_f32v(f32v x) { return logarithm(x, 0); }"},
{"log2_f32v", "HELPER f32v log2_f32v(f32v x) { return logarithm(x, 2); }"},
{"log10_f32v", "HELPER f32v log10_f32v(f32v x) { return logarithm(x, 10); }"},
// The second term makes up for the rounding of 1 + x.
{"log1p_f32v", R"(HELPER f32v log1p_f32v(f32v x) {
  const f32v u = x + 1.0f, y = log_f32v(u);
  return choose(u == 1.0f, x, choose(magnitude_of(y) < INFINITY, y + (x - (u - 1.0f)) / u, y));
})"},
// Near 0, where 1 - 2 / (e^2x + 1) cancels, Lambert's continued fraction takes over.
{"tanh_f32v", R"(HELPER f32v tanh_f32v(f32v x) {
  const f32v a = magnitude_of(x), z = a * a;
  const i32v near = a < 1.0f;
  const f32v above = choose(near, a * z * MAD(z + 189.0f, z, filled(3465.0f)), filled(2.0f));
  const f32v below = choose(near, MAD(MAD(z + 210.0f, z, filled(4725.0f)), z, filled(10395.0f)), exp_f32v(a + a) + 1.0f);
  return with_sign_of(choose(near, a, filled(1.0f)) - above / below, x);
})"},
// Each side of 1 has a minimax polynomial: of erf(x) / x - 1, and of log(1 - erf(x)) / x.
{"erf_f32v", R"(HELPER f32v erf_f32v(f32v x) {
  const f32v a = smaller(filled(4.0f), magnitude_of(x)), z = a * a;
  f32v p = MAD(MAD(MAD(z, filled(7.85381271e-5f), filled(-8.01017974e-4f)), z, filled(0.00518832635f)), z, filled(-0.026853811f));
  p = MAD(MAD(MAD(p, z, filled(0.112835854f)), z, filled(-0.37612626f)), z, filled(0.128379166f));
  f32v q = MAD(MAD(a, filled(2.10182989e-4f), filled(-0.00318312482f)), a, filled(0.0227861106f));
  q = MAD(MAD(MAD(q, a, filled(-0.105096713f)), a, filled(-0.635846376f)), a, filled(-1.12847555f));
  return with_sign_of(choose(a < 1.0f, MAD(p, a, a), 1.0f - exp_roughly(q * a)), x);
})"},
// |x| = n pi / 2 + r, with pi / 2 in three parts. `turn` adds a quarter turn, for the cosine. Huge angles go to the C
// library.
{"sine_of", R"(HELPER f32v sine_of(f32v x, int turn) {
  const f32v a = magnitude_of(x), shifted = MAD(a, filled(0.636619772f), filled(0x1.8p23f)), n = shifted - 0x1.8p23f;
  f32v r = fused_mul_add(n, filled(0x1.777a5cp-25f), fused_mul_add(n, filled(-0x1.921fb6p0f), a));
  r = fused_mul_add(n, filled(0x1.ee59dap-50f), r);
  const f32v z = r * r, p = MAD(MAD(z, filled(-1.9516793e-4f), filled(0.00833217427f)), z, filled(-0.166666552f));
  const f32v q = MAD(MAD(MAD(z, filled(2.4382909e-5f), filled(-0.0013886675f)), z, filled(0.0416666195f)), z, filled(-0.5f));
  const u32v quadrant = (u32v)shifted + turn, sign = (quadrant & 2) << 30 ^ (turn ? (u32v){0} : (u32v)x ^ (u32v)a);
  f32v y = (f32v)((u32v)choose((quadrant & 1) != 0, MAD(q, z, filled(1.0f)), MAD(p * z, r, r)) ^ sign);
  if (!ALL_ON(a < 0x1p15f)) EACH_ON(a >= 0x1p15f) y[i] = turn ? __builtin_cosf(x[i]) : __builtin_sinf(x[i]);
  return y;
})"},
{"sin_f32v", "HELPER f32v sin_f32v(f32v x) { return sine_of(x, 0); }"},
{"cos_f32v", "HELPER f32v cos_f32v(f32v x) { return sine_of(x, 1); }"},
// Exact: a quotient below 2^23 is right or one too high, and neither leaves a rest that needs rounding.
{"fmod_f32v", R"(HELPER f32v fmod_f32v(f32v x, f32v y) {
  const f32v a = magnitude_of(x), b = magnitude_of(y), ratio = a / b;
  const i32v is_plain = (ratio < 0x1p23f) & (b < INFINITY);
  const f32v rest = fused_mul_add(-CONVERT(f32v, CONVERT(i32v, smaller(ratio, filled(0x1p23f)))), b, a);
  f32v r = with_sign_of(choose(rest < 0.0f, rest + b, rest), x);
  if (!ALL_ON(is_plain)) EACH_ON(~is_plain) r[i] = __builtin_fmodf(x[i], y[i]);
  return r;
})"},
});
// clang-format on

}  // namespace onepass
