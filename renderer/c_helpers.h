#pragma once

#include <array>

#include "renderer/c_math.h"
#include "uop/float8.h"

namespace onepass {

/// What generated C may call, once LANES and EACH_LANE are defined. It includes no header, since parsing one takes
/// longer than compiling most kernels.
///
/// Vectors are those of GCC and Clang. Each x86 builtin has a portable form beside it that gives the same values; Clang
/// finds the instruction by itself, except for masks.
// clang-format off
inline constexpr auto kCBasics = std::to_array<Helper>({
{"", R"(#define HELPER static inline __attribute__((always_inline))
#define VECTOR(name, T) typedef T name __attribute__((vector_size(LANES * sizeof(T))))
VECTOR(i8v, signed char); VECTOR(i16v, short); VECTOR(i32v, int); VECTOR(i64v, long long); VECTOR(idxv, idx);
VECTOR(u8v, unsigned char); VECTOR(u16v, unsigned short); VECTOR(u32v, unsigned); VECTOR(u64v, unsigned long long);
VECTOR(f32v, float); VECTOR(f64v, double);
#define READ(T, from) ({ T read; __builtin_memcpy(&read, from, sizeof read); read; }))"},
{"WRITE", "#define WRITE(to, x) ({ const __auto_type written = x; __builtin_memcpy(to, &written, sizeof written); })"},
{"half_bits", "typedef unsigned short half_bits;"},
{"INFINITY", "#define INFINITY __builtin_inff()"},
{"NAN", "#define NAN __builtin_nanf(\"\")"},
{"BIT_CAST", "#define BIT_CAST(To, From, x) ((union { From from; To to; }){x}).to"},
// Hides where a scalar came from. GCC 12 merges a cast that loses something with a cast back: a double that went by way
// of a float keeps its digits, and a float that went by way of an integer can be -0. With AVX-512 it also crashes where
// a test of a sign chooses between a vector and zeros.
{"OPAQUE", R"(#define OPAQUE(x) ({ __auto_type hidden = x; __asm__("" : "+r"(hidden)); hidden; }))"},
{"truncate_f", R"(HELPER long long truncate_f64(double x) {
  return x != x ? 0 : x >= 0x1p63 ? __LONG_LONG_MAX__ : x < -0x1p63 ? -__LONG_LONG_MAX__ - 1 : OPAQUE((long long)x);
}
#define truncate_f32 truncate_f64)"},
// Of scalar floats. In two steps it compiles to no branch, which data would mispredict.
{"EXTREME", "#define EXTREME(a, beats, b) ({ const __auto_type winner = a beats b ? a : b; a != a ? a : winner; })"},
{"rsqrt", "#define rsqrt(x) (1.0 / __builtin_sqrt(x))\n#define rsqrtf(x) (1.0f / __builtin_sqrtf(x))"},
{"exp10", "double exp10(double);\nfloat exp10f(float);"},

{"SPLAT", "#define SAME(x, i) x\n#define SPLAT(T, x) (T){EACH_LANE(SAME, x)}"},
{"SHUFFLE", R"(#ifdef __clang__
#define SHUFFLE(Bits, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(Bits, a, b, ...) __builtin_shuffle(a, b, (Bits){__VA_ARGS__})
#endif)"},
{"CONVERT", "#define CONVERT(T, x) __builtin_convertvector(x, T)"},
{"WIDEN", R"(#define LANE(x, i) x[i]
#define WIDEN(x) ({ const __auto_type narrow = x; (i32v){EACH_LANE(LANE, narrow)}; }))"},
{"SELECT", "#define SELECT(T, Bits, mask, a, b) (T)(((Bits)(mask) & (Bits)(a)) | (~(Bits)(mask) & (Bits)(b)))"},
{"LANEWISE", R"(#define LANEWISE(T, value) ({ T lanes; for (int i = 0; i < LANES; ++i) lanes[i] = value; lanes; }))"},
{"UNROLLED", R"(#define UNROLLED _Pragma("GCC unroll 16") for (int i = 0; i < LANES; ++i))"},
{"X86_LANES", R"(#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__) && (LANES < 16 || defined(__AVX512DQ__))
#define X86_LANES LANES
#else
#define X86_LANES 0
#endif
#ifdef __clang__
#define GCC_X86_LANES 0
#else
#define GCC_X86_LANES X86_LANES
#endif)"},

{"lanes_on", R"(HELPER unsigned lanes_on(i32v mask) {
#if X86_LANES == 16
  return (unsigned short)__builtin_ia32_cvtd2mask512(mask);
#elif X86_LANES == 8
  return __builtin_ia32_movmskps256((f32v)mask);
#elif X86_LANES == 4
  return __builtin_ia32_movmskps((f32v)mask);
#else
  unsigned bits = 0;
  for (int i = 0; i < LANES; ++i) bits |= mask[i] & 1 << i;
  return bits;
#endif
})"},
{"ALL_ON", "#define ALL_ON(mask) __builtin_expect(lanes_on(mask) == (1 << LANES) - 1, 1)"},
{"EACH_ON", R"(#define EACH_ON(mask) \
  for (unsigned left = lanes_on(mask), i; left != 0 && (i = __builtin_ctz(left), 1); left &= left - 1))"},
{"read_words", R"(HELPER f32v read_words(const void* from, i32v mask) {
#if X86_LANES == 16
  return __builtin_ia32_loadups512_mask(from, (f32v){0}, lanes_on(mask));
#elif X86_LANES == 8
  return __builtin_ia32_maskloadps256(from, mask);
#elif X86_LANES == 4
  return __builtin_ia32_maskloadps(from, mask);
#else
  if (ALL_ON(mask)) return READ(f32v, from);
  f32v words = {0};
  EACH_ON(mask) words[i] = READ(float, (const float*)from + i);
  return words;
#endif
})"},
{"write_words", R"(HELPER void write_words(void* to, f32v words, i32v mask) {
#if X86_LANES == 16
  __builtin_ia32_storeups512_mask(to, words, lanes_on(mask));
#elif X86_LANES == 8
  if (ALL_ON(mask)) WRITE(to, words);  /* AMD's masked stores are slow. */
  else __builtin_ia32_maskstoreps256(to, mask, words);
#else
  if (ALL_ON(mask)) WRITE(to, words);
  else EACH_ON(mask) WRITE((float*)to + i, words[i]);
#endif
})"},

{"filled", "HELPER f32v filled(float x) { return SPLAT(f32v, x); }"},
// GCC turns SELECT into three instructions, and takes exponential time over a chain of its builtin for this one.
{"choose", R"(HELPER f32v choose(i32v mask, f32v a, f32v b) {
#if GCC_X86_LANES == 8
  __asm__("vblendvps %3, %1, %2, %0" : "=x"(a) : "x"(a), "x"(b), "x"(mask));
  return a;
#else
  return SELECT(f32v, i32v, mask, a, b);
#endif
})"},
{"fused_mul_add", R"(HELPER f32v fused_mul_add(f32v a, f32v b, f32v c) {
#if GCC_X86_LANES == 16
  return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4);
#elif GCC_X86_LANES == 8
  return __builtin_ia32_vfmaddps256(a, b, c);
#elif GCC_X86_LANES == 4
  return __builtin_ia32_vfmaddps(a, b, c);
#else
  return LANEWISE(f32v, __builtin_fmaf(a[i], b[i], c[i]));
#endif
})"},
{"MAD", R"(#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define MAD_IS_FUSED
#define MAD fused_mul_add
#else
#define MAD(a, b, c) ((a) * (b) + (c))
#endif)"},
// These two give b if either is NaN.
{"larger", R"(HELPER f32v larger(f32v a, f32v b) {
#if GCC_X86_LANES == 16
  return __builtin_ia32_maxps512_mask(a, b, a, -1, 4);
#elif GCC_X86_LANES == 8
  return __builtin_ia32_maxps256(a, b);
#elif GCC_X86_LANES == 4
  return __builtin_ia32_maxps(a, b);
#else
  return choose(a > b, a, b);
#endif
})"},
{"smaller", R"(HELPER f32v smaller(f32v a, f32v b) {
#if GCC_X86_LANES == 16
  return __builtin_ia32_minps512_mask(a, b, a, -1, 4);
#elif GCC_X86_LANES == 8
  return __builtin_ia32_minps256(a, b);
#elif GCC_X86_LANES == 4
  return __builtin_ia32_minps(a, b);
#else
  return choose(a < b, a, b);
#endif
})"},
{"max_f32v", "HELPER f32v max_f32v(f32v a, f32v b) { return choose(a != a, a, larger(a, b)); }"},
{"min_f32v", "HELPER f32v min_f32v(f32v a, f32v b) { return choose(a != a, a, smaller(a, b)); }"},

