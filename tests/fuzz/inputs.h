#pragma once

#include <array>

#include "onepass.h"
#include "tests/fuzz/cell.h"

/// What generated programs call besides the library, and so what a printed one needs.
namespace onepass::fuzz {

/// Kinds of data. Integers and bools get the nearest thing to each.
enum class Data : uint8_t {
  Whole,     ///< Small whole numbers, whose sums are exact.
  Normal,    ///< Every bit of the significand in use.
  Negative,  ///< A stray zero would be the maximum.
  Factors,   ///< Mostly 1 and -1, so that long products stay in range.
  Sparse,    ///< Mostly zeros.
  Offset,    ///< Near 10,000.
  Masked,    ///< With runs of -inf.
  Least,     ///< With runs of the least finite number.
  Spiked,    ///< With one or two special values.
  Special,   ///< NaN, infinities, zeros, subnormals and the ends of the range.
};
inline constexpr std::array kDataNames = {"Whole",  "Normal", "Negative", "Factors", "Sparse",
                                          "Offset", "Masked", "Least",    "Spiked",  "Special"};

std::vector<Real> sample(Data data, int64_t seed, int64_t count, DType dtype);
/// Positions on an axis of this size.
std::vector<Real> sample_below(int64_t size, int64_t seed, int64_t count);
/// A realized tensor of values that `dtype` can hold.
Tensor input(const std::vector<Real>& values, const Shape& shape, DType dtype, Device device);
/// A tensor that borrows the memory of `memory`, from its element `first`.
Tensor borrow(const Tensor& memory, int64_t first, const Shape& shape, const Shape& strides);

/// (greatest, second greatest).
const Reducer& top_two();
/// (least, greatest), with a `summarise`.
const Reducer& extremes();
/// (a, b), standing for h -> a * h + b. It does not commute, and on integers it is exact.
const Reducer& recurrence();
/// (value, whether there is one): the last value that there was. It does not commute.
const Reducer& latest();

}  // namespace onepass::fuzz
