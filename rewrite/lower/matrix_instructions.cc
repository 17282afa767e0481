#include "rewrite/lower/matrix_instructions.h"

#include "rewrite/lower/lanes.h"

namespace onepass {
namespace {

using namespace ir;

/// One instruction's `matrix`, from the chunks of a tile that begin at a row and a column.
UOp matrix_at(const RegisterLayout& matrix, const Tile& tile, int row, int column, int columns) {
  UOps scalars;
  Point point = {};
  for (point[columns] = column; point[columns] < column + matrix.extent(1, Level::Register); ++point[columns]) {
    for (point[kRows] = row; point[kRows] < row + matrix.extent(0, Level::Register); ++point[kRows]) {
      for (int i = 0; i < matrix.extent(1, Level::Vector); ++i) scalars.push_back(lane(tile[point], i));
    }
  }
  return vectorize(scalars);
}

int rows_held(const RegisterLayout& matrix) { return static_cast<int>(matrix.extent(0, Level::Register)); }
int columns_held(const RegisterLayout& matrix) { return static_cast<int>(matrix.extent(1, Level::Register)); }

}  // namespace

UOps multiply_in_steps(const TensorCore& core, int64_t depth, std::span<UOps> sums, MatrixOperands operands) {
  UOps steps;
  UOps multiplied;
  for (int64_t position = 0; position < depth; position += core.left.size(1)) {
    UOps step;
    const UOp before = group(std::exchange(multiplied, {}));
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto [left, right] = operands(i, position);
      append(step, {group(left), group(right)});
      UOp* sum = sums[i].data();
      for (const UOp& a : left) {
        for (size_t j = 0; j < 2 * right.size(); ++j, ++sum) {
          const UOp b = slice(right[j / 2], j % 2 == 0 ? 0 : lanes_in(core.right), lanes_in(core.right));
          multiplied.push_back(*sum = UOp(Op::Wmma, sum->dtype(), sum->shape(), {a, b, *sum}));
        }
      }
    }
    step.push_back(before);
    steps.push_back(group(step));
  }
  steps.push_back(group(multiplied));
  return steps;
}

Tile tile_of_sums(const TensorCore& core, const UOps& sums, const Point& counts, int columns) {
  const int rows = rows_held(core.sums);
  const int across = columns_held(core.sums);
  const int lanes = static_cast<int>(core.sums.extent(1, Level::Vector));
  return {counts, [&](const Point& p) {
            const UOp& matrix = sums[(p[kRows] / rows * counts[columns] + p[columns]) / across];
            return slice(matrix, (p[columns] % across * rows + p[kRows] % rows) * lanes, lanes);
          }};
}

UOps sums_of_tile(const TensorCore& core, const Tile& tile, const Point& counts, int columns) {
  UOps sums;
  for (int row = 0; row < counts[kRows]; row += rows_held(core.sums)) {
    for (int column = 0; column < counts[columns]; column += columns_held(core.sums))
      sums.push_back(matrix_at(core.sums, tile, row, column, columns));
  }
  return sums;
}

UOps left_operands(const TensorCore& core, const Tile& tile, const Point& counts, int64_t position) {
  const int column = static_cast<int>(position / core.left.step(1, Level::Register));
  UOps operands;
  for (int row = 0; row < counts[kRows]; row += rows_held(core.left))
    operands.push_back(matrix_at(core.left, tile, row, column, kElements));
  return operands;
}

}  // namespace onepass
