#include "renderer/c_expressions.h"

#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>

#include <algorithm>
#include <array>

#include "renderer/expressions.h"
#include "uop/fail.h"

namespace onepass::c {
namespace {

using absl::Substitute;
using Texts = std::vector<std::string>;

struct TypeNames {
  const char* scalar;
  const char* vector;
  const char* bits;  ///< The unsigned vector of the same size.
};

TypeNames names_of(DType dtype) {
  switch (is_float8(dtype) ? DType::UInt8 : dtype) {
    case DType::UInt8: return {"unsigned char", "u8v", "u8v"};
    case DType::Int8: return {"signed char", "i8v", "u8v"};
    case DType::Int16: return {"short", "i16v", "u16v"};
    case DType::Bool:
    case DType::Int32: return {"int", "i32v", "u32v"};
    case DType::UInt32: return {"unsigned", "u32v", "u32v"};
    case DType::Int64: return {"long long", "i64v", "u64v"};
    case DType::Float16:
    case DType::BFloat16: return {"half_bits", "u16v", "u16v"};
    case DType::Float32: return {"float", "f32v", "u32v"};
    case DType::Float64: return {"double", "f64v", "u64v"};
    case DType::Index: return {"idx", "idxv", "idxv"};
    default: fail("internal error: a kernel holds ", name_of(dtype));
  }
}

bool is_narrow(DType dtype) { return dtype != DType::Bool && size_of(dtype) < 4; }
bool is_word(DType dtype) { return dtype != DType::Index && (dtype == DType::Bool || size_of(dtype) == 4); }

/// Converts each lane as C would, by way of the steps that GCC has instructions for.
std::string converted(std::string x, DType from, DType to) {
  if (is_narrow(from)) x = Substitute("WIDEN($0)", x);
  if (size_of(to) == 1 && to != DType::Bool) x = Substitute("CONVERT(u16v, $0)", x);
  return Substitute("CONVERT($0, $1)", vector_type(to), x);
}

/// The mask of a comparison between vectors of `dtype`.
std::string compared(const std::string& a, const char* relation, const std::string& b, DType dtype) {
  if (dtype == DType::Bool) return Substitute("(-$0 $1 -$2)", a, relation, b);
  if (is_narrow(dtype)) return Substitute("(WIDEN($0) $1 WIDEN($2))", a, relation, b);
  return Substitute(is_word(dtype) ? "($0 $1 $2)" : "CONVERT(i32v, $0 $1 $2)", a, relation, b);
}

/// `mask` has lanes as wide as those of `dtype`.
std::string selected(const std::string& mask, const std::string& a, const std::string& b, DType dtype) {
  if (is_word(dtype)) return Substitute("($0)choose($1, (f32v)$2, (f32v)$3)", vector_type(dtype), mask, a, b);
  return Substitute("SELECT($0, $1, $2, $3, $4)", vector_type(dtype), names_of(dtype).bits, mask, a, b);
}

std::string mask_for(const std::string& mask, DType dtype) {
  if (is_word(dtype)) return mask;
  return converted(mask, DType::Int32, is_half(dtype) ? DType::Int16 : dtype == DType::Float64 ? DType::Int64 : dtype);
}

std::string from_half(const std::string& x, DType half) { return Substitute("from_$0v($1)", short_name_of(half), x); }
std::string to_half(const std::string& x, DType half) { return Substitute("to_$0v($1)", short_name_of(half), x); }

std::string extreme(Op op, const std::string& a, const std::string& b, DType dtype) {
  if (dtype == DType::Float32) return Substitute("$0_f32v($1, $2)", name_of(op), a, b);
  if (dtype == DType::Bool) return Substitute(op == Op::Max ? "$0 | $1" : "$0 & $1", a, b);
  const std::string wins = Substitute(op == Op::Max ? "$0 > $1" : "$0 < $1", a, b);
  return selected(is_float(dtype) ? Substitute("($0) | ($1 != $1)", wins, a) : wins, a, b, dtype);
}

std::string cast(const std::string& x, DType from, DType to) {
  if (to == DType::Bool) return compared(x, "!=", Substitute("SPLAT($0, 0)", vector_type(from)), from);
  if (is_float(from) && !is_float(to)) {
    const DType whole = to == DType::Int64 || to == DType::Index ? DType::Int64 : DType::Int32;
    return converted(Substitute("TRUNCATED($0, $1)", vector_type(whole), x), whole, to);
  }
  return converted(from == DType::Bool ? "-" + x : x, from, to);
}

/// Signed overflow is undefined in C, so integers are added and multiplied unsigned.
std::string arithmetic(const std::string& a, const char* symbol, const std::string& b, DType dtype) {
  if (is_float(dtype) || dtype == DType::Index) return Substitute("$0 $1 $2", a, symbol, b);
  return Substitute("($0)(($1)$2 $3 ($1)$4)", vector_type(dtype), names_of(dtype).bits, a, symbol, b);
}

/// An op that the helpers define for vectors alone, so that a scalar must be one of their lanes; else "".
std::string helper_call(const UOp& u, const std::string& x) {
  if (u.is(Op::Cast) && is_half(u.src(0).dtype())) return from_half(x, u.src(0).dtype());
  if (u.is(Op::Cast) && is_half(u.dtype())) return to_half(x, u.dtype());
  if (u.is(Op::Cast) && is_float8(u.src(0).dtype()))
    return widened_float8(Substitute("(u32v)WIDEN($0)", x), u.src(0).dtype());
  if (u.is(Op::Cast) && is_float8(u.dtype()))
    return converted(rounded_to_float8(x, u.dtype()), DType::UInt32, u.dtype());
  if (u.dtype() != DType::Float32) return u.is(Op::Exp) ? Substitute("exp_f64v($0)", x) : "";
  if (u.is(Op::Exp) && u.is_fast()) return Substitute("exp_roughly($0)", x);
  constexpr std::array kOps = {Op::Exp,   Op::Exp2, Op::Log, Op::Log2, Op::Log10,
                               Op::Log1p, Op::Sin,  Op::Cos, Op::Tanh, Op::Erf};
  return std::ranges::count(kOps, u.op()) > 0 ? Substitute("$0_f32v($1)", name_of(u.op()), x) : "";
}

/// "" unless all lanes shift by one literal count, which is within their width.
std::string shifted(const UOp& u, const std::string& x) {
  const UOp& count = u.src(1);
  if (!count.is(Op::Const) || count.arg<Bits>() >= Bits{8} * size_of(u.dtype()) || u.dtype() == DType::Index) return "";
  const auto [scalar, vector, bits] = names_of(u.dtype());
  return u.is(Op::Shr) ? Substitute("$0 >> $1", x, count.arg<Bits>())
                       : Substitute("($0)(($1)$2 << $3)", vector, bits, x, count.arg<Bits>());
}

/// `u` on the vectors `x`, the last of which is of `dtype`; "" if it has to be done one lane at a time.
std::string on_vectors(const UOp& u, const Texts& x, DType dtype) {
  const auto [scalar, vector, bits] = names_of(dtype);
  const auto negated = [&, vector = vector, bits = bits] {
    return Substitute("($0)-($1)$2", vector, is_float(dtype) ? vector : bits, x[0]);
  };
  switch (u.op()) {
    case Op::Cast: return u.is_fast() ? converted(x[0], dtype, u.dtype()) : cast(x[0], dtype, u.dtype());
    case Op::Bitcast:
      return dtype == DType::Bool || u.dtype() == DType::Bool ? "" : Substitute("($0)$1", vector_type(u.dtype()), x[0]);
    case Op::Neg: return negated();
    case Op::Abs:
      return is_float(dtype) ? Substitute("($0)(($1)$2 & ~($1){0} >> 1)", vector, bits, x[0])
                             : selected(x[0] + " < 0", negated(), x[0], dtype);
    case Op::Not: return "~" + x[0];
    case Op::Add: return arithmetic(x[0], "+", x[1], dtype);
    case Op::Sub: return arithmetic(x[0], "-", x[1], dtype);
    case Op::Mul: return arithmetic(x[0], "*", x[1], dtype);
    case Op::Div: return is_float(dtype) ? x[0] + " / " + x[1] : "";
    case Op::Rem: return dtype == DType::Float32 ? Substitute("fmod_f32v($0, $1)", x[0], x[1]) : "";
    case Op::Max:
    case Op::Min: return extreme(u.op(), x[0], x[1], dtype);
    case Op::And: return x[0] + " & " + x[1];
    case Op::Or: return x[0] + " | " + x[1];
    case Op::Xor: return x[0] + " ^ " + x[1];
    case Op::Shl:
    case Op::Shr: return shifted(u, x[0]);
    case Op::Less: return compared(x[0], "<", x[1], dtype);
    case Op::LessEqual: return compared(x[0], "<=", x[1], dtype);
    case Op::Equal: return compared(x[0], "==", x[1], dtype);
    case Op::NotEqual: return compared(x[0], "!=", x[1], dtype);
    case Op::Where: return selected(mask_for(x[0], dtype), x[1], x[2], dtype);
    case Op::MulAcc: return dtype == DType::Float32 ? Substitute("fused_mul_add($0)", absl::StrJoin(x, ", ")) : "";
    default: return "";
  }
}

std::string on_vectors(const UOp& u, std::span<const Value> operands) {
  Texts x;
  for (const Value& operand : operands) x.push_back(operand.vector());
  if (u.is(Op::Where) && u.src(0).size() == 1) return Substitute("OPAQUE($0) ? $1 : $2", operands[0].name, x[1], x[2]);
  const DType dtype = u.src().back().dtype();
  if (!is_half(dtype) || u.is(Op::Bitcast) || u.is(Op::Where)) return on_vectors(u, x, dtype);
  for (std::string& operand : x) operand = from_half(operand, dtype);
  return to_half(on_vectors(u, x, DType::Float32), dtype);
}

/// The op on lane `i` of each operand. Without a header, the C library is reached through the compiler's builtins.
std::string on_scalars(const UOp& u, std::span<const Value> operands) {
  Texts x;
  for (const Value& operand : operands) x.push_back(operand.lane());
  if ((u.is(Op::Max) || u.is(Op::Min)) && is_float(u.dtype()))
    return Substitute("EXTREME($0, $1, $2)", x[0], u.is(Op::Max) ? '>' : '<', x[1]);
  const std::string text = c_expression(u, x, scalar_type(u.dtype()), scalar_type(u.src(0).dtype()));
  if (u.is(Op::Cast) && u.src(0).dtype() == DType::Float64 && u.dtype() == DType::Float32)
    return Substitute("OPAQUE($0)", bare(text));
  const bool builtin = text.front() != '(' && !u.is(Op::Bitcast) && !u.is(Op::Rsqrt) && !u.is(Op::Exp10);
  return builtin ? "__builtin_" + text : text;
}

}  // namespace

const char* scalar_type(DType dtype) { return names_of(dtype).scalar; }
const char* vector_type(DType dtype) { return names_of(dtype).vector; }

std::string Value::vector() const {
  if (node.size() > 1) return name;
  return Substitute(node.dtype() == DType::Bool ? "SPLAT($0, -$1)" : "SPLAT($0, $1)", vector_type(node.dtype()), name);
}

std::string Value::lane(const std::string& i) const {
  return node.size() == 1 ? name : Substitute(node.dtype() == DType::Bool ? "($0[$1] & 1)" : "$0[$1]", name, i);
}

std::string expression(const UOp& u, std::span<const Value> operands) {
  const std::string call = helper_call(u, operands[0].vector());
  if (u.size() == 1) return call.empty() ? bare(on_scalars(u, operands)) : call + "[0]";
  if (!call.empty()) return call;
  if (const std::string whole = on_vectors(u, operands); !whole.empty()) return whole;
  return Substitute(u.dtype() == DType::Bool ? "-LANEWISE($0, $1 != 0)" : "LANEWISE($0, $1)", vector_type(u.dtype()),
                    on_scalars(u, operands));
}

}  // namespace onepass::c
