#pragma once

#include <string>

#include "ops/internal/base.h"
#include "uop/fail.h"
#include "uop/float_mode.h"

namespace onepass::api {

/// More elements than this are refused, so that no count of bytes overflows.
constexpr int64_t kMaxElements = int64_t{1} << 58;

/// The forms of `dim` that an op accepts.
enum class DimForms : uint8_t { Any, One, OneOrNone, AtLeastOne };

/// Such as "[8, 128]" and "f16[8, 128]".
std::string describe(std::span<const int64_t> sizes);
std::string describe(const Tensor& x);

constexpr AxisSet axis_bit(int axis) { return AxisSet{1} << axis; }
constexpr AxisSet every_axis(size_t rank) { return static_cast<AxisSet>((uint64_t{1} << rank) - 1); }

/// `value` converted to `dtype`.
Bits bits_of(const Scalar& value, DType dtype);
/// The same as a node. For a complex dtype it has one axis, for the two parts.
UOp stored_scalar(const Scalar& value, DType dtype);

/// One call of a public op. It checks the arguments, naming the op in each error, and puts the results where the
/// tensors that it has taken are.
class Call {
 public:
  explicit Call(const char* name) : name_(name) {}
  /// For an op that takes no tensor. Throws if the device is not there.
  Call(const char* name, Device device);

  [[nodiscard]] const char* name() const { return name_; }
  template <class Kind = ValueError, class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    onepass::fail<Kind>(name_, ": ", parts...);
  }

  /// Checks that `x` is defined, and in the same place as the tensors taken before.
  const Tensor::Impl& take(const Tensor& x);
  /// `take` for an op that needs the elements to exist, which those of a Reducer's stand-ins do not.
  const Tensor::Impl& take_concrete(const Tensor& x);
  /// Takes `x` and returns its elements as they are now. Refuses complex.
  UOp value(const Tensor& x);
  /// The same, through another window onto its Base.
  UOp value(const Tensor& x, const Window& window);
  /// `value` that accepts complex, and gives it a last axis for the two parts.
  UOp stored_value(const Tensor& x);
  /// A tensor cast to `dtype`, or a number converted to it.
  UOp value(const Operand& x, DType dtype);

  /// An axis of `x`, counted from the front. A 0-d tensor accepts 0 and -1.
  [[nodiscard]] int axis(const Tensor& x, int64_t dim) const;
  /// The same among `count` positions, for an op that adds an axis.
  [[nodiscard]] int axis(const Tensor& x, int64_t dim, int64_t count) const;
  /// The axes that `dim` names, each at most once; none for a 0-d tensor.
  [[nodiscard]] AxisSet named_axes(const Tensor& x, const Axes& dim) const;
  /// The axes of a reduction: all of them if `dim` names none.
  [[nodiscard]] AxisSet reduced_axes(const Tensor& x, const Axes& dim) const;

  void check_form(const Axes& dim, DimForms forms) const;
  void check_real(const Tensor& x) const;
  /// Refuses read-only memory, and a view whose elements may overlap.
  void check_writable(const Tensor& x) const;
  void check_dtype(DType dtype) const;
  void check_shape(const Dims& shape, DType dtype) const;
  /// Refuses a number outside the range of an integer dtype.
  void check_fits(const Scalar& value, DType dtype) const;
  /// Refuses `x` unless it can be broadcast to exactly `shape`.
  void check_expands(const Tensor& x, const Dims& shape) const;
  /// Refuses the widths of a `pad` unless they are pairs for the last axes of `x`.
  void check_widths(const Tensor& x, const Shape& widths) const;
  /// The shape that the tensors broadcast to. It takes them.
  Dims broadcast(std::span<const Tensor* const> tensors);

  /// A new row-major tensor.
  [[nodiscard]] Tensor result(UOp value) const;
  /// The same with another shape for the same elements; with a complex dtype, for pairs of them.
  [[nodiscard]] Tensor result(UOp value, const Dims& shape, DType dtype) const;
  /// A reduction's result from a value that still has `axes`, with size 1.
  [[nodiscard]] Tensor reduced_result(UOp value, AxisSet axes, bool keepdim) const;
  /// Another window onto the Base of `x`.
  [[nodiscard]] Tensor view(const Tensor& x, Window window) const;

 private:
  UOp base_value(const Tensor::Impl& x);

  DefaultFloatMode float_mode_;  ///< For converting numbers and elements.
  const char* name_;
  std::optional<Place> place_;
  /// The values of the Bases that it has read. A result that is one of them needs a node of its own.
  absl::InlinedVector<UOp, 4> taken_;
};

/// A tensor over a new Base.
Tensor make_tensor(Place place, UOp value, DType dtype, Window window, bool read_only = false);

/// `x` behind an Op::Pin.
Tensor with_hint(Call call, const Tensor& x, const arg::Hint& hint);

}  // namespace onepass::api
