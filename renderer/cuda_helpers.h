#pragma once

#include <array>

#include "renderer/expressions.h"
#include "uop/float8.h"

namespace onepass {

/// All that a kernel needs beyond the language: NVRTC has no headers.
// clang-format off
inline constexpr auto kCudaHelpers = std::to_array<Helper>({
{"HELPER", "#define HELPER __device__ __forceinline__"},
{"EACH", R"(#define EACH(lanes) _Pragma("unroll") for (int i = 0; i < lanes; ++i))"},
{"ONCE(", "#define ONCE(...) { constexpr int i = 0; __VA_ARGS__ }"},
{"TWICE(", "#define TWICE(...) ONCE(__VA_ARGS__) { constexpr int i = 1; __VA_ARGS__ }"},
{"LOOP", R"(#define LOOP _Pragma("unroll 1") for)"},
{"INFINITY", "#define INFINITY __int_as_float(0x7f800000)"},
{"NAN", "#define NAN __int_as_float(0x7fffffff)"},
{"half_bits", "typedef unsigned short half_bits;"},
{"BIT_CAST", R"(template <class To, class From> HELPER To bit_cast(From x) { To y; memcpy(&y, &x, sizeof y); return y; }
#define BIT_CAST(To, From, x) bit_cast<To, From>(x))"},
{"Packed", R"(template <class T, int N> struct Packed {
  static constexpr int kBits = 8 * sizeof(T), kPerWord = 32 / kBits;
  unsigned word[N / kPerWord];
  HELPER T operator[](int i) const { return (T)(word[i / kPerWord] >> i % kPerWord * kBits); }
  HELPER void set(int i, T x) {
    const int shift = i % kPerWord * kBits;
    const unsigned field = ((1u << kBits) - 1) << shift;
    word[i / kPerWord] = word[i / kPerWord] & ~field | (unsigned)x << shift & field;
  }
};)"},
{"load<", R"(template <class Word, class Vector> HELPER void load(Vector& v, const void* from) {
  Word words[sizeof v / sizeof(Word)];
  EACH(sizeof v / sizeof(Word)) words[i] = ((const Word*)from)[i];
  memcpy(&v, words, sizeof v);
})"},
{"store<", R"(template <class Word, class Vector> HELPER void store(const Vector& v, void* to) {
  Word words[sizeof v / sizeof(Word)];
  memcpy(words, &v, sizeof v);
  EACH(sizeof v / sizeof(Word)) ((Word*)to)[i] = words[i];
})"},
// The grid has one dimension, so this adds 0; but neither the compiler nor the assembler can know that.
{"keep(", "HELPER unsigned keep(unsigned x) { return x + blockIdx.y; }"},

{"from_bf16", "HELPER float from_bf16(half_bits x) { return __uint_as_float((unsigned)x << 16); }"},
{"from_f16", R"(HELPER float from_f16(half_bits x) {
  float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y;
})"},
{"to_bf16", R"(HELPER half_bits to_bf16(float x) {
  half_bits y; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y;
})"},
{"to_f16", R"(HELPER half_bits to_f16(float x) {
  half_bits y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y;
})"},
{"unpack_bf16", R"(template <class Vector> HELPER float unpack_bf16(const Vector& v, int i) {
  return __uint_as_float(i % 2 ? v.word[i / 2] & 0xffff0000u : v.word[i / 2] << 16);
})"},
{"unpack_f16", R"(template <class Vector> HELPER float unpack_f16(const Vector& v, int i) {
  float low, high;
  asm("{ .reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
      : "=f"(low), "=f"(high) : "r"(v.word[i / 2]));
  return i % 2 ? high : low;
})"},
{"round_two_bf16", R"(HELPER unsigned round_two_bf16(float low, float high) {
  unsigned y; asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(y) : "f"(high), "f"(low)); return y;
})"},
{"round_two_f16", R"(HELPER unsigned round_two_f16(float low, float high) {
  unsigned y; asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(y) : "f"(high), "f"(low)); return y;
})"},
{"u32v", R"(typedef float f32v;
typedef unsigned u32v;
#define mask_of(condition) ((condition) ? ~0u : 0u)
#define as_floats __uint_as_float
#define as_words __float_as_uint)"},
{"widen_float8", float8::kWiden},
{"round_to_float8", float8::kRound},
// From sm_89 on there are instructions for pairs of e4m3 and e5m2; before it, `slowly` converts one. They always
// saturate, so what is `too_large` takes the next code, an infinity. They drop the sign of a NaN.
{"UNPACK_FLOAT8", R"(#if __CUDA_ARCH__ >= 890
#define UNPACK_FLOAT8(name, v, i, slowly) [](unsigned word, int lane) { Packed<half_bits, 2> pair; \
  asm("cvt.rn.f16x2." #name "x2 %0, %1;" : "=r"(pair.word[0]) : "h"((half_bits)(word >> lane / 2 * 16))); \
  return unpack_f16(pair, lane % 2); }(v.word[i / 4], i % 4)
#else
#define UNPACK_FLOAT8(name, v, i, slowly) slowly
#endif)"},
{"ROUND_FOUR", R"(#if __CUDA_ARCH__ >= 890
#define ROUND_FOUR(name, too_large, slowly) [](float a, float b, float c, float d) { unsigned y; \
  asm("{ .reg .b16 p, q; cvt.rn.satfinite." #name "x2.f32 p, %2, %1; cvt.rn.satfinite." #name "x2.f32 q, %4, %3; " \
      "mov.b32 %0, {p, q}; }" : "=r"(y) : "f"(a), "f"(b), "f"(c), "f"(d)); \
  const float all[] = {a, b, c, d}; \
  EACH(4) if (const float x = all[i]; too_large) y += 1 << 8 * i; \
  const auto tops = [](float p, float q) { return __byte_perm(__float_as_uint(p), __float_as_uint(q), 0x7373); }; \
  return y | __byte_perm(tops(a, b), tops(c, d), 0x5410) & 0x80808080; }
#else
#define ROUND_FOUR(name, too_large, slowly) [](float a, float b, float c, float d) { \
  const auto one = [](float x) { return slowly; }; \
  return one(a) | one(b) << 8 | one(c) << 16 | one(d) << 24; }
#endif)"},
{"truncate_f32", "HELPER long long truncate_f32(float x) { return x == x ? __float2ll_rz(x) : 0; }"},
{"truncate_f64", "HELPER long long truncate_f64(double x) { return x == x ? __double2ll_rz(x) : 0; }"},

{"UNARY", R"(#define UNARY(name, ptx) \
  HELPER float name(float x) { float y; asm(ptx " %0, %1;" : "=f"(y) : "f"(x)); return y; })"},
{"BINARY", R"(#define BINARY(name, T, r, ptx) \
  HELPER T name(T a, T b) { T y; asm(ptx " %0, %1, %2;" : "=" r(y) : r(a), r(b)); return y; })"},
{"max_nan", R"(BINARY(max_nan, float, "f", "max.NaN.f32"))"},
{"min_nan", R"(BINARY(min_nan, float, "f", "min.NaN.f32"))"},
// Arithmetic on two 16-bit floats is a fused multiply-add, which every GPU has. `one` is a pair of ones.
{"PAIRS", R"(#define PAIRS(T, one) \
  BINARY(max_##T, unsigned, "r", "max.NaN." #T) BINARY(min_##T, unsigned, "r", "min.NaN." #T) \
  HELPER unsigned fma_##T(unsigned a, unsigned b, unsigned c) { \
    unsigned y; asm("fma.rn." #T " %0, %1, %2, %3;" : "=r"(y) : "r"(a), "r"(b), "r"(c)); return y; } \
  HELPER unsigned mul_##T(unsigned a, unsigned b) { return fma_##T(a, b, 0x80008000); } \
  HELPER unsigned add_##T(unsigned a, unsigned b) { return fma_##T(a, one, b); } \
  HELPER unsigned sub_##T(unsigned a, unsigned b) { return fma_##T(b, one | 0x80008000, a); } \
  HELPER unsigned neg_##T(unsigned a) { return mul_##T(a, one | 0x80008000); } \
  HELPER unsigned abs_##T(unsigned a) { return mul_##T(a & 0x7fff7fff, one); })"},
{"_bf16x2(", "PAIRS(bf16x2, 0x3f803f80)"},
{"_f16x2(", "PAIRS(f16x2, 0x3c003c00)"},
{"approx_ex2", R"(UNARY(approx_ex2, "ex2.approx.ftz.f32"))"},
{"approx_tanh", R"(UNARY(approx_tanh, "tanh.approx.f32"))"},
{"approx_sqrt", R"(UNARY(approx_sqrt, "sqrt.approx.ftz.f32"))"},
{"approx_rsqrt", R"(UNARY(approx_rsqrt, "rsqrt.approx.ftz.f32"))"},
{"approx_rcp", R"(UNARY(approx_rcp, "rcp.approx.ftz.f32"))"},
{"approx_div", "HELPER float approx_div(float a, float b) { return a * approx_rcp(b); }"},
{"approx_exp", "HELPER float approx_exp(float x) { return approx_ex2(x * 1.442695041f); }"},
{"approx_log1p", "HELPER float approx_log1p(float x) { return __logf(1.0f + x); }"},

// Unlike ?:, it never becomes a branch.
{"pick(", R"(HELPER float pick(bool condition, float a, float b) {
  asm("{ .reg .pred p; setp.ne.b32 p, %1, 0; selp.f32 %0, %0, %2, p; }" : "+f"(a) : "r"((int)condition), "f"(b));
  return a;
})"},
// Near 0, where 1 - 2 / (e^2x + 1) cancels, a minimax polynomial takes over.
{"tanh_near", R"(HELPER float tanh_near(float x) {
  const float z = x * x, p = fmaf(fmaf(fmaf(0.0156125091f, z, -0.0522117317f), z, 0.133131146f), z, -0.333325982f);
  return fmaf(fmaf(p, z, 0.0f), x, x);
}
HELPER float tanh_far(float x) {
  return copysignf(fmaf(approx_rcp(approx_ex2(fabsf(x) * 2.885390082f) + 1.0f), -2.0f, 1.0f), x);
})"},
{"tanh_f32", "HELPER float tanh_f32(float x) { return x * x >= 0.36f ? tanh_far(x) : tanh_near(x); }"},
// Beneath a soft cap, most rows have only arguments near 0.
{"tanh_all", R"(template <int N> HELPER void tanh_all(float (&x)[N]) {
  bool all_near = true;
  EACH(N) all_near &= fabsf(x[i]) < 0.599f;
  if (__builtin_expect(all_near, 1)) { EACH(N) x[i] = tanh_near(x[i]); return; }
  EACH(N) x[i] = pick(x[i] * x[i] >= 0.36f, tanh_far(x[i]), tanh_near(x[i]));
})"},
// The hardware's logarithm is within 3 ulp, except from 1/2 to 2. There, for s = f / (2 + f), log(1 + f) = 2 atanh s
// and 2s = f - sf. A vector with no such element skips that.
{"log_all", R"(template <int N> HELPER void log_all(float (&x)[N]) {
  float y[N];
  bool any_near = false;
  EACH(N) any_near |= fabsf(y[i] = __logf(x[i])) < 0.6932f;
  if (any_near) EACH(N) {
    const float f = x[i] - 1.0f, s = f * approx_rcp(x[i] + 1.0f), z = s * s;
    const float p = fmaf(fmaf(fmaf(0.280724615f, z, 0.279901147f), z, 0.400222003f), z, 0.666664064f);
    y[i] = pick(fabsf(y[i]) < 0.6932f, fmaf(s, fmaf(p, z, -f), f), y[i]);
  }
  EACH(N) x[i] = y[i];
})"},
{"log_f32", "HELPER float log_f32(float x) { float one[1] = {x}; log_all(one); return one[0]; }"},

