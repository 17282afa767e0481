#include "renderer/cuda_elementwise.h"

#include <absl/strings/str_join.h>

#include "renderer/expressions.h"
#include "uop/float8.h"

namespace onepass {
namespace {

/// So many lanes are worth a branch that only some data lets them take.
constexpr int kLongVector = 16;

/// The helper or intrinsic for an op on float32; null where the C library's function or an operator will do.
const char* float32_function(const UOp& u) {
  if (u.is(Op::Max) || u.is(Op::Min)) return u.is(Op::Max) ? "max_nan" : "min_nan";
  if (!u.is_fast()) return u.is(Op::Tanh) ? "tanh_f32" : u.is(Op::Log) ? "log_f32" : nullptr;
  switch (u.op()) {
    case Op::Exp: return "approx_exp";
    case Op::Exp2: return "approx_ex2";
    case Op::Exp10: return "__exp10f";
    case Op::Log: return "__logf";
    case Op::Log2: return "__log2f";
    case Op::Log10: return "__log10f";
    case Op::Log1p: return "approx_log1p";
    case Op::Sin: return "__sinf";
    case Op::Cos: return "__cosf";
    case Op::Tan: return "__tanf";
    case Op::Tanh: return "approx_tanh";
    case Op::Sqrt: return "approx_sqrt";
    case Op::Rsqrt: return "approx_rsqrt";
    case Op::Div: return "approx_div";
    default: return nullptr;
  }
}

/// One word of a packed vector, or of a scalar that fills one.
std::string word(const CudaValues& out, const UOp& u) {
  if (u.size() > 1) return absl::StrCat(out.name(u), ".word[i]");
  return absl::StrCat(size_of(u.dtype()) == 2 ? "0x10001u * (unsigned short)" : "0x1010101u * (unsigned char)",
                      out.at(u));
}

/// Whether it is an 8-bit float that a GPU may have instructions for.
bool has_conversions(DType t) { return is_float8(t) && float8::format_of(t).fraction > 0; }

/// Four lanes of `x` as one word of such floats.
std::string rounded_word(const CudaValues& out, const UOp& x, DType dtype) {
  const float8::Format& format = float8::format_of(dtype);
  const double greatest = decode(format.greatest, dtype);
  const double first_to_overflow = greatest + (greatest - decode(format.greatest - 1, dtype)) / 2;
  const std::string too_large =
      format.overflow == format.greatest ? "false" : absl::StrCat("fabsf(x) >= ", first_to_overflow);
  const auto lane = [&](std::string* text, int i) { text->append(out.at(x, absl::StrCat("(4 * i + ", i, ")"))); };
  return absl::StrCat("ROUND_FOUR(", short_name_of(dtype), ", ", too_large, ", ", rounded_to_float8("x", dtype), ")(",
                      absl::StrJoin({0, 1, 2, 3}, ", ", lane), ")");
}

/// A helper that works on a whole vector, so that it branches only once for its rare cases.
void print_in_place(CudaValues& out, const UOp& u, const char* helper, const std::string& more_arguments = "") {
  const std::string declaration = out.declare(u);
  out.line(declaration, CudaValues::each(u.size()), out.assign(u, out.at(u.src(0))), " ", helper, "(", out.name(u),
           more_arguments, ");");
}

}  // namespace

void print_elementwise(CudaValues& out, const UOp& u) {
  const bool single = u.dtype() == DType::Float32;
  const bool is_accurate_vector = single && !u.is_fast() && u.size() > 1;
  if (is_accurate_vector && u.is(Op::Div) && u.src(1).size() == 1)
    return print_in_place(out, u, "divide_all", ", " + out.at(u.src(1)));
  if (is_accurate_vector && u.is(Op::Div)) {
    std::vector<std::string> divisors;
    for (int lane = 0; lane < u.size(); ++lane) divisors.push_back(out.at(u.src(1), absl::StrCat(lane)));
    return print_in_place(out, u, "divide_each", absl::StrCat(", {", absl::StrJoin(divisors, ", "), "}"));
  }
  if (is_accurate_vector && u.is(Op::Log)) return print_in_place(out, u, "log_all");
  if (is_accurate_vector && u.is(Op::Tanh) && u.size() >= kLongVector) return print_in_place(out, u, "tanh_all");
  if (u.is(Op::Cast) && u.is_fast()) return out.define(u, absl::StrCat("__float2int_rz(", out.at(u.src(0), "$"), ")"));
  if (single && u.is(Op::Cast) && is_half(u.src(0).dtype()) && CudaValues::is_packed(u.src(0))) {
    return out.define(u, absl::StrCat("unpack_", short_name_of(u.src(0).dtype()), "(", out.name(u.src(0)), ", $)"));
  }
  if (const UOp& x = u.src(0); u.is(Op::Cast) && has_conversions(x.dtype()) && CudaValues::is_packed(x)) {
    return out.define(u, absl::StrCat("UNPACK_FLOAT8(", short_name_of(x.dtype()), ", ", out.name(x), ", $, ",
                                      widened_float8(out.at(x, "$"), x.dtype()), ")"));
  }
  std::vector<std::string> operands;
  for (const UOp& source : u.src()) operands.push_back(out.at(source, "$"));
  const char* function = single ? float32_function(u) : nullptr;
  out.define(u, function != nullptr
                    ? absl::StrCat(function, "(", absl::StrJoin(operands, ", "), ")")
                    : c_expression(u, operands, CudaValues::type(u.dtype()), CudaValues::type(u.src(0).dtype())));
}

bool print_words(CudaValues& out, const UOp& u) {
  const UOps& src = u.src();
  const char* half = is_half(u.dtype()) ? short_name_of(u.dtype()) : nullptr;
  const int per_word = 4 / size_of(u.dtype());
  std::string value;
  if (u.is(Op::Keep)) {
    value = absl::StrCat("keep(", word(out, src[0]), ")");
  } else if (u.is(Op::Where) && src[0].size() == 1) {
    value = absl::StrCat(out.at(src[0]), " ? ", word(out, src[1]), " : ", word(out, src[2]));
  } else if (u.is(Op::Gep) && u.arg<arg::Lanes>().step == 1 && u.arg<arg::Lanes>().first % per_word == 0) {
    value = absl::StrCat(out.name(src[0]), ".word[", u.arg<arg::Lanes>().first / per_word, " + i]");
  } else if (half != nullptr && u.op() >= Op::Neg && u.op() <= Op::Min) {
    const std::string second = src.size() > 1 ? ", " + word(out, src[1]) : "";
    value = absl::StrCat(name_of(u.op()), "_", half, "x2(", word(out, src[0]), second, ")");
  } else if (u.is(Op::Max) || u.is(Op::Min)) {
    value = absl::StrCat("__v", name_of(u.op()), is_unsigned(u.dtype()) ? "u" : "s", per_word, "(", word(out, src[0]),
                         ", ", word(out, src[1]), ")");
  } else if (u.is(Op::Or)) {
    value = absl::StrCat(word(out, src[0]), " | ", word(out, src[1]));
  } else if (u.is(Op::Shuffle) && u.arg<arg::Shuffle>() == arg::Shuffle::Xor && src[1].size() == 1) {
    value = absl::StrCat("__shfl_xor_sync(~0u, ", word(out, src[0]), ", ", out.at(src[1]), ")");
  } else if (u.is(Op::Bitcast)) {
    value = word(out, src[0]);
  } else if (half != nullptr && u.is(Op::Cast)) {
    value = absl::StrCat("round_two_", half, "(", out.at(src[0], "(2 * i)"), ", ", out.at(src[0], "(2 * i + 1)"), ")");
  } else if (has_conversions(u.dtype()) && u.is(Op::Cast)) {
    value = rounded_word(out, src[0], u.dtype());
  } else {
    return false;
  }
  const std::string declaration = out.declare(u);
  out.line(declaration,
           CudaValues::repeated(u.size() / per_word, absl::StrCat(out.name(u), ".word[i] = ", value, ";")));
  return true;
}

}  // namespace onepass
