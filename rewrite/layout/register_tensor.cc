#include "rewrite/layout/register_tensor.h"

#include <algorithm>

#include "uop/fail.h"
#include "uop/print.h"

namespace onepass {
namespace {

using Digits = std::vector<RegisterLayout::Digit>;

std::string describe(const RegisterTensor& tile) {
  return type_string(tile.dtype(), tile.shape()) + (tile.has_layout() ? " " + tile.layout().str() : "");
}

Digits digits_of(const RegisterLayout& layout, int axis) {
  Digits digits;
  for (int i = 0; i < kLevelCount; ++i)
    digits.push_back({layout.extent(axis, static_cast<Level>(i)), static_cast<Level>(i)});
  return digits;
}

}  // namespace

RegisterTensor RegisterTensor::create(DType dtype, Shape shape, std::optional<RegisterLayout> layout) {
  if (dtype >= DType::Complex64) fail("RegisterTensor: registers do not hold ", name_of(dtype));
  RegisterTensor tile(dtype, std::move(shape), std::move(layout));
  const int rank = static_cast<int>(tile.shape_.size());
  bool covered = !tile.layout_ || tile.layout_->rank() == rank;
  for (int axis = 0; axis < rank && covered; ++axis) {
    if (tile.shape_[axis] < 1) fail("RegisterTensor: ", describe(tile), " has a size below 1");
    covered = !tile.layout_ || tile.layout_->size(axis) >= tile.shape_[axis];
  }
  if (!covered) fail("RegisterTensor: the layout does not cover the shape in ", describe(tile));
  return tile;
}

const RegisterLayout& RegisterTensor::layout() const {
  if (!layout_)
    fail("RegisterTensor: ", describe(*this), " has no layout yet; give it one, or combine it with a tile that has");
  return *layout_;
}

RegisterTensor RegisterTensor::squeeze(int axis) const {
  const int rank = static_cast<int>(shape_.size());
  const int at = axis < 0 ? axis + rank : axis;
  if (at < 0 || at >= rank || shape_[at] != 1) fail("squeeze: ", describe(*this), " has no axis ", axis, " of size 1");
  RegisterTensor squeezed = *this;
  squeezed.shape_.erase(squeezed.shape_.begin() + at);
  if (layout_) squeezed.layout_ = layout_->without(at);
  return squeezed;
}

RegisterTensor TileOperand::combined(const char* name, const TileOperand& other) const {
  const RegisterTensor scalar(tile_         ? tile_->dtype_
                              : other.tile_ ? other.tile_->dtype_
                                            : DType::Float64,
                              {}, std::nullopt);
  const RegisterTensor a = tile_.value_or(scalar);
  const RegisterTensor b = other.tile_.value_or(scalar);
  if (a.dtype_ != b.dtype_ || a.dtype_ == DType::Bool)
    fail(name, ": tiles need one numeric dtype, not ", describe(a), " and ", describe(b));

  const size_t rank = std::max(a.shape_.size(), b.shape_.size());
  RegisterTensor::Shape shape(rank, 1);
  std::vector<Digits> spread(rank);  // Empty where no operand says.
  for (const RegisterTensor& tile : {a, b}) {
    for (size_t own = 0, axis = rank - tile.shape_.size(); axis < rank; ++own, ++axis) {
      if (tile.shape_[own] == 1) continue;
      const Digits digits = tile.layout_ ? digits_of(*tile.layout_, static_cast<int>(own)) : spread[axis];
      if ((shape[axis] != 1 && shape[axis] != tile.shape_[own]) || (!spread[axis].empty() && spread[axis] != digits)) {
        fail("RegisterTensor: ", describe(a), " and ", describe(tile), " disagree on axis ", axis);
      }
      shape[axis] = tile.shape_[own];
      spread[axis] = digits;
    }
  }
  const auto is_known = [](int64_t size, const Digits& digits) { return size == 1 || !digits.empty(); };
  const bool inferred = (a.layout_ || b.layout_) && std::equal(shape.begin(), shape.end(), spread.begin(), is_known);
  return {a.dtype_, std::move(shape), inferred ? std::optional(RegisterLayout(spread)) : std::nullopt};
}

RegisterTensor operator+(const TileOperand& a, const TileOperand& b) { return a.combined("add", b); }
RegisterTensor operator-(const TileOperand& a, const TileOperand& b) { return a.combined("sub", b); }
RegisterTensor operator*(const TileOperand& a, const TileOperand& b) { return a.combined("mul", b); }
RegisterTensor operator/(const TileOperand& a, const TileOperand& b) { return a.combined("div", b); }

}  // namespace onepass
