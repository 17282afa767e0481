#include "device/sim/elementwise.h"

#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "uop/half.h"

namespace onepass::sim {
namespace {

// Formats: how registers hold a dtype, and the C++ type in which to compute with it.

template <class T>
struct Integer {
  static int64_t decode(Bits bits) { return static_cast<int64_t>(bits); }
  static Bits encode(Bits value) { return static_cast<Bits>(static_cast<T>(value)); }
};

/// Registers as they are. Arithmetic on them wraps.
struct Raw {
  static Bits decode(Bits bits) { return bits; }
  static Bits encode(Bits value) { return value; }
};

struct Float64 {
  static double decode(Bits bits) { return std::bit_cast<double>(bits); }
  static Bits encode(double value) { return std::bit_cast<Bits>(value); }
};

struct Float32 {
  static float decode(Bits bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
  static Bits encode(float value) { return std::bit_cast<uint32_t>(value); }
};

struct BFloat16 {
  static float decode(Bits bits) { return half::widen_bf16(bits); }
  static Bits encode(float value) { return half::round_to_bf16(value); }
};

struct Float16 {
  static float decode(Bits bits) { return half::widen_f16(bits); }
  static Bits encode(float value) { return half::round_to_f16(value); }
};

template <class From, class To, class Function, size_t... kOperands>
void run(const Instruction& instruction, Bits* registers) {
  const Operand result = instruction.result;
  for (int lane = 0; lane < result.lanes; ++lane) {
    Bits* out = result.lane(registers, lane).first;
    const std::array in = {instruction.operands[kOperands].lane(registers, lane)...};
    for (int thread = 0; thread < result.threads; ++thread) {
      out[thread] = To::encode(Function{}(From::decode(std::get<kOperands>(in)[thread])...));
    }
  }
}

template <class From, class To, class Function>
Loop unary(Function /*unused*/) {
  return run<From, To, Function, 0>;
}
template <class From, class To, class Function>
Loop binary(Function /*unused*/) {
  return run<From, To, Function, 0, 1>;
}
template <class From, class To, class Function>
Loop ternary(Function /*unused*/) {
  return run<From, To, Function, 0, 1, 2>;
}

void run_evaluate(const Instruction& instruction, Bits* registers) {
  const size_t count = instruction.operands.size();
  for (int lane = 0; lane < instruction.result.lanes; ++lane) {
    const Lane out = instruction.result.lane(registers, lane);
    for (int thread = 0; thread < instruction.result.threads; ++thread) {
      std::array<Bits, 3> in{};
      for (size_t i = 0; i < count; ++i) in.at(i) = instruction.operands[i].lane(registers, lane)[thread];
      out[thread] = evaluate(instruction.op, instruction.dtype, instruction.operand_dtype, {in.data(), count});
    }
  }
}

template <class F>
Loop comparison(Op op) {
  switch (op) {
    case Op::Less: return binary<F, Raw>(std::less{});
    case Op::LessEqual: return binary<F, Raw>(std::less_equal{});
    case Op::Equal: return binary<F, Raw>(std::equal_to{});
    default: return binary<F, Raw>(std::not_equal_to{});
  }
}

/// Integers of every width are held extended to 64 bits, so only the result's type matters.
template <class T>
Loop integer_loop(Op op) {
  using I = Integer<T>;
  switch (op) {
    case Op::Cast:
    case Op::Bitcast: return unary<Raw, I>(std::identity{});
    case Op::Add: return binary<Raw, I>(std::plus{});
    case Op::Sub: return binary<Raw, I>(std::minus{});
    case Op::Mul: return binary<Raw, I>(std::multiplies{});
    case Op::MulAcc: return ternary<Raw, I>([](Bits a, Bits b, Bits c) { return a * b + c; });
    case Op::Div:
      return binary<I, I>([](int64_t a, int64_t b) { return b == 0 || b == -1 ? static_cast<Bits>(a) * b : a / b; });
    case Op::Rem: return binary<I, I>([](int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; });
    case Op::Shl: return binary<Raw, I>([](Bits a, Bits b) { return b < 64 ? a << b : 0; });
    default: return run_evaluate;
  }
}

Loop integer_loop(Op op, DType result) {
  using I = Integer<int64_t>;
  if (is_comparison(op)) return comparison<I>(op);
  switch (op) {
    case Op::And: return binary<Raw, Raw>(std::bit_and{});
    case Op::Or: return binary<Raw, Raw>(std::bit_or{});
    case Op::Xor: return binary<Raw, Raw>(std::bit_xor{});
    case Op::Max: return binary<I, I>([](int64_t a, int64_t b) { return std::max(a, b); });
    case Op::Min: return binary<I, I>([](int64_t a, int64_t b) { return std::min(a, b); });
    case Op::Shr: return binary<I, I>([](int64_t a, Bits b) { return a >> std::min<Bits>(b, 63); });
    default: break;
  }
  switch (result) {
    case DType::Index:
    case DType::Int64: return integer_loop<int64_t>(op);
    case DType::Int32: return integer_loop<int32_t>(op);
    case DType::UInt32: return integer_loop<uint32_t>(op);
    case DType::Bool: return op == Op::Not ? unary<Raw, Raw>(std::logical_not{}) : run_evaluate;
    case DType::Float32:
      return op == Op::Cast ? unary<I, Float32>([](int64_t a) { return static_cast<float>(a); })
                            : integer_loop<uint32_t>(op);
    default: return run_evaluate;
  }
}

template <class F>
Loop float_cast(DType result) {
  const auto narrow = [](auto a) { return static_cast<float>(a); };
  switch (result) {
    case DType::Float16: return unary<F, Float16>(narrow);
    case DType::BFloat16: return unary<F, BFloat16>(narrow);
    case DType::Float32: return unary<F, Float32>(narrow);
    case DType::Float64: return unary<F, Float64>(std::identity{});
    default: return run_evaluate;
  }
}

template <class F>
Loop float_loop(Op op, DType result) {
  using T = decltype(F::decode(0));
  if (is_comparison(op)) return comparison<F>(op);
  switch (op) {
    case Op::Cast: return float_cast<F>(result);
    case Op::Neg: return unary<F, F>(std::negate{});
    case Op::Abs: return unary<F, F>([](T a) { return std::abs(a); });
    case Op::Exp: return unary<F, F>([](double a) { return static_cast<T>(std::exp(a)); });
    case Op::Add: return binary<F, F>(std::plus{});
    case Op::Sub: return binary<F, F>(std::minus{});
    case Op::Mul: return binary<F, F>(std::multiplies{});
    case Op::Div: return binary<F, F>(std::divides{});
    case Op::Max: return binary<F, F>([](T a, T b) { return std::isnan(a) ? a : (a > b ? a : b); });
    case Op::Min: return binary<F, F>([](T a, T b) { return std::isnan(a) ? a : (a < b ? a : b); });
    case Op::MulAcc: return ternary<F, F>([](T a, T b, T c) { return std::fma(a, b, c); });
    default: return run_evaluate;
  }
}

float flush(double positive) { return positive < std::numeric_limits<float>::min() ? 0 : static_cast<float>(positive); }

/// The types that are computed in float32, which has approximate exponentials in hardware.
template <class F>
Loop single_loop(Op op, DType result, bool fast) {
  if (fast && op == Op::Exp) return unary<F, F>([](double a) { return flush(std::exp(a)); });
  if (fast && op == Op::Exp2) return unary<F, F>([](double a) { return flush(std::exp2(a)); });
  return float_loop<F>(op, result);
}

}  // namespace

Loop loop_for(Op op, DType result, DType operand, bool fast) {
  if (op == Op::Where) return ternary<Raw, Raw>([](Bits condition, Bits a, Bits b) { return condition != 0 ? a : b; });
  if (op == Op::Bitcast || !is_float(operand)) return integer_loop(op, result);
  if (is_float8(operand)) return run_evaluate;
  switch (operand) {
    case DType::Float16: return single_loop<Float16>(op, result, fast);
    case DType::BFloat16: return single_loop<BFloat16>(op, result, fast);
    case DType::Float32: return single_loop<Float32>(op, result, fast);
    default: return float_loop<Float64>(op, result);
  }
}

Loop copy_loop() { return unary<Raw, Raw>(std::identity{}); }

}  // namespace onepass::sim
