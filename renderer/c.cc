#include <array>

#include "renderer/printer.h"
#include "renderer/render.h"

namespace onepass {
namespace {

// The conversions and the exponential have no branches or calls, so that the loops around them vectorise.
// clang-format off
constexpr auto kHelpers = std::to_array<Helper>({
{"", "#include <math.h>\n#include <stdint.h>\n#include <string.h>"},
{"HELPER", "#define HELPER static inline __attribute__((always_inline))"},
{"EACH", R"(#define EACH(lanes) _Pragma("omp simd") for (int i = 0; i < lanes; ++i))"},
{"LOOP", "#define LOOP for"},
{"half_bits", "typedef unsigned short half_bits;"},
{"BIT_CAST", "#define BIT_CAST(To, From, x) ((union { From from; To to; }){x}).to"},
{"bits_of", "HELPER unsigned bits_of(float x) { unsigned y; memcpy(&y, &x, 4); return y; }"},
{"float_of", "HELPER float float_of(unsigned x) { float y; memcpy(&y, &x, 4); return y; }"},
{"from_bf16", "HELPER float from_bf16(half_bits x) { return float_of((unsigned)x << 16); }"},
{"to_bf16", R"(HELPER half_bits to_bf16(float x) {
  const unsigned bits = bits_of(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
})"},
{"from_f16", R"(HELPER float from_f16(half_bits x) {
  const int magnitude = x & 0x7fff;
  const unsigned normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224 << 23 : 112 << 23);
  return float_of((magnitude < 0x400 ? bits_of(magnitude * 0x1p-24f) : normal) | (unsigned)(x & 0x8000) << 16);
})"},
{"to_f16", R"(HELPER half_bits to_f16(float x) {
  const int magnitude = bits_of(x) & 0x7fffffff;
  const int normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const int subnormal = bits_of(fabsf(x) + 0.5f) - bits_of(0.5f);  /* The last place of 0.5f is 2^-24. */
  const int rounded = magnitude < 113 << 23 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
  return x != x ? 0x7fff : rounded | (bits_of(x) >> 16 & 0x8000);
})"},
{"truncate_f", R"(HELPER long long truncate_f64(double x) {
  return x != x ? 0 : x >= 0x1p63 ? INT64_MAX : x < -0x1p63 ? INT64_MIN : (long long)x;
}
#define truncate_f32 truncate_f64)"},
{"rsqrt", "#define rsqrt(x) (1.0 / sqrt(x))\n#define rsqrtf(x) (1.0f / sqrtf(x))"},
{"exp10", "double exp10(double);\nfloat exp10f(float);"},
{"simd_exp", R"(HELPER float simd_exp(float x) {
  const float bounded = x < -104.0f ? -104.0f : x > 89.0f ? 89.0f : x;
  const float shifted = fmaf(bounded, 1.442695041f, 0x1.8p23f);  /* The nearest integer n is in the low bits. */
  const float n = shifted - 0x1.8p23f;
  const float r = fmaf(n, -1.42860677e-6f, fmaf(n, -0.693145752f, bounded));
  float p = fmaf(r, 1.0f / 5040, 1.0f / 720);
  p = fmaf(fmaf(fmaf(fmaf(p, r, 1.0f / 120), r, 1.0f / 24), r, 1.0f / 6), r, 0.5f);
  p = fmaf(fmaf(p, r, 1.0f), r, 1.0f);
  const int whole = (int)(bits_of(shifted) - bits_of(0x1.8p23f)), half = whole >> 1;
  return p * float_of((unsigned)(half + 127) << 23) * float_of((unsigned)(whole - half + 127) << 23);
})"},
});
// clang-format on

class CPrinter final : public Printer {
 public:
  using Printer::Printer;

 private:
  [[nodiscard]] std::span<const Helper> helpers() const override { return kHelpers; }
  // A mask as wide as the floats that it selects needs no shuffling.
  [[nodiscard]] const char* type(DType dtype) const override {
    return dtype == DType::Bool ? "int" : Printer::type(dtype);
  }

  [[nodiscard]] std::string kernel(const std::string& body) const override {
    std::string parameters;
    std::string unpacked;
    std::string arguments;
    for (size_t i = 0; i < program_.params.size(); ++i) {
      const UOp& u = program_.params[i];
      absl::StrAppend(&parameters, ", ", parameter(u));
      absl::StrAppend(&unpacked, "  ", parameter(u), "; memcpy((void*)&", name(u), ", args + ", i, ", sizeof ", name(u),
                      ");\n");
      absl::StrAppend(&arguments, ", ", name(u));
    }
    return absl::StrCat(
        "HELPER void run_block(idx block, idx phase", parameters, ") {\n", body, "}\n\nvoid ", program_.name,
        "(const uint64_t* args, int64_t first_block, int64_t end_block, int phase) {\n", unpacked,
        "  for (int64_t block = first_block; block < end_block; ++block) run_block(block, phase", arguments, ");\n}\n");
  }

  [[nodiscard]] std::string special_expression(const UOp& u, std::span<const std::string> x) const override {
    return u.is(Op::Exp) && u.dtype() == DType::Float32 ? absl::StrCat("simd_exp(", x[0], ")") : "";
  }

  // An earlier phase has ended before a later one begins, so a mailbox is plain memory.
  void print_mail(const UOp& u) {
    const UOp& value = u.is(Op::Post) ? u.src(2) : u;
    const std::string lane = value.size() == 1 ? "" : absl::StrCat(" + i * ", cells_of(value.dtype()));
    const std::string cell = absl::StrCat("*(", type(value.dtype()), "*)(", address(u.src(0), u.src(1)), lane, ")");
    const std::string declaration = u.is(Op::Await) ? declare(u) : "";
    line(declaration, when(u.src().back()), "{ ", each(value.size()),
         u.is(Op::Post) ? absl::StrCat(cell, " = ", at(value), ";") : assign(u, cell), " }");
  }

  bool print_special(const UOp& u) override {
    if (u.is(Op::Special)) {
      alias(u, u.arg<arg::Special>() == arg::Special::Block ? "block" : "phase");
    } else if (u.is(Op::Post) || u.is(Op::Await)) {
      print_mail(u);
    } else if (u.is(Op::Load) && u.size() > 1 && u.src(1).size() == 1 && u.src(2).size() == 1) {
      const std::string declaration = declare(u);
      line(declaration, when(u.src(2)), "memcpy(", name(u), ", ", address(u.src(0), u.src(1)), ", sizeof ", name(u),
           ");");
    } else if (u.is(Op::Store) && u.src(2).size() > 1 && u.src(1).size() == 1 && u.src(3).size() == 1) {
      line(when(u.src(3)), "memcpy(", address(u.src(0), u.src(1)), ", ", name(u.src(2)), ", sizeof ", name(u.src(2)),
           ");");
    } else {
      return false;
    }
    return true;
  }
};

}  // namespace

std::string render_c(const Program& program) { return CPrinter(program).print(); }

}  // namespace onepass
