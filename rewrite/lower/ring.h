#pragma once

#include "rewrite/layout/staged.h"
#include "rewrite/lower/matrix_instructions.h"
#include "rewrite/lower/shared_tile.h"

namespace onepass {

/// A loop along `staged_axis`, for which a GPU's block keeps tiles of the factors in a ring of stages in shared memory.
/// While it works on one stage, the next ones are on their way, and one barrier a trip both publishes the stage that
/// has arrived and frees the one before it. A factor that is the same on every trip is staged once.
class Ring {
 public:
  /// It makes `count` trips from trip `first` on, inside `outer`.
  Ring(Context& context, const Loop& outer, UOp first, UOp count);

  [[nodiscard]] UOp trip() const { return ir::plus(first_, loop.trip()); }
  /// What a scope holds of a factor's current tile.
  [[nodiscard]] Tile read(const UOp& factor, const Scope& scope) const;
  /// The instruction for the sums whose columns lie along an axis.
  [[nodiscard]] const TensorCore& core(int /*columns*/) const { return *staging_.tensor_core; }
  /// Adds the current tiles' products to the `sums` of each nested reduction, and gives the steps of that work.
  [[nodiscard]] UOps multiply_nested(std::vector<UOps>& sums) const;
  /// The same for the second products of a chain, of their `weights` and the current tiles of `values`.
  [[nodiscard]] UOps multiply_weights(std::vector<UOps>& sums, LeftOperands weights, const UOps& values) const;

  /// The effect of all trips, given the work of one in steps between which the next stage is fetched.
  UOp close(const UOps& steps);

  const UOp memory;
  Loop loop;

 private:
  /// What fills one stage. A factor that cannot be fetched is loaded early, and computed and stored late.
  struct Filling {
    UOps early;
    UOps fetches;
    UOps late;
  };

  [[nodiscard]] bool is_fixed(size_t factor) const {
    return onepass::is_fixed(staging_.factors[factor], context_.kernel);
  }
  /// The Fragments of a factor's current tile, for the depth of one matrix instruction. Each is the left operand of one
  /// instruction, or the right operands of two.
  [[nodiscard]] UOps fragments(const UOp& factor, int64_t position) const;
  [[nodiscard]] UOp stage_of(const UOp& trip) const;
  [[nodiscard]] UOp settle(UOps effects, int64_t under_way) const;
  [[nodiscard]] Chunks share(const Staging::Factor& factor, int axis, const UOp& trip, int64_t distance,
                             int64_t sharers) const;
  [[nodiscard]] Filling fill(const UOp& into, const UOp& trip, const UOp& stage, bool with_fixed = false) const;

  Context& context_;
  const Placement& t_;
  const Staging& staging_;
  const SharedPlan plan_;
  const Loop& outer_;
  const int axis_;
  const UOp first_;
  const UOp count_;
  const UOp thread_ = ir::special(arg::Special::Thread);
  std::vector<SharedTile> tiles_;
  UOps prologue_;
  UOp arrived_;  // The memory once the current stage is in it,
  UOp fixed_;    // and where the fixed factors are read.
};

}  // namespace onepass
