#include "rewrite/layout/register_tensor.h"

#include <algorithm>

#include "uop/build.h"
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

RegisterTensor arithmetic(Op op, const TileOperand& left, const TileOperand& right) {
  const RegisterTensor a = left.beside(right);
  const RegisterTensor b = right.beside(left);
  if (a.dtype() != b.dtype() || a.dtype() == DType::Bool) {
    fail(name_of(op), ": tiles need one numeric dtype, not ", describe(a), " and ", describe(b));
  }
  return RegisterTensor::map({a, b}, [op](const std::vector<UOp>& x) { return ir::elementwise(op, {x[0], x[1]}); });
}

}  // namespace

RegisterTensor::RegisterTensor(Shape shape, std::optional<RegisterLayout> layout, std::vector<UOp> chunks)
    : shape_(std::move(shape)),
      layout_(std::move(layout)),
      chunks_(std::make_shared<const std::vector<UOp>>(std::move(chunks))) {}

RegisterTensor RegisterTensor::create(DType dtype, Shape shape, std::optional<RegisterLayout> layout) {
  if (dtype >= DType::Complex64) fail("RegisterTensor: registers do not hold ", name_of(dtype));
  RegisterTensor tile(std::move(shape), std::move(layout), {ir::constant(0, dtype)});
  const int rank = static_cast<int>(tile.shape_.size());
  bool covered = !tile.layout_ || tile.layout_->rank() == rank;
  for (int axis = 0; axis < rank && covered; ++axis) {
    if (tile.shape_[axis] < 1) fail("RegisterTensor: ", describe(tile), " has a size below 1");
    covered = !tile.layout_ || tile.layout_->size(axis) >= tile.shape_[axis];
  }
  if (!covered) fail("RegisterTensor: the layout does not cover the shape in ", describe(tile));
  return tile;
}

DType RegisterTensor::dtype() const { return chunk(0).dtype(); }
const UOp& RegisterTensor::chunk(size_t i) const { return chunks_->at(chunks_->size() == 1 ? 0 : i); }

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

RegisterTensor RegisterTensor::map(const std::vector<RegisterTensor>& operands,
                                   const std::function<UOp(const std::vector<UOp>&)>& function) {
  size_t rank = 0;
  size_t count = 1;
  for (const RegisterTensor& tile : operands) {
    rank = std::max(rank, tile.shape_.size());
    count = std::max(count, tile.chunks_->size());
  }
  Shape shape(rank, 1);
  std::vector<Digits> spread(rank);  // Empty where no operand says.
  bool any_layout = false;
  for (const RegisterTensor& tile : operands) {
    any_layout = any_layout || tile.layout_;
    for (size_t own = 0, axis = rank - tile.shape_.size(); axis < rank; ++own, ++axis) {
      if (tile.shape_[own] == 1) continue;
      const Digits digits = tile.layout_ ? digits_of(*tile.layout_, static_cast<int>(own)) : spread[axis];
      if ((shape[axis] != 1 && shape[axis] != tile.shape_[own]) || (!spread[axis].empty() && spread[axis] != digits)) {
        fail("RegisterTensor: ", describe(operands[0]), " and ", describe(tile), " disagree on axis ", axis);
      }
      shape[axis] = tile.shape_[own];
      spread[axis] = digits;
    }
  }
  const auto is_known = [](int64_t size, const Digits& digits) { return size == 1 || !digits.empty(); };
  const bool inferred = any_layout && std::equal(shape.begin(), shape.end(), spread.begin(), is_known);

  std::vector<UOp> chunks(count);
  std::vector<UOp> arguments(operands.size());
  for (size_t i = 0; i < count; ++i) {
    std::transform(operands.begin(), operands.end(), arguments.begin(),
                   [i](const RegisterTensor& tile) { return tile.chunk(i); });
    chunks[i] = function(arguments);
  }
  return {std::move(shape), inferred ? std::optional(RegisterLayout(spread)) : std::nullopt, std::move(chunks)};
}

RegisterTensor TileOperand::beside(const TileOperand& other) const {
  if (tile_) return *tile_;
  return {{}, std::nullopt, {ir::constant(scalar_, other.tile_ ? other.tile_->dtype() : DType::Float64)}};
}

RegisterTensor operator+(const TileOperand& a, const TileOperand& b) { return arithmetic(Op::Add, a, b); }
RegisterTensor operator-(const TileOperand& a, const TileOperand& b) { return arithmetic(Op::Sub, a, b); }
RegisterTensor operator*(const TileOperand& a, const TileOperand& b) { return arithmetic(Op::Mul, a, b); }
RegisterTensor operator/(const TileOperand& a, const TileOperand& b) { return arithmetic(Op::Div, a, b); }

}  // namespace onepass
