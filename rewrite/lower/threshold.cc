#include "rewrite/lower/threshold.h"

#include <bit>

#include "rewrite/kernel/keys.h"
#include "rewrite/kernel/selections.h"
#include "rewrite/layout/selection_layouts.h"
#include "rewrite/lower/sorting_network.h"
#include "rewrite/lower/tile_fold.h"
#include "rewrite/lower/warp.h"
#include "rewrite/tensor/selection.h"

namespace onepass {
namespace {

using namespace ir;

constexpr int kDigitBits = 8;
constexpr int kBins = 1 << kDigitBits;

UOp folded(Op op, const UOp& v, int lanes) { return fold_lanes(*Combiner::of(op, v.dtype()), {v}, lanes)[0]; }

/// The integer that holds the bits of a Threshold's keys or positions.
DType word_for(const UOp& threshold) { return signed_of_size(std::max(size_of(threshold.dtype()), 4)); }

UOp extended(const UOp& prefix, const UOp& digit) { return prefix ? prefix << kDigitBits | digit : digit; }

UOp from_other_lane(const UOp& v, arg::Shuffle mode, int operand) {
  return {Op::Shuffle, v.dtype(), {}, {v, index(operand)}, mode};
}

/// The test `x < bound` by which weights are 0, for floats and a bound of their row; null if they have no such test.
UOp filter_of(const UOp& weights, const Dependence& graph) {
  if (!weights.is(Op::Where) || !is_constant(weights.src(1), 0) || !weights.src(0).is(Op::Less)) return {};
  const UOp& test = weights.src(0);
  return is_float(test.src(0).dtype()) && graph.per_element(test.src(0)) && !graph.per_element(test.src(1)) ? test
                                                                                                            : UOp();
}

/// One more bin follows those of the digits.
int copies_of(const UOp& histogram) { return static_cast<int>(floor_pow2(histogram.size() / kBins)); }

}  // namespace

RadixSelect::RadixSelect(Context& context, Scope& rows, Ladder& ladder)
    : context_(context), t_(context.threads), rows_(rows), ladder_(ladder) {}

// Each copy has to be summed and cleared, which should be little beside the block's share of the row. The histograms
// of both widths of weight together take a third of the shared memory at most.
int RadixSelect::copies_for(DType weight) const {
  constexpr int64_t kElementsPerCopy = 1024;
  const auto is_alike = [&](const UOp& threshold) { return threshold.src(0).dtype() == weight; };
  const int widths = std::ranges::all_of(thresholds_in(context_.kernel.graph), is_alike) ? 1 : 2;
  const int64_t room =
      t_.gpu ? context_.limits.shared_bytes_per_block / 3 / widths / kBins / size_of(weight) : rows_.lanes() / 2;
  const int64_t share = usual_length(context_.kernel.graph, context_.kernel.length) / t_.launch.cluster;
  return static_cast<int>(floor_pow2(std::min(share / kElementsPerCopy, room)));
}

UOp RadixSelect::synchronised(UOps effects) const {
  return t_.gpu ? barrier(arg::Barrier::Block, std::move(effects)) : group(std::move(effects));
}

UOp RadixSelect::in_block(int64_t count, absl::FunctionRef<UOp(const UOp& number, const UOp& gate)> effect) {
  const int64_t threads = t_.launch.threads;
  Loop loop(context_.ids, count > threads ? index(ceil_div(count, threads)) : UOp());
  const UOp number = plus(times(loop.trip(), threads), t_.gpu ? special(arg::Special::Thread) : index(0));
  return loop.close({effect(number, count % threads == 0 ? boolean(true) : less(number, index(count)))});
}

RadixSelect::Memories& RadixSelect::memories_for(DType weight) {
  Memories& memories = memories_[weight];
  if (memories.histogram) return memories;
  const int copies = copies_for(weight);
  const int lanes = t_.gpu ? 16 / size_of(weight) : rows_.lanes();
  const UOp histogram = local(weight, kBins * copies + std::max(copies, lanes), context_.ids.next());
  const UOp cleared = in_block(histogram.size() / lanes, [&](const UOp& i, const UOp& gate) {
    return write(histogram, times(i, lanes), widen(constant(0, weight), lanes), gate, widest_access(weight, lanes));
  });
  memories.histogram = after(histogram, synchronised({cleared}));
  memories.totals = local(weight, kBins, context_.ids.next());
  for (UOp& parts : memories.parts) parts = local(weight, kBins, context_.ids.next());
  memories.list = local(weight, kLongestScannedSearch, context_.ids.next());
  return memories;
}

// Entry i of the totals is the sum of the ith bin in order, over its copies and over the cluster. Each block of a
// cluster adds up a share of the entries, and sends those to all. The histogram is left clear.
UOp RadixSelect::totals_of(Memories& memories, const UOp& added, const Round& round) {
  const DType weight = memories.histogram.dtype();
  const int copies = copies_of(memories.histogram);
  const int lanes = t_.gpu ? widest_access(weight, copies).lanes : 1;
  const int blocks = t_.launch.cluster;
  const int share = kBins / blocks;
  // Value i goes to block i / share, among those from this block.
  const auto send = [&](const UOp& memory, const UOp& i, const UOp& value, const UOp& gate) {
    const UOp peer(Op::Peer, weight, memory.shape(), {after(memory, ladder_.peers_started()), i / index(share)},
                   arg::Id{});
    return write(peer, times(t_.digit(kElements, Level::Cluster), share) + i % index(share), value, gate);
  };
  const auto delivered = [&](const UOp& sent) {
    return barrier(arg::Barrier::Delivery, {index(int64_t{kBins} * size_of(weight)), sent});
  };

  const UOp ready = synchronised({added});
  const UOp histogram = after(memories.histogram, ready);
  // A peer may still be adding up the parts of the last round, so rounds take turns with two arrays.
  const UOp parts = blocks > 1 ? memories.parts[rounds_++ % 2] : memories.totals;
  UOp written = in_block(kBins, [&](const UOp& entry, const UOp& gate) {
    const UOp bin = round.bin_of(entry);
    UOp total;
    UOps stores;
    for (int i = 0; i < copies; i += lanes) {
      // Neighbouring threads begin with different copies, and so in different banks.
      const UOp copy = t_.gpu ? (times(bin / index(2), lanes) + index(i)) % index(copies) : index(i);
      const UOp at = plus(times(bin, copies), copy);
      const UOp part = read(histogram, at, lanes, gate, {lanes});
      stores.push_back(write(after(histogram, group({part})), at, widen(constant(0, weight), lanes), gate, {lanes}));
      total = total ? total + part : part;
    }
    total = folded(Op::Add, total, lanes);
    if (round.counts) total = total * round.weight_of(bin);
    stores.push_back(blocks > 1 ? send(parts, entry, total, gate) : write(parts, entry, total, gate));
    return group(stores);
  });
  if (blocks > 1) {
    const UOp arrived = after(parts, delivered(written));
    written = delivered(in_block(kBins, [&](const UOp& i, const UOp& gate) {
      UOp total = constant(0, weight);
      for (int first = 0; first < kBins; first += share)
        total = plus(total, read(arrived, plus(i % index(share), index(first)), 1, gate));
      return send(memories.totals, i, total, gate);
    }));
  }
  const UOp done = synchronised({written});
  memories.histogram = after(memories.histogram, done);
  return after(memories.totals, done);
}

// On a GPU each warp does this for itself, with a stretch of the list in each lane.
RadixSelect::Crossing RadixSelect::crossing(const UOp& list, int64_t entries, const UOp& amount) {
  const UOp zero = constant_like(list, 0);
  const UOp own_lane = t_.digit(kElements, Level::Lane);
  const int lanes = t_.gpu ? kWarpLanes : 1;
  const int stretch = static_cast<int>(entries / lanes);
  const auto fold = [&](UOps state, absl::FunctionRef<UOps(const UOps&, const UOp&)> step) {
    if (t_.gpu) {
      const UOp weights =
          read(list, times(own_lane, stretch), stretch, boolean(true), widest_access(list.dtype(), stretch));
      for (int i = 0; i < stretch; ++i) state = step(state, lane(weights, i));
      return state;
    }
    Loop loop(context_.ids, index(entries));
    state = loop.carry(state, 1);
    loop.update(state, step(state, read(list, loop.trip(), 1, boolean(true))));
    loop.close({});
    return loop.result(state);
  };

  const UOp own = fold({zero}, [](const UOps& sum, const UOp& weight) { return UOps{sum[0] + weight}; })[0];
  UOp so_far = own;
  for (int distance = 1; distance < lanes; distance *= 2)
    so_far =
        where(less(own_lane, index(distance)), so_far, so_far + from_other_lane(so_far, arg::Shuffle::Up, distance));
  const UOp wanted = amount_within(amount, t_.gpu ? from_other_lane(so_far, arg::Shuffle::Index, lanes - 1) : own);

  // The running sum, and the number and the weight of the entries at which it falls short.
  UOps state = fold({so_far - own, constant(0, DType::Int32), zero}, [&](const UOps& s, const UOp& weight) {
    const UOp falls_short = less(s[0] + weight, wanted);
    return UOps{s[0] + weight, s[1] + cast(falls_short, DType::Int32), s[2] + where(falls_short, weight, zero)};
  });
  state = each(state, [&](const UOp& v) { return fold_in_warp(Op::Add, v, lanes); });
  return {state[1], wanted - state[2]};
}

// The weights of the one stretch of the row that is left are computed again, and are themselves the list.
UOp RadixSelect::position_in(const UOp& threshold, const UOp& start, int64_t entries, const UOp& amount) {
  Memories& memories = memories_for(threshold.src(0).dtype());
  const UOp& list = memories.list;
  const int lanes = t_.gpu ? 1 : rows_.lanes();
  const auto loads = context_.loads;  // These few do not count.
  const UOp listed = in_block(entries / lanes, [&](const UOp& i, const UOp& gate) {
    const UOp position = start + times(i, lanes);
    const UOp is_before_end = less(ramp(position, lanes), size(arg::Var::Role::Length, context_.kernel.length));
    const UOp exists = both(gate, less_equal(index(0), position) & is_before_end);
    Scope scope(rows_, kElements, {{position, lanes, exists}});
    const UOp weight = where(exists, scope.value(threshold.src(0))[{}], constant_like(list, 0));
    return write(list, times(i, lanes), widen(weight, lanes), gate);
  });
  context_.loads = loads;
  const UOp entry = crossing(after(list, synchronised({listed})), entries, amount).entry;
  memories.histogram = after(memories.histogram, group({entry}));
  return cast(start, threshold.dtype()) + cast(entry, threshold.dtype());
}

// Where a whole vector has one bin, as neighbouring positions do, its weights are added up first.
UOps RadixSelect::add_chunk(Scope& scope, const Point& point, const UOp& threshold, const Round& round,
                            const UOp& histogram) const {
  const bool has_key = threshold.src().size() > 2;
  const Chunk& chunk = scope.chunk(kElements, point);
  const UOp key = has_key
                      ? bitcast(scope.value(threshold.src(2))[point], signed_of_size(size_of(threshold.dtype())))
                      : ramp(plus(chunk.position, lead()), chunk.lanes > (int64_t{1} << round.shift) ? chunk.lanes : 1);
  const int lanes = static_cast<int>(key.size());
  UOp weight = round.counts ? constant_like(histogram, 1) : scope.value(threshold.src(0))[point];
  UOp gate = chunk.mask;
  if (lanes < chunk.lanes) {
    weight = folded(Op::Add, gate.size() > 1 ? where(gate, weight, constant_like(weight, 0)) : weight, chunk.lanes);
    gate = chunk.any;
  }
  const UOp high = cast(key, word_for(threshold)) >> round.shift;
  UOp bin = high & constant_like(high, kBins - 1);
  if (round.prefix && t_.gpu && high.dtype() == DType::Int32) {
    // Keys with another prefix go to a spare bin, which takes fewer instructions than branching around them.
    bin = min(bitcast(high - (round.prefix << kDigitBits), DType::UInt32), constant(kBins, DType::UInt32));
  } else if (round.prefix) {
    gate = both(gate, equal(high >> kDigitBits, round.prefix));
  }
  const int64_t copies = copies_of(histogram);
  // With a mask that it cannot see, the compiler keeps the lane's offset out of each element's arithmetic.
  const UOp copy = t_.gpu ? t_.digit(kElements, Level::Lane) & size(arg::Var::Role::Extent, copies - 1)
                          : ramp(index(0), lanes) & index(copies - 1);
  const UOp at =
      plus(times(cast(cast(bin, DType::Int64) & constant(2 * kBins - 1, DType::Int64), DType::Index), copies), copy);
  const auto add = [&](const UOps& operands) {
    return effect(Op::Atomic, {histogram, operands[0], operands[1], operands[2]}, arg::Atomic::Add);
  };
  if (!t_.gpu) return {add({widen(at, lanes), widen(weight, lanes), gate})};
  UOps atomics;
  for (int i = 0; i < lanes; ++i) atomics.push_back(add({lane(at, i), lane(weight, i), lane(gate, i)}));
  return atomics;
}

// After a filter most vectors have no weight at all. A GPU's thread branches around those, by a loop of one trip or
// none.
void RadixSelect::add_tile(Scope& scope, const Loop& tiles, const UOp& threshold, const Round& round,
                           const UOp& histogram) const {
  const Dependence& graph = context_.kernel.graph;
  const UOp filter_test = t_.gpu ? filter_of(threshold.src(0), graph) : UOp();
  // What a branch takes from the tile, rather than computes.
  const auto is_leaf = [&](const UOp& u) {
    return !graph.per_element(u) || !is_elementwise(u.op()) || u.is(Op::Check);
  };
  const UOps given =
      filter(toposort(threshold.src(), is_leaf), [&](const UOp& u) { return is_leaf(u) && graph.per_element(u); });
  for (Point point = {}; point[kElements] < std::ssize(scope.chunks(kElements)); ++point[kElements]) {
    if (!filter_test) {
      append(scope.effects, add_chunk(scope, point, threshold, round, histogram));
      continue;
    }
    // The greatest of a vector is found while its 16-bit floats are still packed.
    const Chunk& chunk = scope.chunk(kElements, point);
    const UOp& x = filter_test.src(0);
    const UOp& narrow = x.is(Op::Cast) && is_half(x.src(0).dtype()) ? x.src(0) : x;
    const UOp greatest = cast(folded(Op::Max, scope.value(narrow)[point], chunk.lanes), x.dtype());
    Loop branch(context_.ids, where(less(greatest, rows_.value(filter_test.src(1))[{}]), index(0), index(1)), &tiles);
    Scope inside(rows_, kElements, {chunk});
    for (const UOp& u : given) inside.define(u, Tile(branch.inside(scope.value(u)[point])));
    scope.effects.push_back(branch.close(add_chunk(inside, {}, threshold, round, histogram)));
  }
}

UOp RadixSelect::key_reaching(const UOp& threshold, Sweep sweep) {
  const UOp& weights = threshold.src(0);
  const UOp& key = threshold.src(2);
  if (!context_.kernel.graph.per_element(key)) return rows_.value(key)[{}];
  const auto is_given = [&](const UOp& u) { return u == key || !context_.kernel.graph.per_element(u); };
  const bool weights_follow_key = std::ranges::all_of(toposort({&weights, 1}, is_given), [&](const UOp& u) {
    return is_given(u) || (is_elementwise(u.op()) && !u.is(Op::Check));
  });
  const auto key_of = [&](const UOp& bits) {
    return bitcast(cast(bits, signed_of_size(size_of(key.dtype()))), key.dtype());
  };

  Round round{.amount = rows_.value(threshold.src(1))[{}]};
  for (round.shift = 8 * size_of(key.dtype()) - kDigitBits; round.shift >= 0; round.shift -= kDigitBits) {
    const UOp prefix = round.prefix;
    // Keys are taken from the greatest down. The first digit has the sign, and negative floats fall as their bits rise.
    round.bin_of = [&](const UOp& entry) {
      UOp downwards = entry ^ index(prefix ? kBins - 1 : kBins / 2 - 1);
      if (!is_float(key.dtype())) return downwards;
      return where(prefix ? less(prefix, constant_like(prefix, 0)) : less_equal(index(kBins / 2), entry), entry,
                   downwards);
    };
    // A bin of the last round holds one key. If that decides the weight, the round need only count.
    round.counts = round.shift == 0 && weights_follow_key;
    round.weight_of = [&](const UOp& bin) {
      Scope scope(rows_, kElements, {{index(0)}});
      scope.define(key, Tile(key_of(extended(prefix, cast(bin, word_for(threshold))))));
      return scope.value(weights)[{}];
    };
    run(threshold, round, sweep);
    if (!prefix) round.prefix = cast(cast(round.prefix, DType::Int8), word_for(threshold));
  }
  return key_of(round.prefix);
}

// The last bits of a position are found by looking, unless the weights come from a scan, which cannot begin in the
// middle of a row.
UOp RadixSelect::position_reaching(const UOp& threshold, Sweep sweep) {
  const int64_t length = context_.kernel.length;
  const int bits = std::bit_width(static_cast<uint64_t>(length + rows_.lanes()));
  const bool looks = std::ranges::count(toposort(threshold.src(0)), Op::Scan, &UOp::op) == 0;
  const int rounds =
      static_cast<int>(ceil_div(bits - (looks ? std::countr_zero(uint64_t{kLongestScannedSearch}) : 0), kDigitBits));
  const int last_shift = looks ? std::max(bits - rounds * kDigitBits, std::countr_zero(unsigned{kWarpLanes})) : 0;

  Round round{.amount = rows_.value(threshold.src(1))[{}], .bin_of = std::identity()};
  for (round.shift = last_shift + (rounds - 1) * kDigitBits; round.shift >= last_shift; round.shift -= kDigitBits)
    run(threshold, round, sweep);
  const UOp end = size(arg::Var::Role::Length, length);
  const UOp start = bounded_index(cast(round.prefix, DType::Int64) << last_shift, end + index(rows_.lanes())) - lead();
  return looks ? position_in(threshold, start, int64_t{1} << last_shift, round.amount) : cast(start, threshold.dtype());
}

UOp RadixSelect::lead() const {
  const std::optional<Index>& anchor = t_.vectors.anchor;
  return anchor ? Scope(rows_, kElements, {{index(0)}}).address(anchor->uop(), {}) & index(rows_.lanes() - 1)
                : index(0);
}

void RadixSelect::run(const UOp& threshold, Round& round, Sweep sweep) {
  Memories& memories = memories_for(threshold.src(0).dtype());
  // Each trip through a row that is not in registers counts as a pass of its own over its bytes.
  const int pass = std::exchange(context_.pass, t_.trips(kElements) ? --sweeps_ : 0);
  const UOp added =
      sweep([&](Scope& scope, const Loop& tiles) { add_tile(scope, tiles, threshold, round, memories.histogram); });
  context_.pass = pass;
  const auto [entry, rest] = crossing(totals_of(memories, added, round), kBins, round.amount);
  memories.histogram = after(memories.histogram, group({entry}));
  round.prefix =
      extended(round.prefix, cast(round.bin_of(bounded_index(entry, index(kBins - 1))), word_for(threshold)));
  round.amount = rest;
}

UOp RadixSelect::find(const UOp& threshold, Sweep sweep) {
  return threshold.src().size() > 2 ? key_reaching(threshold, sweep) : position_reaching(threshold, sweep);
}

}  // namespace onepass
