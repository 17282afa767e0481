#include "renderer/expressions.h"

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <array>
#include <charconv>
#include <cmath>

#include "uop/float8.h"

namespace onepass {
namespace {

constexpr auto kExpressionHelpers = std::to_array<Helper>({
    {"quotient", R"(HELPER long long quotient(long long a, long long b) {
  return b == 0 || b == -1 ? (long long)((unsigned long long)a * b) : a / b;
})"},
    {"leftover", "HELPER long long leftover(long long a, long long b) { return b == 0 || b == -1 ? 0 : a % b; }"},
    {"shift_left", R"(HELPER long long shift_left(unsigned long long a, unsigned long long by, int bits) {
  return by < bits ? a << by : 0;
})"},
    {"shift_right", R"(HELPER long long shift_right(long long a, unsigned long long by, int bits) {
  return a >> (by < bits ? by : 63);
})"},
});

const char* infix(Op op, DType dtype) {
  switch (op) {
    case Op::Add: return "+";
    case Op::Sub: return "-";
    case Op::Mul: return "*";
    case Op::Div: return "/";
    case Op::Rem: return is_float(dtype) ? nullptr : "%";
    case Op::And: return "&";
    case Op::Or: return "|";
    case Op::Xor: return "^";
    case Op::Less: return "<";
    case Op::LessEqual: return "<=";
    case Op::Equal: return "==";
    case Op::NotEqual: return "!=";
    default: return nullptr;
  }
}

/// The function of the C library, without its suffix.
const char* libm_name(Op op) {
  switch (op) {
    case Op::Abs: return "fabs";
    case Op::Round: return "rint";
    case Op::Rem: return "fmod";
    case Op::MulAcc: return "fma";
    default: return name_of(op);
  }
}

template <class Float>
std::string shortest(Float value) {
  std::array<char, 32> digits{};
  const std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string conversion(DType from, DType to, const std::string& x, const char* type) {
  if (is_half(from)) return absl::StrCat("from_", short_name_of(from), "(", bare(x), ")");
  if (is_half(to)) return absl::StrCat("to_", short_name_of(to), "(", bare(x), ")");
  if (is_float8(from)) return widened_float8(x, from);
  if (is_float8(to)) return absl::StrCat("((", type, ")", rounded_to_float8(x, to), ")");
  if (to == DType::Bool) return absl::StrCat("(", x, " != 0)");
  if (is_float(from) && !is_float(to))
    return absl::StrCat("((", type, ")truncate_", short_name_of(from), "(", bare(x), "))");
  return absl::StrCat("((", type, ")", x, ")");
}

// Signed overflow is undefined in C, so whatever can wrap is done unsigned.
std::string integer_expression(const UOp& u, std::span<const std::string> x, const char* type) {
  const auto narrowed = [&](const auto&... parts) { return absl::StrCat("((", type, ")(", parts..., "))"); };
  const char* wraps = u.dtype() == DType::Int64 ? "(unsigned long long)" : "(unsigned)";
  const int bits = 8 * size_of(u.dtype());
  switch (u.op()) {
    case Op::Neg: return narrowed("0 - ", wraps, x[0]);
    case Op::Abs: return narrowed(x[0], " < 0 ? 0 - ", wraps, x[0], " : ", x[0]);
    case Op::Not: return narrowed("~", x[0]);
    case Op::Div: return narrowed("quotient(", x[0], ", ", x[1], ")");
    case Op::Rem: return narrowed("leftover(", x[0], ", ", x[1], ")");
    case Op::Shl: return narrowed("shift_left(", x[0], ", ", x[1], ", ", bits, ")");
    case Op::Shr: return narrowed("shift_right(", x[0], ", ", x[1], ", ", bits, ")");
    case Op::MulAcc: return narrowed(wraps, x[0], " * ", x[1], " + ", x[2]);
    default: return narrowed(wraps, x[0], " ", infix(u.op(), u.dtype()), " ", x[1]);
  }
}

}  // namespace

std::string definitions_for(const std::string& source, std::span<const Helper> helpers) {
  std::string preamble;
  for (const std::span<const Helper> all : {std::span<const Helper>(kExpressionHelpers), helpers}) {
    for (auto helper = all.rbegin(); helper != all.rend(); ++helper) {
      if (absl::StrContains(source, helper->name) || absl::StrContains(preamble, helper->name)) {
        preamble = absl::StrCat(helper->definition, "\n", preamble);
      }
    }
  }
  return preamble;
}

