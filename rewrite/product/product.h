#pragma once

#include "rewrite/kernel/survey.h"
#include "rewrite/product/recognise.h"
#include "uop/limits.h"

namespace onepass {

/// The axes of a Product's graph that kLeft, kRight and kDepth stand for.
inline constexpr std::array kProductAxes = {AxisKind::Row, AxisKind::Column, AxisKind::Position};

/// A kernel that sums, over the positions, left(batch, row, position) * right(batch, column, position), and stores
/// elementwise functions of the sums.
struct Product {
  struct Factor {
    UOp value;     ///< In the dtype that tiles hold it in.
    int along;     ///< The axis on which it has neighbours in memory: its own, or kDepth.
    int lanes;     ///< How many of them a GPU's thread takes at once. An edge never falls among those.
    bool fetched;  ///< They go to shared memory as they are, without passing through registers.

    [[nodiscard]] int bytes() const { return lanes * size_of(value.dtype()); }
    [[nodiscard]] bool is_direct() const { return fetched && bytes() == kWidestFetch; }
  };

  UOps stores;
  Survey survey;
  UOp sum;
  int64_t batch;
  ProductSizes sizes;
  std::array<Factor, 2> factors;

  [[nodiscard]] DType tile_type() const { return factors[kLeft].value.dtype(); }
  /// Whether staging takes the fewest instructions and registers that it can.
  [[nodiscard]] bool is_direct() const { return factors[kLeft].is_direct() && factors[kRight].is_direct(); }
  [[nodiscard]] bool fetches() const { return factors[kLeft].fetched || factors[kRight].fetched; }
  [[nodiscard]] bool on_tensor_cores() const { return is_half(tile_type()); }
};

/// The kernel as a matrix product, if it is one. The columns are those neighbours in the result that follow memory.
std::optional<Product> find_product(const Kernel& kernel, const DeviceLimits& limits);

}  // namespace onepass
