#pragma once

#include "rewrite/layout/prefetch.h"
#include "rewrite/lower/scope.h"

namespace onepass {

/// Carries out a Prefetch.
class Prefetcher {
 public:
  /// `lead` is as for `Placement::chunks`.
  Prefetcher(Context& context, Prefetch plan, UOp lead);

  /// What fills the first stages.
  [[nodiscard]] const UOp& start() const { return start_; }
  /// Defines the loads in `scope`, which is one trip of the loop along the plan's axis.
  void feed(Scope& scope, const UOp& trip);
  /// `effects`, and then a wait for the fetches past the last trip.
  [[nodiscard]] UOp finish(const UOp& effects) const;

  const Prefetch plan;

 private:
  [[nodiscard]] UOps fetch(const UOp& trip, const UOp& memory) const;
  /// Calls `visit` with each load, and with where the thread keeps its vectors of one trip.
  using Slots = absl::FunctionRef<UOp(const Point&)>;
  void for_each_load(const Scope& scope, const UOp& trip, absl::FunctionRef<void(const UOp&, Slots)> visit) const;

  Context& context_;
  const Placement& t_;
  const UOp lead_;
  const UOp memory_;
  UOp start_;
};

}  // namespace onepass
