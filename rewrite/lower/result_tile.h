#pragma once

#include "rewrite/lower/scope.h"

namespace onepass {

/// What a GPU's thread holds of a chain's results, along the rows and the width.
class ResultTile : public Scope {
 public:
  ResultTile(Context& context, Scope& rows);

  [[nodiscard]] Point extents() const { return counts(set_of(kRows) | set_of(kWidth)); }
  /// Carries out Stores. The tensor cores leave a thread only two neighbouring sums, so the lanes that share a row
  /// first trade what they are to store for longer vectors.
  void store(const UOps& stores);

 private:
  const Placement& t_;
  Scope& rows_;
};

}  // namespace onepass
