#pragma once

#include "tests/support/plans.h"

namespace onepass::testing {

/// A simulator of a GPU that has no wgmma.
inline Device without_warpgroups() {
  static const Device device = add_simulator({.warpgroups = false});
  return device;
}

inline Tensor whole_numbers(const Shape& shape, DType dtype, Device device) {
  Array x = random_array(shape, static_cast<unsigned>(7 * shape.front() + shape.back()), 0, 2);
  for (double& value : x.values) value = std::round(is_unsigned(dtype) ? std::abs(value) : value);
  return to_tensor(x, dtype, device);
}

/// A matrix that lies in memory row by row, or column by column.
inline Tensor matrix(int64_t rows, int64_t columns, bool transposed, DType dtype, Device device) {
  return transposed ? whole_numbers({columns, rows}, dtype, device).transpose(0, 1)
                    : whole_numbers({rows, columns}, dtype, device);
}

/// In float64, of factors that have the same batch.
inline Values exact_product(const Tensor& a, const Tensor& b) {
  const Values left = a.to_vector<double>();
  const Values right = b.to_vector<double>();
  const auto [rows, depth, columns] = std::array{a.size(-2), a.size(-1), b.size(-1)};
  Values sums(left.size() / depth * columns);
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const double* row = &left[i / columns * depth];
    const double* column = &right[i / columns / rows * depth * columns + i % columns];
    for (int64_t k = 0; k < depth; ++k) sums[i] += row[k] * column[k * columns];
  }
  return sums;
}

inline Verdict is_product(const Tensor& result, const Tensor& a, const Tensor& b) {
  return holds(result, vector_on(kCpu, exact_product(a, b), result.dtype()).to_vector<double>());
}

inline bool is_tiled(const KernelInfo& kernel) { return kernel.layout.rank() == 3; }

/// Whether `result` is one tiled kernel, and the product of `a` and `b`.
inline Verdict is_tiled_product(const Tensor& result, const Tensor& a, const Tensor& b) {
  const Explanation plan = explain(result);
  if (plan.kernels.size() != 1 || !is_tiled(plan.kernels[0])) return {"it is not one tiled kernel"};
  return is_product(result, a, b);
}

}  // namespace onepass::testing