{"mask_of", "#define mask_of(condition) (u32v)(condition)"},
{"as_floats", "#define as_floats(x) (f32v)(x)"},
{"as_words", "#define as_words(x) (u32v)(x)"},
{"widen_bf16", half::kWidenBf16},
{"round_to_bf16", half::kRoundToBf16},
{"widen_f16", half::kWidenF16},
{"round_to_f16", half::kRoundToF16},
{"widen_float8", float8::kWiden},
{"round_to_float8", float8::kRound},
{"from_bf16v", "HELPER f32v from_bf16v(u16v x) { return widen_bf16((u32v)WIDEN(x)); }"},
{"to_bf16v", "HELPER u16v to_bf16v(f32v x) { return CONVERT(u16v, round_to_bf16(x)); }"},
{"from_f16v", R"(HELPER f32v from_f16v(u16v x) {
#if GCC_X86_LANES == 16
  return __builtin_ia32_vcvtph2ps512_mask((i16v)x, (f32v){0}, -1, 4);
#elif GCC_X86_LANES == 8
  return __builtin_ia32_vcvtph2ps256((i16v)x);
#else
  return widen_f16((u32v)WIDEN(x));
#endif
})"},
{"to_f16v", R"(HELPER u16v to_f16v(f32v x) {
#if GCC_X86_LANES == 16
  return (u16v)__builtin_ia32_vcvtps2ph512_mask(x, 0, (i16v){0}, -1);
#elif GCC_X86_LANES == 8
  return (u16v)__builtin_ia32_vcvtps2ph256(x, 0);
#else
  return CONVERT(u16v, round_to_f16(x));
#endif
})"},
{"magnitude_of", "HELPER f32v magnitude_of(f32v x) { return (f32v)((i32v)x & 0x7fffffff); }"},
{"TRUNCATED", R"(#define TRUNCATED(T, x) \
  (ALL_ON(magnitude_of(CONVERT(f32v, x)) < 0x1p31f) ? CONVERT(T, CONVERT(i32v, x)) : LANEWISE(T, truncate_f64(x[i]))))"},
});
// clang-format on

inline constexpr auto kCHelpers = joined(kCBasics, kCMath);

}  // namespace onepass
