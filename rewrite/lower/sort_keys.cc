#include "rewrite/lower/sort_keys.h"

#include "rewrite/layout/selection_layouts.h"
#include "rewrite/tensor/selection.h"

namespace onepass {

using namespace ir;

// A key of 8 bytes is positive and below 2^62, so its bits compare alike as a double: one instruction rather than two.
KeyFormat::KeyFormat(DType element, int64_t positions, bool descending, const DeviceLimits& limits)
    : element_(element),
      descending_(descending),
      bytes_(key_bytes(element, positions)),
      tail_bits_(bytes_ == 4 ? 32 - 8 * size_of(element) : 30),
      has_extremes_(bytes_ == 4 || (bytes_ == 8 && !limits.gpu)),
      compares_doubles_(bytes_ == 8 && limits.fast_float64) {}

Key KeyFormat::last() const {
  const auto lowest = [](DType dtype) { return literal(lowest_of(dtype), dtype); };
  if (bytes_ == 4) return {lowest(DType::Int32)};
  return bytes_ == 8 ? Key{constant(0, DType::Int64)} : Key{lowest(DType::Int64), constant(0, DType::Int32)};
}

UOp KeyFormat::priority(const UOp& element) const { return descending_ ? rank_of(element) : ~rank_of(element); }

Key KeyFormat::pack(const UOp& priority, const UOp& position, const UOp& element) const {
  const UOp backwards = literal((Bits{1} << tail_bits_) - 2, DType::Int32) - (cast(position, DType::Int32) << 1);
  UOp tail = backwards;
  if (element && is_float(element_)) {
    const UOp bits = bitcast(element, signed_of_size(size_of(element_)));
    tail = tail | cast(less(bits, constant_like(bits, 0)), DType::Int32);
  }
  if (bytes_ == 4) return {priority << tail_bits_ | tail};
  if (bytes_ == 12) return {priority, tail};
  const auto widened = [](const UOp& word) { return cast(bitcast(word, DType::UInt32), DType::Int64); };
  return {widened(priority ^ literal(lowest_of(DType::Int32), DType::Int32)) << tail_bits_ | widened(tail)};
}

UOp KeyFormat::tail(const Key& key) const {
  return cast(key.back(), DType::Int32) & literal((Bits{1} << tail_bits_) - 1, DType::Int32);
}

UOp KeyFormat::element(const Key& key) const {
  UOp priority = bytes_ == 12 ? key[0] : key[0] >> tail_bits_;
  if (bytes_ == 8) priority = cast(priority, DType::Int32) ^ literal(lowest_of(DType::Int32), DType::Int32);
  UOp value = from_rank(descending_ ? priority : ~priority, element_);
  if (!is_float(element_)) return value;
  const DType stored = signed_of_size(size_of(element_));
  const UOp sign = cast(cast(tail(key), priority.dtype()) << (8 * size_of(stored) - 1), stored);
  return bitcast(bitcast(value, stored) | sign, element_);
}

UOp KeyFormat::position(const Key& key) const {
  return literal((Bits{1} << (tail_bits_ - 1)) - 1, DType::Int32) - (tail(key) >> 1);
}

UOp KeyFormat::follows(const Key& a, const Key& b) const {
  if (compares_doubles_) return less(bitcast(a[0], DType::Float64), bitcast(b[0], DType::Float64));
  return a.size() == 1 ? less(a[0], b[0]) : less(a[0], b[0]) | (equal(a[0], b[0]) & less(a[1], b[1]));
}

Key KeyFormat::choose(const UOp& wants_first, const Key& a, const Key& b) const {
  if (has_extremes_) return select(wants_first, {max(a[0], b[0])}, {min(a[0], b[0])});
  return select(is_constant(wants_first, 1) ? follows(a, b) : equal(follows(a, b), wants_first), b, a);
}

void KeyFormat::order(Key& a, Key& b) const {
  const Key second = has_extremes_ ? Key{min(a[0], b[0])} : select(follows(a, b), a, b);
  a = choose(boolean(true), a, b);
  b = second;
}

}  // namespace onepass
