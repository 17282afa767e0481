#include "uop/tensor_core.h"

#include <algorithm>

#include "uop/limits.h"

namespace onepass {
namespace {

TensorCore row(DType factor, DType sum, const char* left, const char* right, const char* sums) {
  return {factor, sum, RegisterLayout::parse(left), RegisterLayout::parse(right), RegisterLayout::parse(sums)};
}

TensorCore mma_m16n8k16(DType factor) {
  return row(factor, DType::Float32, "[lane 8, register 2][vector 2, lane 4, register 2]",
             "[lane 8][vector 2, lane 4, register 2]", "[lane 8, register 2][vector 2, lane 4]");
}

}  // namespace

const TensorCore* find_tensor_core(DType factor, DType sum) {
  static const auto& table = *new std::array{mma_m16n8k16(DType::Float16), mma_m16n8k16(DType::BFloat16)};
  const auto* found =
      std::ranges::find_if(table, [&](const TensorCore& core) { return core.factor == factor && core.sum == sum; });
  return found == table.end() ? nullptr : found;
}

const RegisterLayout& fragment_piece() {
  static const auto* const piece = new RegisterLayout(RegisterLayout::parse("[lane 8][vector 2, lane 4]"));
  return *piece;
}

int lanes_in(const RegisterLayout& matrix) { return static_cast<int>(matrix.size(0) * matrix.size(1) / kWarpLanes); }

std::array<int64_t, 2> place_in(const RegisterLayout& matrix, int lane, int held) {
  using enum Level;
  const int64_t lanes = matrix.extent(1, Lane);
  const int64_t vector = matrix.extent(1, Vector);
  const int64_t registers = matrix.extent(0, Register);
  return {lane / lanes + held / vector % registers * matrix.step(0, Register),
          held % vector + lane % lanes * vector + held / vector / registers * matrix.step(1, Register)};
}

}  // namespace onepass
