// A block folds one stage of a ring or a pipeline on each trip along the depth, on tensor cores or else in its threads'
// registers.

#include "rewrite/kernel/staging.h"
#include "rewrite/layout/pipelined_layouts.h"
#include "rewrite/lower/matrix_instructions.h"
#include "rewrite/lower/pipeline.h"
#include "rewrite/lower/ring.h"
#include "rewrite/lower/stages.h"
#include "rewrite/lower/tile_fold.h"

namespace onepass {
namespace {

using namespace ir;

class StagedFold {
 public:
  StagedFold(Context& context, Scope& pairs, const Loop& tiles)
      : context_(context),
        t_(context.threads),
        staging_(*context.kernel.staging),
        nested_(context.kernel.graph.reductions(kDepth)),
        pairs_(pairs),
        ring_(context, tiles, index(0), t_.trips(kDepth)) {}

  /// Defines the states, and returns the effect of all trips.
  UOp run() {
    const TensorCore* core = staging_.tensor_core;
    const UOp done = ring_.close(core != nullptr ? on_tensor_cores(ring_.loop) : in_registers(ring_.loop));
    const Point counts = pairs_.counts(set_of(kRows) | set_of(kElements));
    for (size_t i = 0; i < nested_.size(); ++i) {
      const UOps states = ring_.loop.result(carried_[i]);
      if (core != nullptr) {
        pairs_.define(nested_[i], tile_of_sums(*core, states, counts, kElements));
      } else {
        pairs_.define_members(nested_[i], {counts, states});
      }
    }
    return done;
  }

 private:
  UOps on_tensor_cores(Loop& depth) {
    const TensorCore& core = *staging_.tensor_core;
    const int64_t count = t_.layout.step(kRows, Level::Warp) * t_.layout.step(kElements, Level::Warp) /
                          (kWarpLanes * lanes_in(core.sums));
    for (size_t i = 0; i < nested_.size(); ++i)
      carried_.push_back(depth.carry(UOps(count, constant(0, core.sum)), lanes_in(core.sums)));
    std::vector<UOps> sums = carried_;
    UOps steps = ring_.multiply_nested(sums);
    for (size_t i = 0; i < nested_.size(); ++i) depth.update(carried_[i], sums[i]);
    return steps;
  }

  UOps in_registers(Loop& depth) {
    const int lanes = t_.vectors.lanes;
    Loop positions(context_.ids, index(tile_extent(t_.layout, kDepth) / lanes), &depth);
    const auto is_staged = [&](const UOp& u) {
      return std::ranges::count(staging_.factors, u, &Staging::Factor::value) > 0;
    };
    const auto ignores_zeros = [&](const UOp& u) { return std::ranges::count_if(factors_of(u), is_staged) == 2; };
    Chunks chunks;
    for (int k = 0; k < lanes; ++k) {
      Chunk& chunk = chunks.emplace_back(t_.chunk(kDepth, depth.trip(), {times(positions.trip(), lanes), k}, 1));
      if (std::ranges::all_of(nested_, ignores_zeros)) chunk.mask = chunk.any = boolean(true);
    }
    Scope scope(pairs_, kDepth, std::move(chunks));
    for (const Staging::Factor& factor : staging_.factors) scope.define(factor.value, ring_.read(factor.value, scope));

    // Where there are registers for it, each trip folds its own terms first, which shortens the chain of roundings.
    constexpr int64_t kFewStates = 32;
    const bool in_two_steps = !context_.kernel.has_fixed_grouping() &&
                              empty_states(scope, nested_[0], kDepth).points() * staging_.states * lanes <= kFewStates;
    std::vector<Carried> inner;
    for (const UOp& reduction : nested_) {
      carried_.push_back(depth.carry(empty_states(scope, reduction, kDepth).all, lanes));
      inner.emplace_back(scope, reduction, kDepth, positions, in_two_steps ? UOps() : carried_.back());
    }
    const UOp end = positions.close({});
    for (size_t i = 0; i < nested_.size(); ++i) {
      const States folded = inner[i].result();
      depth.update(carried_[i],
                   in_two_steps ? (*combiner_for(nested_[i], folded))(carried_[i], folded.all) : folded.all);
    }
    return {group({}), end};
  }