{"Floats<", "template <int N> struct Floats { float at[N]; };"},
// A Newton step for the reciprocal, and one for the quotient, as in the compiler's own division. That tests the range of
// each element with a branch; this has one for a vector.
{"divide_each", R"(template <int N> __device__ __noinline__ Floats<N> divide_each_slowly(Floats<N> x, Floats<N> d) {
  EACH(N) x.at[i] /= d.at[i];
  return x;
}
template <int N> HELPER void divide_each(float (&x)[N], const float (&d)[N]) {
  Floats<N> q, divisors;
  bool exact = true;
  EACH(N) {
    const float rough = approx_rcp(d[i]), r = fmaf(fmaf(-d[i], rough, 1.0f), rough, rough), guess = x[i] * r;
    q.at[i] = fmaf(fmaf(-guess, d[i], x[i]), r, guess);
    exact &= (fabsf(q.at[i]) >= 0x1p-100f) & (fabsf(x[i]) >= 0x1p-100f);
  }
  if (!exact) {
    EACH(N) q.at[i] = x[i], divisors.at[i] = d[i];
    q = divide_each_slowly(q, divisors);
  }
  EACH(N) x[i] = q.at[i];
})"},
// With r the rounded 1 / d and q the rounded x * r, one Newton step gives the rounded x / d, unless something
// overflows, which leaves a NaN, or underflows. Those vectors take the long way.
{"divide_all", R"(template <int N> __device__ __noinline__ Floats<N> divide_slowly(Floats<N> x, float d, float r, bool ordinary) {
  EACH(N) x.at[i] = ordinary && x.at[i] + x.at[i] == x.at[i] ? x.at[i] * r : x.at[i] / d;
  return x;
}
template <int N> HELPER void divide_all(float (&x)[N], float d) {
  const bool ordinary = fabsf(d) >= 0x1p-40f && fabsf(d) <= 0x1p40f;
  const float r = 1.0f / d;
  Floats<N> q;
  bool exact = ordinary;
  EACH(N) {
    const float guess = x[i] * r;
    q.at[i] = fmaf(fmaf(-guess, d, x[i]), r, guess);
    exact &= fabsf(q.at[i]) >= 0x1p-60f;
  }
  if (__builtin_expect(!exact, 0)) {
    EACH(N) q.at[i] = x[i];
    q = divide_slowly(q, d, r, ordinary);
  }
  EACH(N) x[i] = q.at[i];
})"},

