#pragma once

#include "rewrite/lower/loop.h"
#include "rewrite/lower/placement.h"

namespace onepass {

/// Carries a combiner's states between the threads that share an axis: across lanes through registers, across warps
/// through shared memory, across a cluster through its blocks' shared memory, and across the grid through a mailbox.
/// States are always merged in the order of the row, and in groups that do not change from run to run.
class Ladder {
 public:
  /// Reads the state that one of the participants of an exchange has left.
  using Entries = std::function<UOps(const UOp& entry, const UOp& gate)>;

  Ladder(const Placement& threads, int axis, Ids& ids)
      : threads_(threads), axis_(axis), team_(threads.team(axis)), ids_(ids) {}

  /// The row's state from each thread's own `lanes` states, inside `loop`. Every thread gets the same bits, except that
  /// after the last pass only the leader's block waits for them. It stops short of the grid if the axis is split.
  UOps reduce(const Combiner& combiner, UOps state, const Loop& loop, int lanes = 1, int pass = 0,
              bool is_of_warp = false);
  /// The first rung alone, for every lane. A state that `is_of_warp` has climbed it.
  UOps all_lanes(const Combiner& combiner, const UOps& state, const Loop& loop);

  /// For an ordered combiner the rungs below the grid come before the loop. This climbs them with a tile, given as one
  /// state for each chunk, and `reduce` then takes the results of all trips.
  UOps reduce_tile(const Combiner& combiner, const std::vector<UOps>& tile, const Chunks& chunks, const Loop& loop);

  /// The scan of a tile, given as one state for each chunk; `loop` carries what came before it.
  std::vector<UOps> scan(const Combiner& combiner, const std::vector<UOps>& tile, const Chunks& chunks, Loop& loop,
                         bool exclusive);

  /// Once this has happened, all blocks of the cluster are running. It comes after `earlier`, if this is the first
  /// call.
  UOp peers_started(UOps earlier = {});
  /// What the kernel must do before anything else.
  [[nodiscard]] UOps prologue() const;
  [[nodiscard]] int64_t mailbox_cells() const { return mailbox_cells_; }

 private:
  [[nodiscard]] int64_t extent(Level level) const { return threads_.layout.extent(axis_, level); }
  [[nodiscard]] const UOp& digit(Level level) const { return threads_.digit(axis_, level); }

  UOps across_vector(const Combiner& combiner, const UOps& state, int lanes, const Loop& loop);
  UOps across_lanes(const Combiner& combiner, const Team& team, const UOps& state, int64_t lanes, const Loop& loop);
  using Step = absl::FunctionRef<UOps(const UOps& state, const UOp& distance)>;
  UOps in_steps(UOps state, int64_t lanes, int width, const Loop& loop, Step step);
  UOps fold_entries(const Combiner& combiner, const Team& team, const Entries& entries, int64_t count, const Loop& loop,
                    const UOp& before = {});
  std::vector<UOps> scan_on_cpu(const Combiner& combiner, std::vector<UOps> tile, Loop& loop, bool exclusive);
  UOps across_block(const Combiner& combiner, const UOps& state, const Loop& loop);
  UOps across_warps(const Combiner& combiner, const UOps& state, const Loop& loop);
  UOps across_cluster(const Combiner& combiner, const Team& team, const UOps& state, const Loop& loop);
  UOps fold_mail(const Combiner& combiner, const Entries& entries, const UOp& first, const UOp& end, const Loop& loop);

  Entries exchange(Level level, const Team& writers, const Team& readers, const UOps& state, const Loop& loop);
  Entries post(const UOps& state, const UOp& entry, int64_t entries, const UOp& gate);

  const Placement& threads_;
  int axis_;
  Team team_;
  Ids& ids_;
  int64_t mailbox_cells_ = 0;
  UOp announce_;
  UOp peers_started_;
};

}  // namespace onepass
