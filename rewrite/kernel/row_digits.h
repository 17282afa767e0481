#pragma once

#include <algorithm>
#include <set>

#include "rewrite/kernel/index.h"
#include "uop/walk.h"

namespace onepass {

/// The rows of a kernel, cut wherever one of some nodes cuts them, and which of those digits each node reads.
class RowDigits {
 public:
  using Set = uint64_t;

  RowDigits(int64_t rows, const UOps& nodes) {
    std::set<int64_t> cuts = {1, rows};
    for (const UOp& u : toposort(nodes)) {
      if (is_row_digit(u)) cuts.insert({u.arg<arg::Digit>().divisor, std::min(end_of(u), rows)});
    }
    cuts_.assign(cuts.begin(), cuts.end());
    // Digits that do not fit into each other can only be taken together.
    if (std::ranges::adjacent_find(cuts_, [](int64_t low, int64_t high) { return high % low != 0; }) != cuts_.end())
      cuts_ = {1, rows};
    for (const UOp& u : toposort(nodes)) {
      Set& read = reads_[u];
      for (const UOp& source : u.src()) read |= reads_.at(source);
      if (is_row_digit(u)) read = between(u.arg<arg::Digit>().divisor, end_of(u));
    }
  }

  [[nodiscard]] Set all() const { return between(1, cuts_.back()); }
  [[nodiscard]] Set read_by(const UOp& u) const { return reads_.at(u); }
  /// The digits that overlap the part of a row's number from the divisor `low` up to `high`.
  [[nodiscard]] Set between(int64_t low, int64_t high) const {
    Set digits = 0;
    for (size_t i = 0; i + 1 < cuts_.size(); ++i) digits |= cuts_[i] < high && low < cuts_[i + 1] ? Set{1} << i : 0;
    return digits;
  }
  [[nodiscard]] int64_t size(Set digits) const {
    int64_t count = 1;
    for (size_t i = 0; i + 1 < cuts_.size(); ++i) count *= (digits >> i & 1) != 0 ? cuts_[i + 1] / cuts_[i] : 1;
    return count;
  }
  /// Their share of a row's number, where they count along a new axis.
  [[nodiscard]] Index along(int axis, Set digits) const {
    Index row;
    for (size_t i = 0; i + 1 < cuts_.size(); ++i) {
      const Set own = digits & Set{1} << i;
      if (own != 0) row = row + Index::axis(axis, size(digits)).digit(size(digits & (own - 1)), size(own)) * cuts_[i];
    }
    return row;
  }

  /// The digits that only the one side reads, and only the other. Empty unless every operand belongs to a side.
  [[nodiscard]] std::optional<std::array<Set, 2>> sides(UOps operands) const {
    std::ranges::stable_sort(operands, std::greater(), [&](const UOp& u) { return std::popcount(read_by(u)); });
    std::array<Set, 2> widest = {};
    const auto is_within = [&](const UOp& u, Set side) { return (read_by(u) & ~side) == 0; };
    for (const UOp& u : operands) {
      const auto side = std::ranges::find_if(widest, [&](Set s) { return is_within(u, s) || s == 0; });
      if (side == widest.end()) return std::nullopt;
      *side |= read_by(u);
    }
    const std::array only = {widest[0] & ~widest[1], widest[1] & ~widest[0]};
    return only[0] != 0 && only[1] != 0 ? std::optional(only) : std::nullopt;
  }

 private:
  static bool is_row_digit(const UOp& u) { return u.is(Op::Digit) && Index(u).span(kRows) > 1; }
  static int64_t end_of(const UOp& digit) { return digit.arg<arg::Digit>().divisor * digit.arg<arg::Digit>().extent; }

  std::vector<int64_t> cuts_;
  UOpMap<Set> reads_;
};

}  // namespace onepass