{"in_shared(", "HELPER unsigned in_shared(const void* p) { return (unsigned)__cvta_generic_to_shared(p); }"},
{"fetch<", R"(#define FETCH(cache) asm volatile("cp.async." cache ".shared.global [%0], [%1], %2, %3;" \
  :: "r"(in_shared(to)), "l"(__cvta_generic_to_global(from)), "n"(kBytes), "r"(gate ? kBytes : 0) : "memory")
template <int kBytes> HELPER void fetch(void* to, const void* from, bool gate) {
  if constexpr (kBytes == 16) FETCH("cg"); else FETCH("ca");  // Only the widest can bypass L1.
})"},
{"settle<", R"(template <int kUnderWay> HELPER void settle() {
  asm volatile("cp.async.commit_group; cp.async.wait_group %0;" :: "n"(kUnderWay) : "memory");
})"},
{"FRAGMENT", R"(#define FRAGMENT(name, order) HELPER void name(Packed<half_bits, 8>& v, const void* row) { \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];" \
    : "=r"(v.word[0]), "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3]) : "r"(in_shared(row)) : "memory"); })"},
{"load_fragment", R"(FRAGMENT(load_fragment, ""))"},
{"load_transposed", R"(FRAGMENT(load_transposed, ".trans"))"},
{"WMMA", R"(#define WMMA(name, type) \
  HELPER void name(float (&d)[4], const Packed<half_bits, 8>& a, const Packed<half_bits, 4>& b, const float (&c)[4]) { \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 " \
    "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};" \
    : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]) \
    : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b.word[0]), "r"(b.word[1]), \
      "f"(c[0]), "f"(c[1]), "f"(c[2]), "f"(c[3])); })"},
{"wmma_bf16", R"(WMMA(wmma_bf16, "bf16"))"},
{"wmma_f16", R"(WMMA(wmma_f16, "f16"))"},

