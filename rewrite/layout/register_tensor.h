#pragma once

#include <optional>
#include <vector>

#include "../../uop/dtype.h"
#include "../../uop/layout.h"

namespace onepass {

class TileOperand;

/// A tile that a group of threads holds in registers. It has a dtype, a shape and a layout, but no values.
///
/// The layout may be left out. It is then inferred when the tile meets operands that have one: each axis of the result
/// is spread as in the operands that are not broadcast along it.
class RegisterTensor {
 public:
  using Shape = std::vector<int64_t>;

  /// A tile of zeros. Throws unless the layout covers the shape.
  static RegisterTensor create(DType dtype, Shape shape, std::optional<RegisterLayout> layout = std::nullopt);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] bool has_layout() const { return layout_.has_value(); }
  /// Throws until a layout has been given or inferred.
  [[nodiscard]] const RegisterLayout& layout() const;
  /// Without `axis`, which must have size 1.
  [[nodiscard]] RegisterTensor squeeze(int axis) const;

 private:
  friend class TileOperand;
  RegisterTensor(DType dtype, Shape shape, std::optional<RegisterLayout> layout)
      : dtype_(dtype), shape_(std::move(shape)), layout_(std::move(layout)) {}

  DType dtype_;
  Shape shape_;
  std::optional<RegisterLayout> layout_;
};

/// An operand of tile arithmetic: a tile, or a scalar that takes the dtype of the other operand.
class TileOperand {
 public:
  TileOperand(RegisterTensor tile) : tile_(std::move(tile)) {}  // NOLINT(google-explicit-constructor)
  TileOperand(double /*scalar*/) {}                             // NOLINT(google-explicit-constructor)

  /// The result of the op of this name.
  [[nodiscard]] RegisterTensor combined(const char* name, const TileOperand& other) const;

 private:
  std::optional<RegisterTensor> tile_;
};

/// These throw if the dtypes differ, the shapes do not broadcast, or the layouts disagree.
RegisterTensor operator+(const TileOperand& a, const TileOperand& b);
RegisterTensor operator-(const TileOperand& a, const TileOperand& b);
RegisterTensor operator*(const TileOperand& a, const TileOperand& b);
RegisterTensor operator/(const TileOperand& a, const TileOperand& b);

}  // namespace onepass
