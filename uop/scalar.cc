#include "uop/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "uop/fail.h"
#include "uop/float8.h"
#include "uop/threefry.h"

namespace onepass {
namespace {

Bits wrap(Bits bits, DType dtype) {
  const int unused = 64 - 8 * size_of(dtype);
  if (is_float(dtype) || is_unsigned(dtype)) return bits << unused >> unused;
  return static_cast<Bits>(static_cast<int64_t>(bits << unused) >> unused);
}

template <class T>
bool compare(Op op, T a, T b) {
  switch (op) {
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Equal: return a == b;
    default: return a != b;
  }
}

/// Rounding a double to a narrower float once more is harmless for the arithmetic ops.
double float_op(Op op, double a, double b) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Exp: return std::exp(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Exp10: return std::pow(10.0, a);
    case Op::Log: return std::log(a);
    case Op::Log2: return std::log2(a);
    case Op::Log10: return std::log10(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Sigmoid: return 1 / (1 + std::exp(-a));
    case Op::Erf: return std::erf(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Rsqrt: return 1 / std::sqrt(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Rem: return std::fmod(a, b);
    case Op::Max: return a > b || std::isnan(a) ? a : b;
    case Op::Min: return a < b || std::isnan(a) ? a : b;
    case Op::Pow: return std::pow(a, b);
    case Op::Copysign: return std::copysign(a, b);
    default: fail(name_of(op), " is not defined on floats");
  }
}

Bits integer_op(Op op, DType dtype, Bits a, Bits b) {
  const auto x = static_cast<int64_t>(a);
  const auto y = static_cast<int64_t>(b);
  const bool shifts_all_out = b >= static_cast<Bits>(size_of(dtype)) * 8;
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return x < 0 ? -a : a;
    case Op::Not: return dtype == DType::Bool ? a ^ 1 : ~a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return y == 0 || y == -1 ? a * b : x / y;
    case Op::Rem: return y == 0 || y == -1 ? 0 : x % y;
    case Op::Max: return std::max(x, y);
    case Op::Min: return std::min(x, y);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Shl: return shifts_all_out ? 0 : a << b;
    case Op::Shr: return x >> (shifts_all_out ? 63 : b);
    case Op::Threefry: return threefry::bits(a, b);
    default: fail(name_of(op), " is not defined on ", name_of(dtype));
  }
}

}  // namespace

// Like PyTorch, the narrow floats are reached by way of float32.
Bits encode(double value, DType dtype) {
  if (dtype == DType::Float64) return std::bit_cast<Bits>(value);
  if (dtype == DType::Float32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (dtype == DType::Float16) return half::round_to_f16(static_cast<float>(value));
  if (dtype == DType::BFloat16) return half::round_to_bf16(static_cast<float>(value));
  if (is_float8(dtype)) return float8::round(static_cast<float>(value), dtype);
  if (dtype == DType::Bool) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (std::abs(value) >= 0x1p63) return wrap(value < 0 ? lowest_of(DType::Int64) : highest_of(DType::Int64), dtype);
  return encode(static_cast<int64_t>(value), dtype);
}

Bits encode(int64_t value, DType dtype) {
  if (dtype == DType::Float64 || dtype == DType::Bool) return encode(static_cast<double>(value), dtype);
  if (is_float(dtype)) return encode(static_cast<double>(static_cast<float>(value)), dtype);
  return wrap(static_cast<Bits>(value), dtype);
}

double decode(Bits bits, DType dtype) {
  if (dtype == DType::Float64) return std::bit_cast<double>(bits);
  if (dtype == DType::Float32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype == DType::Float16) return half::widen_f16(bits);
  if (dtype == DType::BFloat16) return half::widen_bf16(bits);
  if (is_float8(dtype)) return float8::widen(bits, dtype);
  return static_cast<double>(static_cast<int64_t>(bits));
}

Bits read_element(const void* address, DType dtype) {
  Bits bits = 0;
  std::memcpy(&bits, address, size_of(dtype));
  return dtype == DType::Bool ? static_cast<Bits>(bits != 0) : wrap(bits, dtype);
}

Bits lowest_of(DType dtype) {
  if (dtype == DType::Float8E8M0FNU) return 0;
  if (is_float(dtype)) return encode(-std::numeric_limits<double>::infinity(), dtype);
  return dtype == DType::Bool ? 0 : wrap(~highest_of(dtype), dtype);
}

Bits highest_of(DType dtype) {
  if (dtype == DType::Float8E8M0FNU) return float8::format_of(dtype).greatest;
  if (is_float(dtype)) return encode(std::numeric_limits<double>::infinity(), dtype);
  if (dtype == DType::Bool) return 1;
  return ~Bits{0} >> (64 - 8 * size_of(dtype) + (is_unsigned(dtype) ? 0 : 1));
}

Bits evaluate(Op op, DType result, DType operand, std::span<const Bits> operands) {
  const Bits a = operands[0];
  const Bits b = operands.size() > 1 ? operands[1] : 0;
  if (op == Op::Check) return a;
  if (op == Op::Where) return a != 0 ? b : operands[2];
  if (op == Op::Bitcast) return wrap(a, result);
  if (!is_float(operand)) {
    if (op == Op::Cast) return encode(static_cast<int64_t>(a), result);
    if (is_comparison(op)) return compare(op, static_cast<int64_t>(a), static_cast<int64_t>(b)) ? 1 : 0;
    return wrap(op == Op::MulAcc ? a * b + operands[2] : integer_op(op, operand, a, b), result);
  }
  const double x = decode(a, operand);
  const double y = decode(b, operand);
  if (op == Op::Cast) return encode(x, result);
  if (is_comparison(op)) return compare(op, x, y) ? 1 : 0;
  if (op != Op::MulAcc) return encode(float_op(op, x, y), result);
  const double z = decode(operands[2], operand);
  if (operand == DType::Float64) return encode(std::fma(x, y, z), result);
  return encode(double{std::fma(static_cast<float>(x), static_cast<float>(y), static_cast<float>(z))}, result);
}

}  // namespace onepass
