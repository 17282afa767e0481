#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "../uop/dtype.h"

namespace onepass {

/// Sizes, strides or axes, one number each.
using Shape = std::vector<int64_t>;

template <class T>
concept Number = std::integral<T> || std::floating_point<T>;

/// The dtype of a C++ number, or of a std::complex.
template <class T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::same_as<T, uint8_t>) {
    return DType::UInt8;
  } else if constexpr (std::signed_integral<T>) {
    return sizeof(T) == 1 ? DType::Int8 : sizeof(T) == 2 ? DType::Int16 : sizeof(T) == 4 ? DType::Int32 : DType::Int64;
  } else if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
    return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  } else {
    static_assert(
        requires(T value) { value.imag(); }, "no dtype holds this type");
    return dtype_of<typename T::value_type>() == DType::Float32 ? DType::Complex64 : DType::Complex128;
  }
}

/// A C++ number. As in PyTorch, only its kind (bool, integer or float) takes part in promotion, not its width.
class Scalar {
 public:
  Scalar(bool value) : dtype_(DType::Bool), integer_(value ? 1 : 0) {}
  template <std::integral T>
  Scalar(T value) : dtype_(DType::Int64), integer_(static_cast<int64_t>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : dtype_(DType::Float32), real_(static_cast<double>(value)) {}
  Scalar(const void*) = delete;

  /// The dtype that it gets where nothing else decides: bool, int64 or float32.
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] double real() const { return is_float(dtype_) ? real_ : static_cast<double>(integer_); }
  /// The value of a bool or an integer.
  [[nodiscard]] int64_t integer() const { return integer_; }

 private:
  DType dtype_;
  int64_t integer_ = 0;
  double real_ = 0;
};

/// The `dim` argument: `std::nullopt` (Python's None), one axis, or a list such as `{0, -1}` or `{}`.
/// Negative axes count from the end.
class Axes {
 public:
  enum class Form : uint8_t { None, One, List };

  Axes(std::nullopt_t /*none*/) : form_(Form::None) {}
  template <std::integral T>
  Axes(T axis) : form_(Form::One), list_{static_cast<int64_t>(axis)} {}
  Axes(std::initializer_list<int64_t> axes) : form_(Form::List), list_(axes) {}
  Axes(std::vector<int64_t> axes) : form_(Form::List), list_(std::move(axes)) {}
  Axes(bool) = delete;

  [[nodiscard]] Form form() const { return form_; }
  /// The axes as they were given.
  [[nodiscard]] const std::vector<int64_t>& list() const { return list_; }

 private:
  Form form_;
  std::vector<int64_t> list_;
};

}  // namespace onepass
