#pragma once

#include "rewrite/lower/lanes.h"

namespace onepass {

/// Tells apart nodes of one program that are equal in all else.
class Ids {
 public:
  arg::Id next() { return {count_++}; }

 private:
  int64_t count_ = 0;
};

/// Builds a loop. Without a count it is a body that runs once, and leaves no loop in the program.
class Loop {
 public:
  Loop(Ids& ids, const UOp& count, const Loop* enclosing = nullptr)
      : ids_(ids), innermost_(enclosing != nullptr ? enclosing->innermost_ : UOp()) {
    if (!count) return;
    innermost_ = range_ =
        UOp(Op::Range, DType::Index, {}, innermost_ ? UOps{count, innermost_} : UOps{count}, ids.next());
  }

  /// Goes on where a closed loop with the same body stopped: with its next trip, and with the states that it carried.
  void resume(const Loop& earlier) {
    first_trip_ = earlier.range_.src(0);
    resumed_ = earlier.result(earlier.carried_);
  }

  /// Counts its trips from `first` rather than from 0.
  void start_at(UOp first) { first_trip_ = std::move(first); }

  [[nodiscard]] bool repeats() const { return static_cast<bool>(range_); }
  [[nodiscard]] UOp trip() const { return repeats() ? ir::plus(range_, first_trip_) : ir::index(0); }
  /// `x`, which the linearizer then cannot move out of this loop or those around it.
  [[nodiscard]] UOp inside(const UOp& x) const { return innermost_ ? ir::after(x, ir::group({innermost_})) : x; }

  /// A state that is `initial` on the first trip, and what `update` was given on each later one.
  UOps carry(const UOps& initial, int64_t lanes) {
    if (!repeats()) return initial;
    return ir::each(initial, [&](const UOp& member) {
      const UOp first = resumed_.empty() ? ir::widen(member, lanes) : resumed_[carried_.size()];
      return carried_.emplace_back(Op::Acc, member.dtype(), ir::lanes_shape(lanes), UOps{first, range_}, ids_.next());
    });
  }
  void update(const UOps& carried, const UOps& next) {
    for (size_t i = 0; i < carried.size() && repeats(); ++i) {
      updates_.insert(updates_.end(), {carried[i], ir::widen(next[i], carried[i].size())});
    }
  }

  /// The effect of all trips.
  UOp close(UOps effects) {
    end_ = ir::group(std::move(effects));
    if (!repeats()) return end_;
    updates_.insert(updates_.begin(), {range_, end_});
    return end_ = UOp(Op::End, DType::Void, {}, updates_);
  }
  /// What a carried state holds once the loop is closed.
  [[nodiscard]] UOps result(const UOps& carried) const {
    return ir::each(carried, [&](const UOp& member) { return repeats() ? ir::after(member, end_) : member; });
  }

 private:
  Ids& ids_;
  UOp innermost_;
  UOp range_;
  UOp first_trip_ = ir::index(0);
  UOp end_;
  UOps carried_;
  UOps resumed_;
  UOps updates_;
};

}  // namespace onepass
