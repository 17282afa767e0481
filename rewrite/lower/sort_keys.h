#pragma once

#include "rewrite/lower/lanes.h"
#include "uop/limits.h"

namespace onepass {

/// An element and its position in one or two integers, or in vectors of them. The greater key comes first, and no two
/// of a row are equal, so any sorting network is stable.
using Key = UOps;

/// From the top down, a key holds the element's rank, its position counted backwards, and the sign of a zero.
class KeyFormat {
 public:
  KeyFormat(DType element, int64_t positions, bool descending, const DeviceLimits& limits);

  /// What comes after all elements, or is equal to the last.
  [[nodiscard]] Key last() const;
  /// An int32 or an int64 that is greater for an element that comes earlier.
  [[nodiscard]] UOp priority(const UOp& element) const;
  [[nodiscard]] Key pack(const UOp& priority, const UOp& position, const UOp& element = {}) const;
  [[nodiscard]] UOp element(const Key& key) const;
  /// An int32.
  [[nodiscard]] UOp position(const Key& key) const;

  /// The first of two keys where `wants_first`, and elsewhere the second.
  [[nodiscard]] Key choose(const UOp& wants_first, const Key& a, const Key& b) const;
  /// Swaps them unless `a` comes first.
  void order(Key& a, Key& b) const;

 private:
  [[nodiscard]] UOp follows(const Key& a, const Key& b) const;
  [[nodiscard]] UOp tail(const Key& key) const;

  DType element_;
  bool descending_;
  int bytes_;
  int tail_bits_;
  bool has_extremes_;  // The device takes the greater of two keys in one instruction.
  bool compares_doubles_;
};

}  // namespace onepass
