#pragma once

#include "rewrite/lower/scope.h"
#include "rewrite/lower/sort_keys.h"

namespace onepass {

/// Keys in order, in a block's shared memory or on a CPU's stack.
struct KeyList {
  /// Those from `rank` on, for the row in one `slot` of the block.
  [[nodiscard]] Key at(const UOp& slot, const UOp& rank, int lanes, const UOp& gate) const;
  [[nodiscard]] UOp address(const UOp& slot, const UOp& rank, int lanes) const;

  UOps memories;       ///< One for each word of a key.
  int64_t pitch = 0;   ///< From row to row.
  int64_t period = 0;  ///< If not 0, a gap follows so many keys, to spread them over the banks.
};

/// The keys of one row, in any order.
struct KeySource {
  int64_t slots;  ///< A power of 2.
  int lanes;      ///< How many it can give at once, besides one.
  int64_t batch;  ///< How many a thread may ask for outside a loop.
  /// The keys from a slot on; past the last, `KeyFormat::last`. It appends to `effects` what it must also do.
  absl::FunctionRef<Key(const UOp& slot, int lanes, UOps& effects)> keys;
};

/// The first `kept` keys, a power of 2, by a bitonic network over the threads that share a row. Sorted runs are merged
/// in pairs; once they are long enough, each merge keeps only its first half.
KeyList top_keys(Context& context, const KeyFormat& format, const KeySource& source, int64_t kept);

/// An integer that is computed from data, as an index from 0 to `most`.
UOp bounded_index(const UOp& value, const UOp& most);

}  // namespace onepass
