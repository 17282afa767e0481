#pragma once

#include "rewrite/product/recognise.h"
#include "rewrite/survey.h"
#include "uop/limits.h"

namespace onepass {

/// The axes of a Product's graph that kLeft, kRight and kDepth stand for.
inline constexpr std::array kProductAxes = {AxisKind::Row, AxisKind::Column, AxisKind::Position};

/// A kernel that sums, over the positions, left(batch, row, position) * right(batch, column, position), and stores
/// elementwise functions of the sums.
struct Product {
  struct Factor {
    UOp value;    ///< In the dtype that tiles hold it in.
    int along;    ///< The axis on which it has neighbours in memory: its own, or kDepth.
    bool direct;  ///< It is loaded as it is, in whole aligned vectors.
  };

  UOps stores;
  Survey survey;
  UOp sum;
  int64_t batch;
  ProductSizes sizes;
  std::array<Factor, 2> factors;

  [[nodiscard]] DType tile_type() const { return factors[kLeft].value.dtype(); }
  [[nodiscard]] bool is_direct() const { return factors[kLeft].direct && factors[kRight].direct; }
  [[nodiscard]] bool is_partly_direct() const { return factors[kLeft].direct || factors[kRight].direct; }
  [[nodiscard]] bool on_tensor_cores() const { return is_half(tile_type()); }
};

/// The kernel as a matrix product, if it is one. The columns are those neighbours in the result that follow memory.
std::optional<Product> find_product(const Kernel& kernel, const DeviceLimits& limits);

}  // namespace onepass
