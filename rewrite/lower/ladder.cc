#include "rewrite/lower/ladder.h"

#include "rewrite/cost.h"
#include "rewrite/lower/tile_fold.h"
#include "rewrite/lower/warp.h"

namespace onepass {
namespace {

using namespace ir;
using Role = arg::Var::Role;

UOps shuffle(const UOps& state, arg::Shuffle mode, const UOp& operand) {
  return each(state, [&](const UOp& v) { return UOp(Op::Shuffle, v.dtype(), v.shape(), {v, operand}, mode); });
}

/// Merges in order, where an empty state stands for nothing at all.
UOps then(const Combiner& combiner, const UOps& a, const UOps& b) {
  return a.empty() ? b : b.empty() ? a : combiner(a, b);
}

UOps from_lane(const Team& team, const UOps& state, int64_t lane = 0) {
  return team.lanes == 1 ? state
                         : shuffle(state, arg::Shuffle::Index, plus(team.first_lane, index(lane * team.lane_stride)));
}

/// Not in a fixed grouping, where the same zero must win an extreme that is merged beside other states.
bool merges_at_once(const Combiner& combiner, const Team& team) {
  const std::optional<Op> op = combiner.single_op();
  return op && combiner.grouping == Grouping::Free && team.lanes == kWarpLanes && team.row_lanes == 1 &&
         folds_at_once(*op, combiner.identity[0].dtype());
}

/// The same merged state in every lane. They take the first's, unless the merge commutes to the bit: an extreme of two
/// zeros need not.
UOps agreed(const Combiner& combiner, const Team& team, const UOps& state) {
  const std::optional<Op> op = combiner.single_op();
  const bool commutes = op == Op::Add || op == Op::Mul || (op && !is_float(state[0].dtype()));
  return commutes || merges_at_once(combiner, team) ? state : from_lane(team, state);
}

/// How many entries a lane takes by one wide load, which is sooner than by shuffles. A scan has no registers to spare
/// for them, and a fixed grouping must not depend on what else its kernel merges.
int64_t entries_in_load(const Combiner& combiner, const Team& team, const Survey& kernel) {
  if (team.row_lanes > 1 || kernel.largest_combiner > cost::kLargeCombiner) return 1;
  if (kernel.scanned_bytes > 0 || kernel.has_fixed_grouping()) return 1;
  return combiner.single_op() ? 4 : 2;
}

/// `count` states from `first` on, grouped as lanes would merge them.
UOps in_pairs(const Combiner& combiner, int64_t first, int64_t count, absl::FunctionRef<UOps(int64_t)> state) {
  if (count == 1) return state(first);
  const int64_t half = ceil_pow2(count) / 2;
  const UOps left = in_pairs(combiner, first, half, state);
  return combiner(left, in_pairs(combiner, first + half, count - half, state));
}

}  // namespace

// A large combiner is printed once, in a loop, rather than for each step.
UOps Ladder::in_steps(UOps state, int64_t lanes, int width, const Loop& loop, Step step) {
  if (lanes <= 2 || threads_.kernel.largest_combiner <= cost::kLargeCombiner) {
    for (int64_t distance = 1; distance < lanes; distance *= 2) state = step(state, index(distance));
    return state;
  }
  Loop steps(ids_, index(std::countr_zero(static_cast<uint64_t>(lanes))), &loop);
  state = steps.carry(state, width);
  const UOp distance = steps.carry({index(1)}, 1)[0];
  steps.update(state, step(state, distance));
  steps.update({distance}, {distance + distance});
  steps.close({});
  return steps.result(state);
}

UOps Ladder::across_vector(const Combiner& combiner, const UOps& state, int lanes, const Loop& loop) {
  if (threads_.kernel.largest_combiner <= cost::kLargeCombiner && !combiner.is_ordered)
    return fold_lanes(combiner, state, lanes);
  const UOps folded = in_steps(state, lanes, lanes, loop, [&](const UOps& own, const UOp& /*distance*/) {
    return combiner(permute(own, lanes, [&](int i) { return 2 * i % lanes; }),
                    permute(own, lanes, [&](int i) { return (2 * i + 1) % lanes; }));
  });
  return lanes == 1 ? state : each(folded, [](const UOp& v) { return lane(v, 0); });
}

// The first lane of each group of `lanes` ends up with their states merged in order.
UOps Ladder::across_lanes(const Combiner& combiner, const Team& team, const UOps& state, int64_t lanes,
                          const Loop& loop) {
  if (lanes == kWarpLanes && merges_at_once(combiner, team))
    return {fold_in_warp(combiner.single_op().value(), state[0], lanes)};
  return in_steps(state, lanes, team.row_lanes, loop, [&](const UOps& own, const UOp& distance) {
    return combiner(own, shuffle(own, arg::Shuffle::Xor, times(distance, team.lane_stride)));
  });
}

// Each warp merges `count` entries for itself, or those `before` one of them. See `agreed` for who has the result.
UOps Ladder::fold_entries(const Combiner& combiner, const Team& team, const Entries& entries, int64_t count,
                          const Loop& loop, const UOp& before) {
  const int64_t few = entries_in_load(combiner, team, threads_.kernel);
  const bool is_at_once = count > few && merges_at_once(combiner, team);
  const int64_t per_lane = std::max(ceil_div(count, team.lanes), is_at_once ? 1 : std::min(count, few));
  const int64_t lanes = is_at_once ? team.lanes : ceil_pow2(ceil_div(count, per_lane));
  const UOp lane = lanes == 1 ? index(0) : lanes == team.lanes ? team.lane : team.lane % index(lanes);
  const UOps state = in_pairs(combiner, 0, per_lane, [&](int64_t i) {
    const UOp entry = plus(times(lane, per_lane), index(i));
    const bool may_lack = before || (lanes - 1) * per_lane + i >= count;
    const UOp exists = may_lack ? less(entry, before ? before : index(count)) : boolean(true);
    return select(exists, entries(entry, exists), combiner.identity);
  });
  return across_lanes(combiner, team, state, lanes, loop);
}

UOp Ladder::peers_started(UOps earlier) {
  if (peers_started_) return peers_started_;
  earlier.insert(earlier.begin(), announce_ = barrier(arg::Barrier::Announce, {}));
  return peers_started_ = barrier(arg::Barrier::AwaitPeers, std::move(earlier));
}

UOps Ladder::prologue() const { return announce_ ? UOps{announce_} : UOps{}; }

// Every warp of a row, or every block of its cluster, leaves a state in shared memory for all of them.
Ladder::Entries Ladder::exchange(Level level, const Team& writers, const Team& readers, const UOps& state,
                                 const Loop& loop) {
  const int64_t count = level == Level::Warp ? writers.warps : extent(level);
  // Alternate trips use different halves, so one barrier a trip also keeps a write from overtaking the last reads.
  const UOp half = loop.repeats() ? times(loop.trip() & index(1), count) : index(0);
  const auto slot = [half](const Team& team, const UOp& entry) {
    return times(plus(times(plus(half, entry), team.rows), team.row), team.row_lanes);
  };
  const Dims shape = {(loop.repeats() ? 2 : 1) * count * writers.rows * writers.row_lanes};

  // Whole words can be sent to a peer, which spares the fence of a cluster's barrier.
  const bool sends = std::ranges::all_of(
      state, [](const UOp& member) { return size_of(member.dtype()) >= 4 && member.dtype() != DType::Index; });
  int64_t bytes = 0;
  UOps memories;
  UOps stores;
  for (const UOp& member : state) {
    const UOp memory = memories.emplace_back(Op::DefineLocal, member.dtype(), shape, UOps{}, ids_.next());
    const auto leave = [&](const UOp& to, const UOp& entry, const UOp& gate) {
      const int lanes = writers.row_lanes;
      stores.push_back(write(to, slot(writers, entry), widen(member, lanes), both(writers.active, gate),
                             widest_access(member.dtype(), lanes)));
    };
    if (level == Level::Warp) {
      leave(memory, writers.warp, equals(writers.lane, 0));
      continue;
    }
    bytes += count * writers.rows * writers.row_lanes * size_of(member.dtype());
    // As late as can be: by the time that there is something to send, the wait is usually over.
    const UOp started = after(memory, peers_started(loop.repeats() ? UOps{} : state));
    // A peer counts bytes, so none may leave while another member still waits for an earlier exchange.
    const UOp ready = after(started, group(state));
    for (int64_t first = 0; first < count; first += writers.lanes * writers.warps) {
      const UOp peer = plus(plus(times(writers.warp, writers.lanes), writers.lane), index(first));
      leave({Op::Peer, member.dtype(), shape, {ready, min(peer, index(count - 1))}, sends ? Arg(arg::Id{}) : Arg()},
            digit(Level::Cluster), less(peer, index(count)));
    }
  }
  const UOp written = level == Level::Warp ? barrier(arg::Barrier::Block, stores)
                      : sends              ? barrier(arg::Barrier::Delivery, {index(bytes), group(stores)})
                                           : barrier(arg::Barrier::Cluster, stores);
  return [=](const UOp& entry, const UOp& gate) {
    return each(memories, [&](const UOp& memory) {
      const int lanes = readers.row_lanes;
      return read(after(memory, written), slot(readers, entry), lanes, gate, widest_access(memory.dtype(), lanes));
    });
  };
}

// The block's first thread of each row leaves a state in the mailbox, as one of the row's `entries`.
Ladder::Entries Ladder::post(const UOps& state, const UOp& entry, int64_t entries, const UOp& gate) {
  const Placement& t = threads_;
  const int lanes = team_.row_lanes;
  const UOp mailbox(Op::DefineGlobal, DType::Int64, {}, {}, arg::Global{arg::Global::Use::Mailbox});
  const UOp row_start = times(t.row_block, size(Role::Blocks, entries));
  const auto cell = [=, this](const UOp& first_cell, const UOp& at, DType dtype) {
    return plus(first_cell,
                times(plus(times(plus(row_start, at), team_.rows), team_.row), int64_t{lanes} * cells_of(dtype)));
  };
  const UOp posts_here = both(gate, both(equals(team_.lane, 0), equals(team_.warp, 0)));
  UOps first_cells;
  UOps posts;
  for (const UOp& member : state) {
    first_cells.push_back(mailbox_cells_ == 0 ? index(0) : size(Role::Offset, mailbox_cells_));
    mailbox_cells_ += t.kernel.kernel.extents[kBatch] * t.layout.extent(kRows, Level::Grid) * entries * team_.rows *
                      lanes * cells_of(member.dtype());
    posts.push_back(
        effect(Op::Post, {mailbox, cell(first_cells.back(), entry, member.dtype()), widen(member, lanes), posts_here}));
  }
  return [=, posted = after(mailbox, group(posts))](const UOp& from, const UOp& wanted) {
    UOps arrived;
    for (size_t i = 0; i < state.size(); ++i) {
      const UOp at = cell(first_cells[i], from, state[i].dtype());
      arrived.push_back({Op::Await, state[i].dtype(), lanes_shape(lanes), {posted, at, wanted}});
    }
    return arrived;
  };
}

// The first lane of every warp of a row ends up with the state of all its threads in the block.
UOps Ladder::across_block(const Combiner& combiner, const UOps& state, const Loop& loop) {
  return across_warps(combiner, across_lanes(combiner, team_, state, team_.lanes, loop), loop);
}

UOps Ladder::across_warps(const Combiner& combiner, const UOps& state, const Loop& loop) {
  if (team_.warps == 1) return state;
  return fold_entries(combiner, team_, exchange(Level::Warp, team_, team_, state, loop), team_.warps, loop);
}

UOps Ladder::across_cluster(const Combiner& combiner, const Team& team, const UOps& state, const Loop& loop) {
  const int64_t blocks = extent(Level::Cluster);
  if (blocks == 1) return state;
  return fold_entries(combiner, team, exchange(Level::Cluster, team, team, agreed(combiner, team, state), loop), blocks,
                      loop);
}

// The block merges the mailbox entries from `first` up to `end`, at most one for each block of the row; those below
// zero do not exist.
UOps Ladder::fold_mail(const Combiner& combiner, const Entries& entries, const UOp& first, const UOp& end,
                       const Loop& loop) {
  const int64_t share = ceil_div(extent(Level::Grid), team_.lanes * team_.warps);
  const UOp per_thread = share == 1 ? index(1) : size(Role::Count, share);
  Loop walk(ids_, share == 1 ? UOp() : where(less(first, end), per_thread, index(0)), &loop);
  const UOp entry = plus(plus(first, times(plus(times(team_.warp, team_.lanes), team_.lane), per_thread)), walk.trip());
  const UOp exists = less_equal(index(0), entry) & less(entry, end);
  UOps own = select(exists, entries(entry, exists), combiner.identity);
  if (walk.repeats()) {
    const UOps sum = walk.carry(combiner.identity, team_.row_lanes);
    walk.update(sum, combiner(sum, own));
    walk.close({});
    own = walk.result(sum);
  }
  return across_block(combiner, own, loop);
}

UOps Ladder::reduce_tile(const Combiner& combiner, const std::vector<UOps>& tile, const Chunks& chunks,
                         const Loop& loop) {
  UOps total;
  for (size_t c = 0; c < tile.size(); ++c) {
    const UOps own = across_vector(combiner, select(chunks[c].mask, tile[c], combiner.identity), chunks[c].lanes, loop);
    total = then(combiner, total, across_lanes(combiner, team_, own, team_.lanes, loop));
  }
  return across_cluster(combiner, team_, across_warps(combiner, total, loop), loop);
}

UOps Ladder::all_lanes(const Combiner& combiner, const UOps& state, const Loop& loop) {
  const UOps merged = across_lanes(combiner, team_, state, team_.lanes, loop);
  // Either zero serves a `summarise` as an extreme, and its state is agreed on later.
  return combiner.single_op() ? merged : from_lane(team_, merged);
}

UOps Ladder::reduce(const Combiner& combiner, UOps state, const Loop& loop, int lanes, int pass, bool is_of_warp) {
  const auto within_warp = [&] { return is_of_warp ? state : across_lanes(combiner, team_, state, team_.lanes, loop); };
  state = across_vector(combiner, state, lanes, loop);
  const Placement& t = threads_;
  const bool crosses_grid = extent(Level::Grid) > 1 && t.kernel.kernel.split_axis != axis_;
  // Threads that hold many rows each would all repeat the upper rungs for all of them: so they share the rows out anew.
  if (!crosses_grid && !combiner.is_ordered && !t.kernel.has_fixed_grouping() &&
      team_.row_lanes * team_.warps > 4 * team_.lanes && team_.warps > 1) {
    const Team narrow = team_.narrowed(t.launch.threads);
    const Entries warps = exchange(Level::Warp, team_, narrow, within_warp(), loop);
    state = across_cluster(combiner, narrow, fold_entries(combiner, narrow, warps, team_.warps, loop), loop);
    return exchange(Level::Warp, narrow, team_, state, loop)(index(0), boolean(true));
  }
  if (!combiner.is_ordered) state = across_cluster(combiner, team_, across_warps(combiner, within_warp(), loop), loop);
  if (crosses_grid) {
    const UOp& part = digit(Level::Grid);
    const Entries partials = post(state, part, extent(Level::Grid), t.gpu ? boolean(true) : equals(t.phase, pass));
    const UOp wanted = both(t.gpu ? boolean(true) : less(index(pass), t.phase),
                            pass + 1 == t.kernel.passes ? equals(part, 0) : boolean(true));
    state = fold_mail(combiner, partials, index(0), select(wanted, {t.parts(axis_)}, {index(0)})[0], loop);
  }
  return agreed(combiner, team_, state);
}

std::vector<UOps> Ladder::scan(const Combiner& combiner, const std::vector<UOps>& tile, const Chunks& chunks,
                               Loop& loop, bool exclusive) {
  if (!threads_.gpu) return scan_on_cpu(combiner, tile, loop, exclusive);
  const Placement& t = threads_;
  const int64_t lanes = team_.lanes;

  // Up the ladder: within each vector, across the lanes, and from chunk to chunk.
  std::vector<UOps> within(tile.size());
  std::vector<UOps> before_chunk(tile.size());
  UOps total;
  for (size_t c = 0; c < tile.size(); ++c) {
    const int width = chunks[c].lanes;
    std::vector<UOps> columns(combiner.size());
    UOps running;
    for (int i = 0; i < width; ++i) {
      const UOps previous = running.empty() ? combiner.identity : running;
      running = then(combiner, running, each(tile[c], [&](const UOp& v) { return width == 1 ? v : lane(v, i); }));
      for (size_t m = 0; m < columns.size(); ++m) columns[m].push_back((exclusive ? previous : running)[m]);
    }
    for (const UOps& column : columns) within[c].push_back(vectorize(column));
    running = select(chunks[c].any, running, combiner.identity);
    const auto from_below = [&](int64_t distance) {
      return shuffle(running, arg::Shuffle::Up, index(distance * team_.lane_stride));
    };
    for (int64_t distance = 1; distance < lanes; distance *= 2) {
      running = select(less(team_.lane, index(distance)), running, combiner(from_below(distance), running));
    }
    before_chunk[c] =
        then(combiner, total, lanes == 1 ? UOps{} : select(equals(team_.lane, 0), combiner.identity, from_below(1)));
    total = then(combiner, total, from_lane(team_, running, lanes - 1));
  }

  // Across warps and the cluster, each learning what lies before it and what they hold together.
  UOps before;
  for (const auto& [level, own] :
       {std::pair(Level::Warp, team_.warp), std::pair(Level::Cluster, digit(Level::Cluster))}) {
    if (extent(level) == 1) continue;
    const Entries totals = exchange(level, team_, team_, total, loop);
    before = then(combiner, from_lane(team_, fold_entries(combiner, team_, totals, extent(level), loop, own)), before);
    total = from_lane(team_, fold_entries(combiner, team_, totals, extent(level), loop));
  }

  // Across the grid, a block needs only the tiles that the others have taken since its own last one.
  const UOps carried = loop.repeats() ? loop.carry(combiner.identity, team_.row_lanes) : UOps{};
  UOps before_tile = carried;
  if (extent(Level::Grid) > 1) {
    const UOp own = plus(times(loop.trip(), t.parts(axis_)), digit(Level::Grid));
    const Entries totals = post(total, own, extent(Level::Grid) * extent(Level::Loop), boolean(true));
    before_tile = then(combiner, carried,
                       from_lane(team_, fold_mail(combiner, totals, own - t.parts(axis_) + index(1), own, loop)));
  }
  loop.update(carried, then(combiner, before_tile, total));
  before = then(combiner, before_tile, before);

  for (size_t c = 0; c < tile.size(); ++c)
    within[c] = then(combiner, then(combiner, before, before_chunk[c]), within[c]);
  return within;
}

}  // namespace onepass