  Context& context_;
  const Placement& t_;
  const Staging& staging_;
  const UOps nested_;
  Scope& pairs_;
  Ring ring_;
  std::vector<UOps> carried_;  // For each nested reduction.
};

/// One trip's products stay under way while the next are issued, so the tensor cores never run dry. A trip therefore
/// releases the stage before its own.
UOp sweep_depth(Context& context, Scope& pairs, const Loop& tiles, int sweep) {
  const UOp count = context.threads.trips(kDepth);
  Pipeline pipeline(context, tiles, index(0), count, sweep);
  const UOps& nested = pipeline.nested;
  const TensorCore& core = pipeline.core(kElements);
  Loop& depth = pipeline.loop;
  const UOps carried = depth.carry(UOps(nested.size(), constant(0, core.sum)), lanes_in(core.sums));
  const UOps sums = pipeline.start_nested(carried);
  depth.update(carried, sums);
  const UOp finished =
      finish({depth.close({pipeline.release(depth.trip() - index(1), finish(sums, 1), less(index(0), depth.trip()))})});
  const Point counts = pairs.counts(set_of(kRows) | set_of(kElements));
  for (size_t i = 0; const UOp& sum : depth.result(carried))
    pairs.define(nested[i++], tile_of_sums(core, {after(sum, finished)}, counts, kElements));
  return pipeline.release(count - index(1), finished);
}

UOp multiply_in_pipeline(Context& context, Scope& pairs, const Loop& tiles) {
  UOps steps = {sweep_depth(context, pairs, tiles, 0)};
  if (sweeps_of_depth(context.threads.layout, context.kernel, context.limits) == 1) return steps[0];
  const UOp first = context.kernel.graph.reductions(kDepth)[0];
  const DType narrow = context.kernel.staging->result_type;
  pairs.define(first, Tile::map({pairs.value(first).to(narrow)}, [&](const UOps& x) {
                 return steps.emplace_back(Op::Keep, narrow, x[0].shape(), x, arg::Id{0});
               }));
  steps.push_back(sweep_depth(context, pairs, tiles, 1));
  return group(steps);
}

}  // namespace

void fold_in_stages(Context& context, Scope& pairs, const Loop& tiles) {
  pairs.prologue.push_back(context.threads.launch.has_producer
                               ? multiply_in_pipeline(context, pairs, tiles)
                               : barrier(arg::Barrier::Block, {StagedFold(context, pairs, tiles).run()}));
}

SharedStates share_states_on_gpu(Context& context, const Loop& tiles, const Loop& slabs) {
  const Placement& t = context.threads;
  const SharedPlan plan(t.layout, context.kernel, context.limits);
  Scope pairs(context, t.vectors);
  pairs.bind(kRows, t.chunks(kRows, index(0))).bind(kElements, t.chunks(kElements, tiles.trip()));
  const UOp folded =
      t.launch.has_producer ? multiply_in_pipeline(context, pairs, tiles) : StagedFold(context, pairs, tiles).run();
  // No thread still needs what was there: the stages of a ring, or the last slab.
  const UOp memory(Op::After, context.kernel.staging->result_type, {},
                   {staging_memory(context), barrier(arg::Barrier::Block, {folded, slabs.trip()})});
  const arg::Access pieces = widest_access(memory.dtype(), t.vectors.lanes);
  SharedStates shared;
  UOps stores = {group({memory})};
  std::vector<Tile> members;
  for (const UOp& reduction : context.kernel.graph.reductions(kDepth)) {
    for (const Tile& member : pairs.values(members_of(reduction))) {
      const int64_t start = plan.state_start + std::ssize(members) * tile_extent(t.layout, kRows) * plan.state_pitch;
      shared.tiles.push_back({kRows, kElements, plan.state_pitch, start});
      members.push_back(member.to(memory.dtype()));
    }
  }
  // Registers have no addresses, so each slab has a branch of its own.
  for (int64_t slab = 0; slab * plan.slab < tile_extent(t.layout, kElements); ++slab) {
    Loop branch(context.ids, slabs.repeats() ? where(equals(slabs.trip(), slab), index(1), index(0)) : UOp(), &slabs);
    UOps own;
    for_each_point(pairs.counts(set_of(kRows) | set_of(kElements)), [&](const Point& point) {
      const auto& [varying, fixed] = pairs.chunk(kElements, point).local;
      for (size_t i = 0; i < members.size() && fixed / plan.slab == slab; ++i) {
        const UOp at =
            shared.tiles[i].address(branch.trip(), pairs.chunk(kRows, point).local, {varying, fixed % plan.slab});
        own.push_back(write(memory, at, members[i][point], boolean(true), pieces));
      }
    });
    stores.push_back(branch.close(own));
  }
  append(stores, pairs.effects);
  shared.memory = after(memory, barrier(arg::Barrier::Block, stores));
  return shared;
}

}  // namespace onepass
