#pragma once

#include <map>

#include "rewrite/lower/ladder.h"
#include "rewrite/lower/scope.h"

namespace onepass {

/// Finds a kernel's Thresholds by radix selection. In each round the block or cluster that has a row adds its weights
/// to a histogram of the next 8 bits of their keys, and the bin in which the amount is reached gives those bits.
class RadixSelect {
 public:
  /// Runs a body on each of the thread's tiles of the row, and returns its effects.
  using Sweep = absl::FunctionRef<UOp(absl::FunctionRef<void(Scope&)>)>;

  RadixSelect(Context& context, Scope& rows, Ladder& ladder);

  UOp find(const UOp& threshold, Sweep sweep);

 private:
  /// A histogram that is ready to be added to, and room for its totals.
  struct Memories {
    UOp histogram;
    UOps totals;
  };
  /// The entry at which a running sum reaches an amount, and what is left of that at its start.
  struct Crossing {
    UOp entry;
    UOp amount;
  };

  Memories& memories_for(DType weight);
  UOp totals_of(Memories& memories, const UOp& added, absl::FunctionRef<UOp(const UOp&)> bin_of, int round, bool is_last);
  Crossing crossing(const UOp& list, int64_t entries, const UOp& amount);
  UOp position_in(const UOp& threshold, const UOp& start, int64_t entries, const UOp& amount);

  UOp in_block(int64_t count, absl::FunctionRef<UOp(const UOp& number, const UOp& gate)> effect);
  [[nodiscard]] UOp synchronised(UOps effects, arg::Barrier kind = arg::Barrier::Block) const;

  Context& context_;
  const Placement& t_;
  Scope& rows_;
  Ladder& ladder_;
  int copies_;  // Of each bin, so that neighbouring lanes do not wait for each other.
  std::map<DType, Memories> memories_;
};

}  // namespace onepass