const char* parameter_prefix(const UOp& u) {
  constexpr std::array kGlobalNames = {"in", "out", "mailbox", "fault"};
  return u.is(Op::DefineVar) ? name_of(u.arg<arg::Var>().role)
                             : kGlobalNames.at(static_cast<size_t>(u.arg<arg::Global>().use));
}

std::string parameter_type(const UOp& u, const char* type) {
  if (u.is(Op::DefineVar)) return type;
  const auto& global = u.arg<arg::Global>();
  const bool reads = global.use == arg::Global::Use::Read;
  const bool alone = !global.aliased && (reads || global.use == arg::Global::Use::Write);
  return absl::StrCat(reads ? "const " : "", type, alone ? "* __restrict__" : "*");
}

bool repeats_operands(const UOp& u) {
  return u.is(Op::Max) || u.is(Op::Min) || (u.is(Op::Abs) && !is_float(u.dtype()));
}

std::string widened_float8(const std::string& bits, DType dtype) {
  const float8::Format& format = float8::format_of(dtype);
  return absl::StrFormat("widen_float8(%s, %d, %d, %#x)", bits, format.fraction, format.bias, format.greatest);
}

std::string rounded_to_float8(const std::string& x, DType dtype) {
  const float8::Format& format = float8::format_of(dtype);
  return absl::StrFormat("round_to_float8(%s, %d, %d, %#x)", x, format.fraction, format.bias, format.overflow);
}

std::string c_literal(const UOp& u, const char* type) {
  const Bits bits = u.arg<Bits>();
  if (is_narrow_float(u.dtype())) return absl::StrFormat("0x%04x", bits);
  std::string text;
  if (is_float(u.dtype())) {
    const double value = decode(bits, u.dtype());
    if (std::isnan(value)) return absl::StrCat("((", type, ")NAN)");
    if (std::isinf(value)) return absl::StrCat("((", type, value < 0 ? ")-INFINITY)" : ")INFINITY)");
    text = u.dtype() == DType::Float32 ? shortest(static_cast<float>(value)) + "f" : shortest(value);
  } else {
    const char* suffix = u.dtype() == DType::Int64 ? "LL" : u.dtype() == DType::UInt32 ? "u" : "";
    const auto value = static_cast<int64_t>(bits);
    // C has no literal for the lowest value of a type.
    text = value < 0 && bits == lowest_of(u.dtype()) ? absl::StrCat(value + 1, suffix, " - 1")
                                                     : absl::StrCat(value, suffix);
  }
  return text.front() == '-' ? absl::StrCat("(", text, ")") : text;
}

std::string c_expression(const UOp& u, std::span<const std::string> x, const char* type, const char* from) {
  const DType dtype = u.dtype();
  if (u.is(Op::Bitcast)) return absl::StrCat("BIT_CAST(", type, ", ", from, ", ", x[0], ")");
  if (u.is(Op::Cast) && u.is_fast()) return absl::StrCat("((int)", x[0], ")");
  if (u.is(Op::Cast)) return conversion(u.src(0).dtype(), dtype, x[0], type);
  if (u.is(Op::Where)) return absl::StrCat("(", x[0], " ? ", x[1], " : ", x[2], ")");
  if (u.is(Op::Max) || u.is(Op::Min)) {
    const std::string wins = absl::StrCat(x[0], u.is(Op::Max) ? " > " : " < ", x[1]);
    return absl::StrCat("(", is_float(dtype) ? absl::StrCat("(", wins, ") | (", x[0], " != ", x[0], ")") : wins, " ? ",
                        x[0], " : ", x[1], ")");
  }
  if (is_integer(dtype) && dtype != DType::Index) return integer_expression(u, x, type);
  // Only numbers of threads, blocks and trips are divided by literals. They have no sign, which makes that cheaper.
  if (dtype == DType::Index && (u.is(Op::Div) || u.is(Op::Rem)) && u.src(1).is(Op::Const)) {
    return absl::StrCat("((idx)((unsigned)", x[0], " ", infix(u.op(), dtype), " ", x[1], "))");
  }
  if (u.is(Op::Neg) || u.is(Op::Not)) return absl::StrCat(u.is(Op::Neg) ? "(-" : "(!", x[0], ")");
  if (const char* symbol = infix(u.op(), dtype)) return absl::StrCat("(", x[0], " ", symbol, " ", x[1], ")");
  const auto argument = [](std::string* out, const std::string& operand) { out->append(bare(operand)); };
  return absl::StrCat(libm_name(u.op()), dtype == DType::Float32 ? "f(" : "(", absl::StrJoin(x, ", ", argument), ")");
}

}  // namespace onepass
