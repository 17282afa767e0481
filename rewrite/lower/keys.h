#pragma once

#include "rewrite/lower/scope.h"

namespace onepass {

/// An entry for each key, which a block keeps for its one row: the counts of a Tally, or the states of a ReduceByKey.
class KeyTable {
 public:
  /// It does nothing for a kernel that has neither op.
  explicit KeyTable(Context& context);

  /// Defines the Tally, for one trip of `loop`.
  void tally(Scope& scope, const Loop& loop);
  /// Carries out the Stores of one trip. That of a ReduceByKey merges its elements into the table.
  void write(Scope& scope, const UOps& stores, const Loop& loop);
  /// `effects`, which have filled the table, and then what stores it.
  UOp finish(const UOp& effects);

 private:
  using Visit = absl::FunctionRef<UOp(const UOp& entry, const UOp& exists)>;

  /// The effects of `visit` for so many entries, which the block's threads share out.
  UOp for_entries(int64_t count, Visit visit);
  UOp count_in_warp(const UOp& key, UOp& last_effect) const;
  void tally_on_gpu(Scope& scope);
  void store_in_order_of_keys(Scope& scope);
  void merge_elements(Scope& scope, const Loop& loop);

  Context& context_;
  const bool gpu_;
  UOp node_;
  UOp key_;
  int64_t size_ = 0;
  UOp store_;      // The one that depends on the node.
  UOp row_start_;  // Of the block's results of a ReduceByKey.
  UOp memory_;
  UOp first_;  // The index of this thread's table in `memory_`. Each warp of a Tally has its own.
  UOp peers_;  // For each key, the lanes that have it.
  UOp cleared_;
  std::optional<Tile> places_;  // Of the elements of a Tally, once those with equal keys lie side by side.
};

/// On a CPU, asks the cache for what short ragged rows will gather a little later. Each would otherwise wait for
/// memory.
void prefetch_later_rows(Context& context, Scope& rows);

/// The trips of a loop along the elements, or fewer if the longest row of the block needs no more.
UOp trips_of_longest_row(Context& context, Scope& rows, const UOp& trips);

}  // namespace onepass
