#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "../../uop/dtype.h"
#include "../../uop/layout.h"

namespace onepass {

class UOp;

/// A tile that a group of threads holds in registers. Lowering turns every value of a kernel into one.
///
/// The layout may be left out. It is then inferred when the tile meets operands that have one: each axis of the result
/// is spread as in the operands that are not broadcast along it.
class RegisterTensor {
 public:
  using Shape = std::vector<int64_t>;

  /// A tile of zeros. Throws unless the layout covers the shape.
  static RegisterTensor create(DType dtype, Shape shape, std::optional<RegisterLayout> layout = std::nullopt);

  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] bool has_layout() const { return layout_.has_value(); }
  /// Throws until a layout has been given or inferred.
  [[nodiscard]] const RegisterLayout& layout() const;
  /// Without `axis`, which must have size 1.
  [[nodiscard]] RegisterTensor squeeze(int axis) const;

  // What lowering builds on.

  /// `chunks` are the vectors that each thread holds, or a single one that stands for them all.
  RegisterTensor(Shape shape, std::optional<RegisterLayout> layout, std::vector<UOp> chunks);
  /// Broadcasts `operands`, and applies `function` to their matching chunks.
  static RegisterTensor map(const std::vector<RegisterTensor>& operands,
                            const std::function<UOp(const std::vector<UOp>&)>& function);
  [[nodiscard]] const UOp& chunk(size_t i) const;

 private:
  Shape shape_;
  std::optional<RegisterLayout> layout_;
  std::shared_ptr<const std::vector<UOp>> chunks_;
};

/// An operand of tile arithmetic: a tile, or a scalar that takes the dtype of the other operand.
class TileOperand {
 public:
  TileOperand(RegisterTensor tile) : tile_(std::move(tile)) {}  // NOLINT(google-explicit-constructor)
  TileOperand(double scalar) : scalar_(scalar) {}               // NOLINT(google-explicit-constructor)

  [[nodiscard]] RegisterTensor beside(const TileOperand& other) const;

 private:
  std::optional<RegisterTensor> tile_;
  double scalar_ = 0;
};

/// These throw if the dtypes differ, the shapes do not broadcast, or the layouts disagree.
RegisterTensor operator+(const TileOperand& a, const TileOperand& b);
RegisterTensor operator-(const TileOperand& a, const TileOperand& b);
RegisterTensor operator*(const TileOperand& a, const TileOperand& b);
RegisterTensor operator/(const TileOperand& a, const TileOperand& b);

}  // namespace onepass
