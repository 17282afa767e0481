#include "device/sim/tensor_cores.h"

#include <numeric>
#include <vector>

namespace onepass::sim {
namespace {

/// Calls `visit(thread, lane, row, column)` for all that the threads from `first` on hold of a matrix.
template <class Visit>
void for_each_held(const RegisterLayout& matrix, int first, Visit visit) {
  const int64_t threads = kWarpLanes * matrix.extent(0, Level::Warp);
  for (int lane = 0, lanes = lanes_in(matrix); lane < lanes; ++lane) {
    for (int i = 0; i < threads; ++i) {
      const auto [row, column] = place_in(matrix, i, lane);
      visit(first + i, lane, row, column);
    }
  }
}

}  // namespace

std::vector<double> gather_factor(const RegisterLayout& matrix, const Operand& factor, DType dtype, int first,
                                  Bits* registers) {
  const int64_t depth = matrix.size(1);
  std::vector<double> elements(matrix.size(0) * depth);
  for_each_held(matrix, first, [&](int thread, int lane, int64_t row, int64_t column) {
    elements[row * depth + column] = decode(factor.lane(registers, lane)[thread], dtype);
  });
  return elements;
}

void deal_fragment(const Instruction& instruction, Bits* registers) {
  const bool transposes = std::get<arg::Id>(instruction.arg).value != 0;
  const Operand& result = instruction.result;
  const int piece_lanes = lanes_in(fragment_piece());
  const int64_t piece_rows = fragment_piece().size(0);
  for (int first = 0; first < result.threads; first += kWarpLanes) {
    for_each_held(fragment_piece(), first, [&](int thread, int lane, int64_t row, int64_t column) {
      if (transposes) std::swap(row, column);
      const Lane loaded = instruction.operands[0].lane(registers, static_cast<int>(column));
      for (int piece = 0; piece < result.lanes / piece_lanes; ++piece)
        result.lane(registers, piece * piece_lanes + lane)[thread] = loaded[first + piece * piece_rows + row];
    });
  }
}

void multiply_fragments(const Instruction& instruction, Bits* registers) {
  const TensorCore& core = *find_tensor_core(instruction.operand_dtype, instruction.dtype);
  for (int first = 0; first < instruction.result.threads; first += kWarpLanes) {
    multiply_factors(core, gather_factor(core.left, instruction.operands[0], core.factor, first, registers),
                     gather_factor(core.right, instruction.operands[1], core.factor, first, registers), instruction,
                     first, registers);
  }
}

const TensorCore* warpgroup_core_of(DType factor, DType sum, int lanes) {
  return find_warpgroup_core(factor, sum, int64_t{2} * lanes);
}

void multiply_factors(const TensorCore& core, std::span<const double> a, std::span<const double> b,
                      const Instruction& instruction, int first, Bits* registers) {
  const int64_t depth = core.left.size(1);
  for_each_held(core.sums, first, [&](int thread, int lane, int64_t row, int64_t column) {
    const double* left = &a[row * depth];
    const double sum = decode(instruction.operands[2].lane(registers, lane)[thread], core.sum);
    instruction.result.lane(registers, lane)[thread] =
        encode(std::inner_product(left, left + depth, &b[column * depth], sum), core.sum);
  });
}

}  // namespace onepass::sim