// Through a shuffle, the assembler sees that all lanes agree, and keeps what follows from it in uniform registers.
{"warp_number", "HELPER int warp_number() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }"},
{"is_elected", R"(HELPER bool is_elected() {
  unsigned yes; asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(yes)); return yes;
})"},
{"give_registers", R"(template <int kLeft> HELPER void give_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(kLeft));
})"},
{"take_registers", R"(template <int kHeld> HELPER void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(kHeld));
})"},
{"sync_consumers", R"(template <int kThreads> HELPER void sync_consumers() {
  asm volatile("bar.sync 1, %0;" :: "n"(kThreads) : "memory");
})"},
// Each warpgroup waits at a named barrier of its own, at which the one before it only arrives. The assembler would
// move a plain barrier up, ahead of the work that is to come before the turn. A loop stays in place, and this one ends
// at once, since the grid has one dimension.
{"Turns", R"(template <int kWarpgroups> struct Turns {
  int own;
  HELPER Turns() : own(warp_number() / 4) { if (own == kWarpgroups - 1) pass(); }
  HELPER void take() const {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; again: bar.sync %0, 256; @p bra again; }"
                 :: "r"(2 + own), "r"(blockIdx.y) : "memory");
  }
  HELPER void pass() const { asm volatile("bar.arrive %0, 256;" :: "r"(2 + (own + 1) % kWarpgroups) : "memory"); }
};)"},
{"init_barriers", R"(template <int N> HELPER void init_barriers(long long (&barriers)[N], unsigned arrivals) {
  if (threadIdx.x != 0) return;
  EACH(N) asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(in_shared(barriers + i)), "r"(arrivals) : "memory");
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
})"},
{"arrive_here", R"(HELPER void arrive_here(long long* barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" :: "r"(in_shared(barrier)) : "memory");
})"},
{"arrive_at_peer", R"(HELPER void arrive_at_peer(long long* barrier, unsigned rank) {
  asm volatile("{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [a]; }"
               :: "r"(in_shared(barrier)), "r"(rank) : "memory");
})"},
{"announce_bytes", R"(HELPER void announce_bytes(long long* barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(in_shared(barrier)), "r"(bytes) : "memory");
})"},
{"wait_for_phase", R"(HELPER void wait_for_phase(long long* barrier, unsigned parity) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }"
               :: "r"(in_shared(barrier)), "r"(parity) : "memory");
})"},
{"TensorMap", "struct __align__(64) TensorMap { unsigned long long word[16]; };"},
{"fetch_box", R"(#define FETCH_BOX(N, places, spread, mask) asm volatile( \
  "cp.async.bulk.tensor." #N "d.shared::cluster.global.mbarrier::complete_tx::bytes" spread \
  " [%0], [%1, {" places "}], [%2]" mask ";" :: "r"(in_shared(to)), "l"(&map), "r"(in_shared(barrier)), \
  "h"((unsigned short)((1 << kBlocks) - 1)), "r"(at[0]), "r"(at[1]), "r"(at[2 % N]), "r"(at[3 % N]), "r"(at[4 % N]) : "memory")
#define BOX_OF(N, places) template <int kBlocks> \
  HELPER void fetch_box(void* to, const TensorMap& map, long long* barrier, const int (&at)[N]) { \
  if constexpr (kBlocks == 1) FETCH_BOX(N, places, "", ""); else FETCH_BOX(N, places, ".multicast::cluster", ", %3"); }
BOX_OF(2, "%4, %5") BOX_OF(3, "%4, %5, %6") BOX_OF(4, "%4, %5, %6, %7") BOX_OF(5, "%4, %5, %6, %7, %8"))"},
// In units of 16 bytes: where it starts, the distance between panels and that between groups of 8 lines. The top bits
// name the swizzle.
{"describe<", R"(template <unsigned kPanelBytes>
HELPER unsigned long long describe(const half_bits* memory, unsigned stage, unsigned offset) {
  const unsigned low = ((in_shared(memory) & 0x3ffff) >> 4) + (stage >> 3) + (offset >> 3) + ((kPanelBytes >> 4) << 16);
  return low | (1024ull >> 4) << 32 | 1ull << 62;
})"},
// The compiler does not know that wgmma goes on after it is issued. This keeps other uses of its sums on their side.
{"hold_sums", R"(template <int N> HELPER void hold_sums(float (&sums)[N]) {
  EACH(N) asm volatile("" : "+f"(sums[i]) :: "memory");
})"},
{"begin_products", R"(template <int N> HELPER void begin_products(float (&sums)[N]) {
  hold_sums(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
})"},
{"end_products", R"(HELPER void end_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); })"},
{"await_products", R"(template <int kUnderWay> HELPER void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(kUnderWay) : "memory");
})"},

