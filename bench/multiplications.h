#pragma once

#include <absl/strings/str_cat.h>
#include <onepass/onepass.h>

#include <array>

namespace onepass::bench {

/// [rows, depth] times [depth, columns], or times the transpose of [columns, depth].
struct Multiplication {
  DType dtype;
  int rows;
  int depth;
  int columns;
  bool transposed = false;

  [[nodiscard]] std::string name() const {
    const std::string right =
        transposed ? absl::StrCat(columns, ",", depth, "].T") : absl::StrCat(depth, ",", columns, "]");
    return absl::StrCat(short_name_of(dtype), " [", rows, ",", depth, "]@[", right);
  }
};

inline constexpr auto kMultiplications = std::to_array<Multiplication>({
    {DType::BFloat16, 4096, 4096, 4096},
    {DType::BFloat16, 4096, 4096, 4096, true},
    {DType::Float16, 1000, 3000, 5000},
    {DType::BFloat16, 1024, 768, 50257},
    {DType::BFloat16, 512, 512, 512},
    {DType::BFloat16, 700, 700, 700},
    {DType::BFloat16, 701, 701, 701},
    {DType::BFloat16, 16, 4096, 14336, true},
    {DType::BFloat16, 1, 4096, 14336},
    {DType::BFloat16, 1, 4096, 14336, true},
    {DType::Float32, 2048, 2048, 2048},
    {DType::Float32, 2048, 2048, 2048, true},
    {DType::Float32, 2048, 1001, 2049},
    {DType::Float32, 64, 262144, 64},
    {DType::Float32, 1, 768, 3072},
});

}  // namespace onepass::bench
