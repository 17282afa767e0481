#include "rewrite/lower/threshold.h"

#include <bit>

#include "rewrite/layout/selection_layouts.h"
#include "rewrite/lower/sorting_network.h"
#include "rewrite/lower/tile_fold.h"
#include "rewrite/tensor/selection.h"

namespace onepass {
namespace {

using namespace ir;

constexpr int kDigitBits = 8;
constexpr int kBins = 1 << kDigitBits;

UOp sum_of_lanes(const UOp& v, int lanes) { return fold_lanes(*Combiner::of(Op::Add, v.dtype()), {v}, lanes)[0]; }

UOp from_other_lane(const UOp& v, arg::Shuffle mode, int operand) {
  return {Op::Shuffle, v.dtype(), {}, {v, index(operand)}, mode};
}

/// A digit of some bits, as an index.
UOp digit_of(const UOp& bits, int shift) {
  return cast(cast(bits >> shift, DType::Int64) & constant(kBins - 1, DType::Int64), DType::Index);
}

}  // namespace

RadixSelect::RadixSelect(Context& context, Scope& rows, Ladder& ladder)
    : context_(context), t_(context.threads), rows_(rows), ladder_(ladder) {
  // Each copy has to be summed and cleared, which should be little beside the block's share of the row.
  constexpr int64_t kElementsPerCopy = 1024;
  const int64_t worthwhile = floor_pow2(context.kernel.length / t_.launch.cluster / kElementsPerCopy);
  copies_ = static_cast<int>(std::min<int64_t>(worthwhile, t_.gpu ? kWarpLanes / 2 : rows.lanes() / 2));
}

UOp RadixSelect::synchronised(UOps effects, arg::Barrier kind) const {
  return t_.gpu ? barrier(kind, std::move(effects)) : group(std::move(effects));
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
  const int copies = std::max(copies_ * 4 / size_of(weight), 1);
  const UOp histogram = local(weight, int64_t{kBins} * copies, context_.ids.next());
  const int lanes = t_.gpu ? 16 / size_of(weight) : rows_.lanes();
  const UOp cleared = in_block(histogram.size() / lanes, [&](const UOp& i, const UOp& gate) {
    return write(histogram, times(i, lanes), widen(constant(0, weight), lanes), gate, widest_access(weight, lanes));
  });
  memories.histogram = after(histogram, synchronised({cleared}));
  for (int i = 0; i < (t_.launch.cluster > 1 ? 3 : 1); ++i)
    memories.totals.push_back(local(weight, kBins, context_.ids.next()));
  return memories;
}

// Entry i of the totals is the sum of the ith bin in order, over its copies and over the cluster. The histogram is left
// clear.
UOp RadixSelect::totals_of(Memories& memories, const UOp& added, absl::FunctionRef<UOp(const UOp&)> bin_of, int round,
                           bool is_last) {
  const DType weight = memories.histogram.dtype();
  const int copies = static_cast<int>(memories.histogram.size() / kBins);
  const int lanes = t_.gpu ? widest_access(weight, copies).lanes : 1;
  const int blocks = t_.launch.cluster;
  const UOp ready = synchronised({added});
  const UOp histogram = after(memories.histogram, ready);
  // Peers may still be reading the totals of the last round, so rounds take turns with two arrays.
  const UOp own = memories.totals[blocks > 1 ? 1 + round % 2 : 0];
  UOp written = in_block(kBins, [&](const UOp& entry, const UOp& gate) {
    const UOp bin = bin_of(entry);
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
    stores.push_back(write(after(own, ready), entry, sum_of_lanes(total, lanes), gate));
    return group(stores);
  });
  if (blocks > 1) {
    const UOp posted = synchronised({written, ladder_.peers_started()}, arg::Barrier::Cluster);
    written = in_block(kBins, [&](const UOp& entry, const UOp& gate) {
      UOp total;
      for (int peer = 0; peer < blocks; ++peer) {
        const UOp part = read({Op::Peer, weight, own.shape(), {after(own, posted), index(peer)}}, entry, 1, gate);
        total = total ? total + part : part;
      }
      return write(memories.totals[0], entry, total, gate);
    });
  }
  // No block may exit while a peer reads its memory.
  const UOp done = synchronised({written}, blocks > 1 && is_last ? arg::Barrier::Cluster : arg::Barrier::Block);
  memories.histogram = after(memories.histogram, done);
  return after(memories.totals[0], done);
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
  for (int distance = 1; distance < lanes; distance *= 2)
    state = each(state, [&](const UOp& v) { return v + from_other_lane(v, arg::Shuffle::Xor, distance); });
  return {state[1], wanted - state[2]};
}

// The weights of the one stretch of the row that is left are computed again, and are themselves the list.
UOp RadixSelect::position_in(const UOp& threshold, const UOp& start, int64_t entries, const UOp& amount) {
  const UOp list = local(threshold.src(0).dtype(), entries, context_.ids.next());
  const int lanes = t_.gpu ? 1 : rows_.lanes();
  const UOp listed = in_block(entries / lanes, [&](const UOp& i, const UOp& gate) {
    const UOp position = start + times(i, lanes);
    const UOp is_before_end = less(ramp(position, lanes), size(arg::Var::Role::Length, context_.kernel.length));
    const UOp exists = both(gate, less_equal(index(0), position) & is_before_end);
    Scope scope(rows_, kElements, {{position, lanes, exists}});
    const UOp weight = where(exists, scope.value(threshold.src(0))[{}], constant_like(list, 0));
    return write(list, times(i, lanes), widen(weight, lanes), gate);
  });
  return cast(start, threshold.dtype()) +
         cast(crossing(after(list, synchronised({listed})), entries, amount).entry, threshold.dtype());
}

UOp RadixSelect::find(const UOp& threshold, Sweep sweep) {
  const bool has_key = threshold.src().size() > 2;
  const DType key_type = threshold.dtype();
  const DType word = signed_of_size(std::max(size_of(key_type), 4));
  Memories& memories = memories_for(threshold.src(0).dtype());
  const int copies = static_cast<int>(memories.histogram.size() / kBins);

  // Without a key, positions are counted from where the row's first aligned vector would begin. Their last bits are
  // found by looking, unless the weights come from a scan, which cannot begin in the middle of a row.
  const std::optional<Index>& anchor = t_.vectors.anchor;
  const UOp lead =
      anchor ? Scope(rows_, kElements, {{index(0)}}).address(anchor->uop(), {}) & index(rows_.lanes() - 1) : index(0);
  const int bits =
      has_key ? 8 * size_of(key_type) : std::bit_width(static_cast<uint64_t>(context_.kernel.length + rows_.lanes()));
  const bool looks = !has_key && std::ranges::count(toposort(threshold.src(0)), Op::Scan, &UOp::op) == 0;
  const int rounds =
      static_cast<int>(ceil_div(bits - (looks ? std::countr_zero(uint64_t{kLongestScannedSearch}) : 0), kDigitBits));
  const int last_shift = looks ? std::max(bits - rounds * kDigitBits, std::countr_zero(unsigned{kWarpLanes})) : 0;

  UOp amount = rows_.value(threshold.src(1))[{}];
  UOp prefix;
  for (int round = 0; round < rounds; ++round) {
    const int shift = last_shift + (rounds - 1 - round) * kDigitBits;
    const UOp added = sweep([&](Scope& scope) {
      const Tile weights = scope.value(threshold.src(0));
      for (Point point = {}; const Chunk& chunk : scope.chunks(kElements)) {
        UOp weight = weights[point];
        UOp gate = chunk.mask;
        int lanes = chunk.lanes;
        if (!has_key && chunk.lanes <= (int64_t{1} << shift)) {  // A whole vector goes to one bin.
          weight = sum_of_lanes(gate.size() > 1 ? where(gate, weight, constant_like(weight, 0)) : weight,
                                std::exchange(lanes, 1));
          gate = chunk.any;
        }
        const UOp key = cast(has_key ? bitcast(scope.value(threshold.src(2))[point], signed_of_size(size_of(key_type)))
                                     : ramp(plus(chunk.position, lead), lanes),
                             word);
        if (prefix) gate = both(gate, equal(key >> (shift + kDigitBits), prefix));
        const UOp copy = t_.gpu ? t_.digit(kElements, Level::Lane) : ramp(index(0), lanes);
        const UOp at = plus(times(digit_of(key, shift), copies), copy & index(copies - 1));
        // A CPU takes a whole vector in turn.
        for (int i = 0; i < (t_.gpu ? lanes : 1); ++i) {
          const auto part = [&](const UOp& v) { return t_.gpu ? lane(v, i) : widen(v, lanes); };
          scope.effects.push_back(effect(Op::Atomic,
                                         {memories.histogram, part(at), part(weight), t_.gpu ? lane(gate, i) : gate},
                                         arg::Atomic::Add));
        }
        ++point[kElements];
      }
    });

    // Keys are taken from the greatest down. The first digit has the sign, and negative floats fall as their bits rise.
    const auto bin_of = [&](const UOp& entry) {
      if (!has_key) return entry;
      const UOp downwards = entry ^ index(prefix ? kBins - 1 : kBins / 2 - 1);
      if (!is_float(key_type)) return downwards;
      return where(prefix ? less(prefix, constant_like(prefix, 0)) : less_equal(index(kBins / 2), entry), entry,
                   downwards);
    };
    const auto [entry, rest] = crossing(totals_of(memories, added, bin_of, round, round + 1 == rounds), kBins, amount);
    memories.histogram = after(memories.histogram, group({entry}));

    const UOp digit = cast(bin_of(bounded_index(entry, index(kBins - 1))), word);
    prefix = prefix ? prefix << kDigitBits | digit : has_key ? cast(cast(digit, DType::Int8), word) : digit;
    amount = rest;
  }
  if (has_key) return bitcast(cast(prefix, signed_of_size(size_of(key_type))), key_type);
  const UOp start =
      bounded_index(prefix << last_shift, size(arg::Var::Role::Length, context_.kernel.length) + index(rows_.lanes())) -
      lead;
  const UOp found = looks ? position_in(threshold, start, int64_t{1} << last_shift, amount) : cast(start, key_type);
  return min(found, cast(size(arg::Var::Role::Length, context_.kernel.length), key_type));
}

}  // namespace onepass