{"cluster_announce", R"(HELPER void cluster_announce() { asm volatile("barrier.cluster.arrive.relaxed.aligned;"); })"},
{"cluster_wait", R"(HELPER void cluster_wait() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); })"},
{"cluster_sync", R"(HELPER void cluster_sync() {
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
})"},

// Programmatic dependent launch.
{"start_next_kernel", R"(HELPER void start_next_kernel() { asm volatile("griddepcontrol.launch_dependents;"); })"},
{"await_previous_kernel", R"(HELPER void await_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); })"},

{"begin_launch", R"(HELPER unsigned begin_launch(long long*& mailbox) {
  const unsigned launch = mailbox[blockIdx.x] + 1;
  mailbox += gridDim.x;
  return launch;
})"},
{"end_launch", R"(HELPER void end_launch(long long* mailbox, unsigned launch) {
  __syncthreads();
  if (threadIdx.x == 0) (mailbox - gridDim.x)[blockIdx.x] = launch;
})"},

// Rounds take turns with two barriers, since a peer can be one round ahead but not two.
{"Inbox", R"(struct Inbox {
  unsigned barriers, round;
  HELPER Inbox() : round(0) {
    __shared__ unsigned long long memory[2];
    barriers = in_shared(memory);
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%0 + 8], 1; "
                   "fence.mbarrier_init.release.cluster;" :: "r"(barriers) : "memory");
    }
  }
  HELPER unsigned barrier() const { return barriers + round % 2 * 8; }
  template <class T> HELPER void send(T* to, unsigned rank, T value) const {
    unsigned words[sizeof value / 4];
    memcpy(words, &value, sizeof value);
    EACH(sizeof value / 4) {
      asm volatile("{ .reg .b32 a, b; mapa.shared::cluster.u32 a, %0, %3; mapa.shared::cluster.u32 b, %2, %3; "
                   "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [a], %1, [b]; }"
                   :: "r"(in_shared(to) + 4 * i), "r"(words[i]), "r"(barrier()), "r"(rank) : "memory");
    }
  }
  HELPER void receive(unsigned bytes) {
    if (threadIdx.x == 0)
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(barrier()), "r"(bytes) : "memory");
    for (unsigned done = 0; !done;) {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(done) : "r"(barrier()), "r"(round / 2 % 2) : "memory");
    }
    ++round;
  }
};)"},

// A cell holds its flag beside its data, so neither side needs a fence.
{"post<", R"(template <class T> HELPER void post(long long* cells, unsigned flag, int lane, T value) {
  constexpr int kCells = sizeof(T) > 4 ? 2 : 1;
  unsigned words[kCells] = {};
  memcpy(words, &value, sizeof value);
  EACH(kCells) {
    const unsigned long long cell = (unsigned long long)flag << 32 | words[i];
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" :: "l"(cells + lane * kCells + i), "l"(cell));
  }
})"},
{"Mail<", R"(template <class T, int N> struct Mail {
  static constexpr int kCells = sizeof(T) > 4 ? 2 : 1;
  unsigned words[N * kCells];
  HELPER Mail(const long long* cells, unsigned flag) {
    for (unsigned arrived = 0; !arrived;) {
      arrived = 1;
      EACH(N * kCells) {
        unsigned long long cell;
        asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(cell) : "l"(cells + i));
        words[i] = cell;
        arrived &= (unsigned)(cell >> 32) == flag;
      }
    }
  }
  HELPER T operator[](int lane) const { T value; memcpy(&value, words + lane * kCells, sizeof value); return value; }
};)"},
});
// clang-format on

}  // namespace onepass
