#pragma once

#include "rewrite/lower/sorting_network.h"

namespace onepass {

/// The results of a kernel's Sort, for each row of the block.
struct SortedRows {
  /// What a scope has of one of its members.
  [[nodiscard]] Tile read(const Scope& scope, const UOp& member) const;

  KeyFormat format;
  KeyList keys;
  UOp slot;  ///< Of this thread's row.
  UOp effects;
  int64_t bytes_read;
};

/// Runs what lies beneath a Sort, and sorts.
SortedRows sort_rows(Context& context, const UOp& sort);

}  // namespace onepass
