#pragma once

#include "rewrite/layout/staged.h"
#include "rewrite/lower/scope.h"

namespace onepass {

/// A loop along `staged_axis`, through stages that a producer fills and warpgroups multiply. Each side runs its own
/// copy of the loop, and of those around it, and they meet only at two Mbarriers for each stage: one counts the bytes
/// that have landed in it, and the other the warps that are done with it. So the producer goes on to the next tile
/// while the warpgroups still work on the results of this one. A factor that is the same on every trip is staged once.
class Pipeline {
 public:
  /// One side's loop: `count` trips from trip `first` on, inside `outer`. See `sweeps_of_depth`.
  Pipeline(Context& context, const Loop& outer, UOp first, const UOp& count, int sweep = 0);

  [[nodiscard]] UOp trip() const { return ir::plus(first_, loop.trip()); }
  /// The instruction for the sums whose columns lie along an axis.
  [[nodiscard]] const TensorCore& core(int columns) const;

  /// The producer's side: the effect of all trips.
  UOp produce();

  /// Starts adding a product to `sums`: that of the `left` operands, by position, and the current tile of `right`.
  [[nodiscard]] UOp start_product(UOp sums, absl::FunctionRef<UOp(int64_t)> left, const UOp& right) const;
  /// The same for the `sums` of each of `nested`.
  [[nodiscard]] UOps start_nested(UOps sums) const;
  /// Hands the stage of one of the loop's trips back to the producer, after the effects.
  [[nodiscard]] UOp release(const UOp& trip, const UOp& effects, const UOp& gate = ir::boolean(true)) const;

  Loop loop;
  UOps nested;  ///< The reductions of its sweep.

 private:
  /// Where a factor's tile lies in a stage, as panels side by side `along` its axis in memory.
  struct Place {
    int64_t start;
    int across;
    int64_t lines;
  };

  [[nodiscard]] bool copies(size_t factor) const;
  [[nodiscard]] UOp slot_of(const UOp& trip) const;
  [[nodiscard]] UOp lap() const;
  [[nodiscard]] UOp fill(bool fixed, const UOp& slot, const UOp& emptied) const;
  [[nodiscard]] UOps fetch(size_t number, const UOp& into, const UOp& slot) const;
  [[nodiscard]] UOp descriptor(const UOp& factor, int64_t position) const;

  Context& context_;
  const Placement& t_;
  const Staging& staging_;
  const SharedPlan plan_;
  const Loop& outer_;
  const UOp first_;
  const int64_t line_;  // In elements.
  const UOp memory_;
  const UOp filled_;  // The fixed factors are in one more slot, after the stages.
  const UOp emptied_;
  const int sweeps_;
  const UOp earlier_;  // The trips that this block made in other sweeps.
  std::vector<Place> places_;
};

/// What all lanes agree on, by way of a shuffle. The assembler then knows that they do, and can keep the Descriptors
/// that follow from it in uniform registers.
inline UOp uniform(const UOp& x) { return {Op::Shuffle, x.dtype(), {}, {x, ir::index(0)}, arg::Shuffle::Index}; }

/// Ends a batch of these Wmmas, and waits until at most so many batches are under way.
inline UOp finish(UOps products, int64_t under_way = 0) {
  return ir::effect(Op::Finish, std::move(products), arg::Id{under_way});
}

}  // namespace onepass
