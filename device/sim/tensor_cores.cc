#include "device/sim/tensor_cores.h"

#include <array>

#include "uop/wmma.h"

namespace onepass::sim {
namespace {

using wmma::kPiece;

/// Calls `visit(thread, lane, piece, row, column)` for all that the warp from thread `first` holds of `matrix`.
template <class Visit>
void for_each_held(const Operand& matrix, int first, Visit visit) {
  for (int lane = 0; lane < matrix.lanes; ++lane) {
    for (int i = 0; i < kWarpLanes; ++i) visit(first + i, lane, lane / 2, i / 4, i % 4 * 2 + lane % 2);
  }
}

using Matrix = std::array<std::array<double, wmma::kDepth>, wmma::kRows>;

/// A factor whose pieces count down its rows first.
Matrix gather(const Operand& factor, DType dtype, int first, Bits* registers) {
  const int tall = factor.lanes / 2 / (wmma::kDepth / kPiece);
  Matrix matrix{};
  for_each_held(factor, first, [&](int thread, int lane, int piece, int row, int column) {
    matrix[piece % tall * kPiece + row][piece / tall * kPiece + column] =
        decode(factor.lane(registers, lane)[thread], dtype);
  });
  return matrix;
}

}  // namespace

void deal_fragment(const Instruction& instruction, Bits* registers) {
  const bool transposes = std::get<arg::Id>(instruction.arg).value != 0;
  const Operand& result = instruction.result;
  for (int first = 0; first < result.threads; first += kWarpLanes) {
    for_each_held(result, first, [&](int thread, int lane, int piece, int row, int column) {
      if (transposes) std::swap(row, column);
      result.lane(registers, lane)[thread] =
          instruction.operands[0].lane(registers, column)[first + piece * kPiece + row];
    });
  }
}

void multiply_fragments(const Instruction& instruction, Bits* registers) {
  const Operand& result = instruction.result;
  for (int first = 0; first < result.threads; first += kWarpLanes) {
    const Matrix a = gather(instruction.operands[0], instruction.operand_dtype, first, registers);
    const Matrix b = gather(instruction.operands[1], instruction.operand_dtype, first, registers);
    for_each_held(result, first, [&](int thread, int lane, int piece, int row, int column) {
      const double* left = a[piece * kPiece + row].data();
      const double* right = b[column].data();
      double sum = decode(instruction.operands[2].lane(registers, lane)[thread], DType::Float32);
      for (int k = 0; k < wmma::kDepth; ++k) sum += left[k] * right[k];
      result.lane(registers, lane)[thread] = encode(sum, DType::Float32);
    });
  }
}

}  // namespace onepass::sim
