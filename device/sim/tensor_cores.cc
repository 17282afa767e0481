#include "device/sim/tensor_cores.h"

#include <numeric>
#include <vector>

#include "uop/tensor_core.h"

namespace onepass::sim {
namespace {

/// Calls `visit(thread, lane, row, column)` for all that the warp from thread `first` holds of a matrix.
template <class Visit>
void for_each_held(const RegisterLayout& matrix, int first, Visit visit) {
  for (int lane = 0, lanes = lanes_in(matrix); lane < lanes; ++lane) {
    for (int i = 0; i < kWarpLanes; ++i) {
      const auto [row, column] = place_in(matrix, i, lane);
      visit(first + i, lane, row, column);
    }
  }
}

/// A factor, row by row.
std::vector<double> gather(const RegisterLayout& matrix, const Operand& factor, DType dtype, int first,
                           Bits* registers) {
  const int64_t depth = matrix.size(1);
  std::vector<double> elements(matrix.size(0) * depth);
  for_each_held(matrix, first, [&](int thread, int lane, int64_t row, int64_t column) {
    elements[row * depth + column] = decode(factor.lane(registers, lane)[thread], dtype);
  });
  return elements;
}

}  // namespace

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
  const int64_t depth = core.left.size(1);
  for (int first = 0; first < instruction.result.threads; first += kWarpLanes) {
    const std::vector<double> a = gather(core.left, instruction.operands[0], core.factor, first, registers);
    const std::vector<double> b = gather(core.right, instruction.operands[1], core.factor, first, registers);
    for_each_held(core.sums, first, [&](int thread, int lane, int64_t row, int64_t column) {
      const double* left = &a[row * depth];
      const double sum = decode(instruction.operands[2].lane(registers, lane)[thread], core.sum);
      instruction.result.lane(registers, lane)[thread] =
          encode(std::inner_product(left, left + depth, &b[column * depth], sum), core.sum);
    });
  }
}

}  // namespace onepass::sim
