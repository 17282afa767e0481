#pragma once

#include "uop/limits.h"
#include "uop/uop.h"

namespace onepass::ir {

/// The groups of neighbours, along the last axis of some floats, that may hold one of the `k` greatest or a tie with
/// it. They are those whose maximum is no less than the `k`th greatest maximum, and are seldom many more than `k`.
class Shortlist {
 public:
  /// Whether making it takes less time than going through all of `keys` several times.
  static bool pays(const UOp& keys, int64_t k, const DeviceLimits& limits);

  /// `amount` holds `k` for the kernels.
  Shortlist(const UOp& keys, int64_t k, const UOp& amount);

  /// Their elements in order, and then -inf, of which a kernel that selects reads nothing.
  [[nodiscard]] const UOp& keys() const { return keys_; }
  /// Where an element of each row of those came from.
  [[nodiscard]] UOp origin(const UOp& position) const;

 private:
  UOp groups_;
  UOp keys_;
};

}  // namespace onepass::ir
