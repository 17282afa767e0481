#pragma once

#include <functional>
#include <map>

#include "rewrite/lower/ladder.h"
#include "rewrite/lower/scope.h"

namespace onepass {

/// Finds a kernel's Thresholds by radix selection. In each round the block or cluster that has a row adds its weights
/// to a histogram of the next 8 bits of their keys, and the bin in which the amount is reached gives those bits.
class RadixSelect {
 public:
  /// Runs a body on each of the thread's tiles of the row, in a loop, and returns its effects.
  using Sweep = absl::FunctionRef<UOp(absl::FunctionRef<void(Scope&, const Loop&)>)>;

  RadixSelect(Context& context, Scope& rows, Ladder& ladder);

  UOp find(const UOp& threshold, Sweep sweep);

 private:
  /// A histogram that is ready to be added to, and room for its totals.
  struct Memories {
    UOp histogram;
    UOp totals;
    std::array<UOp, 2> parts;  ///< Of those, from each block of a cluster.
    UOp list;                  ///< For `position_in`.
  };
  /// The entry at which a running sum reaches an amount, and what is left of that at its start.
  struct Crossing {
    UOp entry;
    UOp amount;
  };

  /// The search for one digit.
  struct Round {
    int shift = 0;                                ///< Of the digit.
    UOp prefix;                                   ///< The digits above it; null in the first round.
    UOp amount;                                   ///< What is left to reach among the keys with that prefix.
    std::function<UOp(const UOp& entry)> bin_of;  ///< The bins in the order in which they are added up.
    bool counts = false;                          ///< The histogram counts elements, each of a bin's `weight_of`.
    std::function<UOp(const UOp& bin)> weight_of;
  };

  UOp key_reaching(const UOp& threshold, Sweep sweep);
  UOp position_reaching(const UOp& threshold, Sweep sweep);
  /// How far before the row its first aligned vector would begin. The digits of positions count from there.
  [[nodiscard]] UOp lead() const;
  /// Finds the round's digit, and moves its prefix and its amount on.
  void run(const UOp& threshold, Round& round, Sweep sweep);
  UOps add_chunk(Scope& scope, const Point& point, const UOp& threshold, const Round& round,
                 const UOp& histogram) const;
  void add_tile(Scope& scope, const Loop& tiles, const UOp& threshold, const Round& round, const UOp& histogram) const;

  /// Of each bin, so that neighbouring lanes do not wait for each other.
  [[nodiscard]] int copies_for(DType weight) const;
  Memories& memories_for(DType weight);
  UOp totals_of(Memories& memories, const UOp& added, const Round& round);
  Crossing crossing(const UOp& list, int64_t entries, const UOp& amount);
  UOp position_in(const UOp& threshold, const UOp& start, int64_t entries, const UOp& amount);

  UOp in_block(int64_t count, absl::FunctionRef<UOp(const UOp& number, const UOp& gate)> effect);
  [[nodiscard]] UOp synchronised(UOps effects) const;

  Context& context_;
  const Placement& t_;
  Scope& rows_;
  Ladder& ladder_;
  int sweeps_ = 0;
  int rounds_ = 0;
  std::map<DType, Memories> memories_;
};

}  // namespace onepass
