#include "uop/tensor_core.h"

#include <absl/functional/function_ref.h>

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

TensorCore wgmma_m64k16(DType factor, int64_t columns) {
  TensorCore core = mma_m16n8k16(factor);
  const int64_t pieces = columns / core.sums.size(1);
  core.left = core.left.with(0, Level::Warp, kWarpgroupWarps);
  core.right = core.right.with(0, Level::Register, pieces);
  core.sums = core.sums.with(0, Level::Warp, kWarpgroupWarps).with(1, Level::Register, pieces);
  return core;
}

std::vector<TensorCore> make_table() {
  std::vector<TensorCore> table;
  for (const DType factor : {DType::Float16, DType::BFloat16}) {
    table.push_back(mma_m16n8k16(factor));
    for (int columns = 16; columns <= 256; columns += 16) table.push_back(wgmma_m64k16(factor, columns));
  }
  return table;
}

const TensorCore* find_row(DType factor, DType sum, absl::FunctionRef<bool(const TensorCore&)> suits) {
  static const auto& table = *new std::vector(make_table());
  const auto found = std::ranges::find_if(
      table, [&](const TensorCore& core) { return core.factor == factor && core.sum == sum && suits(core); });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

const TensorCore* find_tensor_core(DType factor, DType sum) {
  return find_row(factor, sum, [](const TensorCore& core) { return core.warps() == 1; });
}

const TensorCore* find_warpgroup_core(DType factor, DType sum, int64_t columns) {
  return find_row(factor, sum,
                  [&](const TensorCore& core) { return core.warps() > 1 && core.sums.size(1) == columns; });
}

const RegisterLayout& fragment_piece() {
  static const auto* const piece = new RegisterLayout(RegisterLayout::parse("[lane 8][vector 2, lane 4]"));
  return *piece;
}

int lanes_in(const RegisterLayout& matrix) {
  return static_cast<int>(matrix.step(0, Level::Warp) * matrix.size(1) / kWarpLanes);
}

std::array<int64_t, 2> place_in(const RegisterLayout& matrix, int thread, int held) {
  using enum Level;
  const int lane = thread % kWarpLanes;
  const int64_t lanes = matrix.extent(1, Lane);
  const int64_t vector = matrix.extent(1, Vector);
  const int64_t registers = matrix.extent(0, Register);
  return {
      lane / lanes + held / vector % registers * matrix.step(0, Register) + thread / kWarpLanes * matrix.step(0, Warp),
      held % vector + lane % lanes * vector + held / vector / registers * matrix.step(1, Register)};
}

}  // namespace onepass
