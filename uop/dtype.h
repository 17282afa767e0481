#pragma once

#include <cstdint>
#include <string>

namespace onepass {

enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Float8E4M3FN,  ///< The 8-bit floats are described in uop/float8.h.
  Float8E5M2,
  Float8E8M0FNU,
  Complex64,  ///< Complex tensors reach the IR as pairs of floats.
  Complex128,
  // The rest exist only inside the compiler.
  UInt32,
  Index,  ///< A position or an address. It never overflows: each kernel gives it 32 or 64 bits, as it needs.
  Void,   ///< An effect, such as a store.
};

constexpr bool is_half(DType t) { return t == DType::Float16 || t == DType::BFloat16; }
constexpr bool is_float8(DType t) { return t >= DType::Float8E4M3FN && t <= DType::Float8E8M0FNU; }
/// Whether it is a float of 8 or 16 bits.
constexpr bool is_narrow_float(DType t) { return is_half(t) || is_float8(t); }
constexpr bool is_float(DType t) { return is_narrow_float(t) || t == DType::Float32 || t == DType::Float64; }
constexpr bool is_complex(DType t) { return t == DType::Complex64 || t == DType::Complex128; }
constexpr bool is_unsigned(DType t) { return t == DType::UInt8 || t == DType::UInt32; }
constexpr bool is_integer(DType t) { return !is_float(t) && !is_complex(t) && t != DType::Bool && t != DType::Void; }

/// The type that arithmetic on `t` is carried out in: float32 for the narrow floats, else `t` itself.
constexpr DType compute_type(DType t) { return is_narrow_float(t) ? DType::Float32 : t; }

/// Bytes per element.
int size_of(DType t);
/// PyTorch's name, such as "bfloat16".
const char* name_of(DType t);
/// The name used in messages and listings, such as "bf16".
const char* short_name_of(DType t);
/// The public dtype that PyTorch calls `name`. Throws if there is none.
DType parse_dtype(const std::string& name);

}  // namespace onepass
