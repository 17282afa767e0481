#pragma once

#include <array>

#include "uop/uop.h"

/// Matrix products in a tensor graph: sums of products, where each factor is broadcast along axes of the other.
namespace onepass {

/// The rows and the columns of a result, and the depth of its sums.
using ProductSizes = std::array<int64_t, 3>;
constexpr int kLeft = 0;
constexpr int kRight = 1;
constexpr int kDepth = 2;

/// Whether tiles would beat the layouts of a plain reduction, which read both factors again for each result.
bool is_worth_tiling(const ProductSizes& sizes);

/// Whether a ReduceAxis or a Reduce adds up a Mul, in 32 bits or more.
bool sums_products(const UOp& u);
/// Whether `u` is the ReduceAxis of a matrix product that is worth tiling.
bool is_matrix_product(const UOp& u);
/// The matrix product that `u` is, or is rounded from; else null.
UOp product_behind(const UOp& u);
/// Whether `u` is a factor of `product`, and so many tiles need each element that it is best computed ahead of them.
bool is_much_repeated_factor(const UOp& u, const UOp& product);

}  // namespace onepass
