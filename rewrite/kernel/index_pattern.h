#pragma once

#include "rewrite/kernel/kernel.h"

namespace onepass {

/// How a kernel's elements are grouped into vectors.
struct Vectors {
  int axis = kElements;
  int lanes = 1;
  /// If set, each row begins with single elements, until this index is a multiple of `lanes`.
  std::optional<Index> anchor;
  /// A thread has a vector along the elements in each of this many neighbouring rows.
  int rows = 1;
};

/// Whether a node has one value for all lanes, as the index does where whole rows are gathered.
bool is_same_for_lanes(const UOp& node, const Vectors& vectors, const Dependence& graph);

/// What an index does within any vector: at lane i it is some multiple of `modulus` plus `offsets[i]`. The vectors of
/// neighbouring rows follow each other. For vectors of 4 along an axis e:
///
///     e + 2            modulus 4, offsets 2 3 4 5
///     e / 2 * 2        modulus 4, offsets 0 0 2 2
///     e % 2            modulus 0, offsets 0 1 0 1
///     e / 64 * 100     modulus 100, offsets 0 0 0 0
///     e / 6            has none
struct IndexPattern {
  static std::optional<IndexPattern> of(const UOp& index, const Vectors& vectors, const Dependence& graph);

  /// How far it moves from one lane to the next, if that is always the same.
  [[nodiscard]] std::optional<int64_t> step() const;
  /// Whether all lanes have the same quotient by `divisor`, or for 0 the same sign.
  [[nodiscard]] bool stays_within(int64_t divisor) const;

  int64_t modulus;
  absl::InlinedVector<int64_t, 16> offsets;
};

}  // namespace onepass
