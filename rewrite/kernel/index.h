#pragma once

#include <array>
#include <bit>
#include <optional>

#include "uop/uop.h"

namespace onepass {

/// A kernel's axes. A layout spreads the first two, three or four over threads; the others go by blocks.
enum : int {
  kRows,      ///< What the kernel's reductions keep.
  kElements,  ///< Of a row: what its reductions and scans run along.
  kDepth,     ///< What a reduction runs along that is nested in each element.
  kWidth,     ///< Of a reduction along the elements that has several results for each row. See chain.h.
  kPart,      ///< The parts of a reduction that is split.
  kBatch,     ///< Rows for which nothing beneath a nested reduction is the same.
  kAxisCount
};
using Extents = std::array<int64_t, kAxisCount>;
constexpr AxisSet set_of(int axis) { return AxisSet{1} << axis; }

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

inline int64_t ceil_pow2(int64_t n) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n))); }
/// At least 1.
inline int64_t floor_pow2(int64_t n) {
  return n < 1 ? 1 : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(n)));
}

/// Index arithmetic in a normal form: a constant plus multiples of digits of the kernel's axes.
///
/// Views are closed under it. A division that does not fall between digits is never refused: its dividend becomes the
/// base of new digits, which cost a real division at run time unless a later sum joins them again.
class Index {
 public:
  /// (base / divisor % extent) * stride. The base is an Axis, a Clamp or an Affine.
  struct Term {
    UOp base;
    int64_t divisor;
    int64_t extent;
    int64_t stride;

    [[nodiscard]] bool is_on(int axis) const;
    /// Whether the digit is all that is left of its base after the division.
    [[nodiscard]] bool is_top() const;
    [[nodiscard]] Index digit() const;
  };
  using Terms = absl::InlinedVector<Term, 3>;

  Index() = default;
  explicit Index(int64_t constant) : offset_(constant) {}
  /// Reads an Axis, a Clamp, a Digit or an Affine.
  explicit Index(const UOp& u);
  static Index axis(int number, int64_t extent);
  /// The integer `value`, forced into [0, extent).
  static Index clamped(const UOp& value, int64_t extent);

  /// An Affine of Digits.
  [[nodiscard]] UOp uop() const;
  [[nodiscard]] const Terms& terms() const { return terms_; }
  /// The terms from the smallest stride, up or down, to the largest.
  [[nodiscard]] Terms by_stride() const;
  [[nodiscard]] int64_t offset() const { return offset_; }
  [[nodiscard]] int64_t min() const;
  [[nodiscard]] int64_t max() const;
  /// The product of the extents of the digits of one axis, or of all digits.
  [[nodiscard]] int64_t span(int axis) const;
  [[nodiscard]] int64_t span() const;

  Index operator+(const Index& other) const;
  Index operator*(int64_t factor) const;
  /// The quotient and the remainder of an index that is never negative.
  [[nodiscard]] std::pair<Index, Index> divide(int64_t divisor) const;
  [[nodiscard]] Index digit(int64_t divisor, int64_t extent) const {
    return divide(divisor).first.divide(extent).second;
  }
  /// Takes this as a row-major position in `shape`, and gives the sum of its coordinates times `strides`.
  [[nodiscard]] Index restride(const Dims& shape, const Dims& strides) const;

  /// Whether all its digits are of the axes themselves, rather than of gathered values or of other sums.
  [[nodiscard]] bool is_regular() const;
  /// Whether it takes each value in [0, span()) exactly once as its digits, all of them of axes, run through theirs.
  [[nodiscard]] bool is_permutation() const;
  /// For a permutation of digits of one axis, of the given extent: the value of the axis at which it equals `target`,
  /// while the digits that it leaves out count through `rest`.
  [[nodiscard]] Index solve(int64_t extent, const Index& target, const Index& rest) const;
  /// The digits of one axis renumbered so that the smallest stride counts fastest, and upwards.
  [[nodiscard]] Index memory_order(int axis) const;

 private:
  Index(Terms terms, int64_t offset);

  Terms terms_;
  int64_t offset_ = 0;
};

/// One more than the greatest value of the base of a digit.
int64_t extent_of(const UOp& base);

/// `with_src` that keeps a Digit or an Affine in normal form, whatever indices its sources have become.
UOp with_indices(const UOp& u, UOps src);
/// Kernel graphs with `values` in place of the first axes.
UOps substitute_axes(std::span<const UOp> roots, const std::vector<Index>& values);

}  // namespace onepass
