#include "uop/dtype.h"

#include <array>

#include "uop/fail.h"

namespace onepass {
namespace {

struct Traits {
  const char* name;
  const char* short_name;
  int bytes;
};

constexpr std::array<Traits, static_cast<size_t>(DType::Void) + 1> kTraits = {{
    {"bool", "bool", 1},
    {"uint8", "u8", 1},
    {"int8", "i8", 1},
    {"int16", "i16", 2},
    {"int32", "i32", 4},
    {"int64", "i64", 8},
    {"float16", "f16", 2},
    {"bfloat16", "bf16", 2},
    {"float32", "f32", 4},
    {"float64", "f64", 8},
    {"float8_e4m3fn", "e4m3", 1},
    {"float8_e5m2", "e5m2", 1},
    {"float8_e8m0fnu", "e8m0", 1},
    {"complex64", "c64", 8},
    {"complex128", "c128", 16},
    {"uint32", "u32", 4},
    {"index", "index", 8},
    {"void", "void", 0},
}};

const Traits& traits(DType t) {
  const auto code = static_cast<size_t>(t);
  if (code >= kTraits.size()) fail(code, " is not a dtype");
  return kTraits[code];
}

}  // namespace

int size_of(DType t) { return traits(t).bytes; }
const char* name_of(DType t) { return traits(t).name; }
const char* short_name_of(DType t) { return traits(t).short_name; }

DType parse_dtype(const std::string& name) {
  std::string known;
  for (size_t code = 0; code <= static_cast<size_t>(DType::Complex128); ++code) {
    if (name == kTraits[code].name) return static_cast<DType>(code);
    absl::StrAppend(&known, code == 0 ? "" : ", ", kTraits[code].name);
  }
  fail("there is no dtype '", name, "'; use one of ", known);
}

}  // namespace onepass
