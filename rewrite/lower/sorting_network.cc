// Two sorted runs are merged by comparing each key with its mirror image in the other run, which leaves the first half
// of all keys in one run and the rest in the other. Comparing at half the length, a quarter and so on then sorts each.

#include "rewrite/lower/sorting_network.h"

#include <bit>
#include <numeric>

namespace onepass {
namespace {

using namespace ir;
using Keys = std::vector<Key>;

int log2_of(int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); }
UOp word(int64_t value) { return constant(static_cast<double>(value), DType::Int32); }
UOp doubled(int64_t first, const UOp& times) { return elementwise(Op::Shl, {word(first), cast(times, DType::Int32)}); }
UOp halved(const UOp& first, const UOp& times) { return elementwise(Op::Shr, {first, cast(times, DType::Int32)}); }

UOps new_memories(Ids& ids, const KeyFormat& format, int64_t size) {
  return each(format.last(), [&](const UOp& member) { return local(member.dtype(), size, ids.next()); });
}
UOps all_after(const UOps& memories, const UOp& effect) {
  return each(memories, [&](const UOp& memory) { return after(memory, effect); });
}
Key read_key(const UOps& memories, const UOp& at, int lanes, const UOp& gate = boolean(true)) {
  return each(memories, [&](const UOp& memory) { return read(memory, at, lanes, gate); });
}
UOp write_key(const UOps& memories, const UOp& at, const Key& key, int lanes, const UOp& gate = boolean(true)) {
  UOps stores;
  for (size_t i = 0; i < key.size(); ++i) stores.push_back(write(memories[i], at, widen(key[i], lanes), gate));
  return group(stores);
}

/// A thread holds neighbours of a run in its registers, and a run that outgrows them goes on in the next threads.
class GpuNetwork {
 public:
  GpuNetwork(Context& context, const KeyFormat& format)
      : ids_(context.ids),
        format_(format),
        team_(context.threads.team(kElements)),
        threads_(team_.lanes * team_.warps),
        thread_(plus(times(team_.warp, team_.lanes), team_.lane)) {}

  KeyList top(const KeySource& source, int64_t kept) {
    Keys keys = take(source);
    keys = top_in_thread(keys, std::min<size_t>(kept, keys.size()));
    const int64_t held = std::ssize(keys);
    run_ = std::max<int64_t>(kept / held, 1);
    constexpr int64_t kBankKeys = 16;
    list_.period = std::max(held, kBankKeys);
    list_.pitch = std::max(kept + ceil_div(kept, list_.period), team_.warps > 1 ? threads_ * held : 0);
    list_.memories = new_memories(ids_, format_, list_.pitch * team_.rows);

    UOp rank = thread_;
    if (team_.warps == 1 && run_ < threads_) {
      std::tie(keys, rank) = spread_over_lanes(merge_threads(keys, 1, run_));
    } else {
      keys = merge_threads(merge_threads(keys, 1, team_.lanes), team_.lanes, threads_);
    }
    const UOps free = team_.warps > 1 ? free_memories(keys) : list_.memories;
    const UOp has_top = run_ == threads_ ? boolean(true) : less(thread_, index(run_));
    for (int64_t i = 0; i < std::ssize(keys); ++i) {
      const UOp at = list_.address(team_.row, plus(times(rank, std::ssize(keys)), index(i)), 1);
      effects_.push_back(write_key(free, at, keys[i], 1, has_top));
    }
    list_.memories = all_after(list_.memories, barrier(arg::Barrier::Block, effects_));
    return list_;
  }

 private:
  static UOps flat(const Keys& keys) {
    UOps all;
    for (const Key& key : keys) append(all, key);
    return all;
  }
  [[nodiscard]] Keys unflat(const UOps& all) const {
    const size_t words = format_.last().size();
    Keys keys;
    for (const UOp* first = all.begin(); first != all.end(); first += words) keys.emplace_back(first, first + words);
    return keys;
  }

  /// What `step` makes of the keys in so many trips.
  Keys repeated(const UOp& trips, const Loop* enclosing, const Keys& keys,
                absl::FunctionRef<Keys(const Keys&, const Loop&)> step, UOps* effects = nullptr) {
    Loop loop(ids_, is_constant(trips, 1) ? UOp() : trips, enclosing);
    const UOps carried = loop.carry(flat(keys), 1);
    const UOps next = flat(step(unflat(carried), loop));
    loop.update(carried, next);
    const UOp done = loop.close(effects != nullptr ? *effects : UOps{});
    if (effects != nullptr) *effects = {done};
    return unflat(loop.repeats() ? loop.result(carried) : next);
  }

  // Registers cannot be indexed, so in a loop the keys move down to make room for each batch.
  Keys take(const KeySource& source) {
    const int64_t held = std::max<int64_t>(source.slots / threads_, 1);
    const int lanes = held >= source.lanes ? source.lanes : 1;
    const int64_t batch = std::clamp<int64_t>(source.batch, lanes, held);
    const auto take_batch = [&](const Keys& earlier, const Loop& loop) {
      Keys keys(earlier.begin() + batch, earlier.end());
      const UOp first = plus(times(loop.trip(), batch * threads_), times(thread_, lanes));
      for (int64_t i = 0; i < batch; i += lanes) {
        const Key vector = source.keys(plus(first, index(i * threads_)), lanes, effects_);
        for (int l = 0; l < lanes; ++l) keys.push_back(each(vector, [&](const UOp& v) { return lane(v, l); }));
      }
      return keys;
    };
    return repeated(index(held / batch), nullptr, Keys(held, format_.last()), take_batch, &effects_);
  }

  /// Batcher's odd-even merge sort, which takes fewer compares than a bitonic one.
  void sort_in_thread(std::span<Key> keys) const {
    for (size_t run = 1; run < keys.size(); run *= 2) {
      for (size_t distance = run; distance > 0; distance /= 2) {
        for (size_t i = distance % run; i + distance < keys.size(); ++i) {
          const bool is_lower = ((i - distance % run) & distance) == 0;
          if (is_lower && i / (2 * run) == (i + distance) / (2 * run)) format_.order(keys[i], keys[i + distance]);
        }
      }
    }
  }

  [[nodiscard]] Keys sorted_bitonic(Keys keys) const {
    for (size_t distance = keys.size() / 2; distance > 0; distance /= 2) {
      for (size_t i = 0; i < keys.size(); ++i) {
        if ((i & distance) == 0) format_.order(keys[i], keys[i + distance]);
      }
    }
    return keys;
  }

  [[nodiscard]] Keys chosen(const UOp& wants_first, Keys own, const Keys& other) const {
    for (size_t i = 0; i < own.size(); ++i) own[i] = format_.choose(wants_first, own[i], other[i]);
    return own;
  }

  [[nodiscard]] Keys top_in_thread(Keys keys, size_t count) const {
    if (keys.size() == count) {
      sort_in_thread(keys);
      return keys;
    }
    const auto middle = keys.begin() + std::ssize(keys) / 2;
    const Keys other = top_in_thread({middle, keys.end()}, count);
    return sorted_bitonic(
        chosen(boolean(true), top_in_thread({keys.begin(), middle}, count), {other.rbegin(), other.rend()}));
  }

  /// The shared memory, once no thread still reads there what became these keys.
  [[nodiscard]] UOps free_memories(const Keys& keys) const {
    return all_after(list_.memories, barrier(arg::Barrier::Block, flat(keys)));
  }

  /// The keys of the thread whose number differs from this one's in the bits of `mask`.
  [[nodiscard]] Keys partner(const Keys& keys, const UOp& mask, bool is_in_warp) const {
    if (is_in_warp) {
      const UOp lanes = times(mask, word(team_.lane_stride));
      return unflat(each(flat(keys), [&](const UOp& v) {
        return UOp(Op::Shuffle, v.dtype(), {}, {v, lanes}, arg::Shuffle::Xor);
      }));
    }
    const auto at = [&](const UOp& thread, size_t i) {
      return plus(plus(times(team_.row, list_.pitch), thread), index(static_cast<int64_t>(i) * threads_));
    };
    const UOps free = free_memories(keys);
    UOps stores;
    for (size_t i = 0; i < keys.size(); ++i) stores.push_back(write_key(free, at(thread_, i), keys[i], 1));
    const UOps written = all_after(list_.memories, barrier(arg::Barrier::Block, stores));
    const UOp other = thread_ ^ bounded_index(mask, index(threads_ - 1));
    Keys theirs;
    for (size_t i = 0; i < keys.size(); ++i) theirs.push_back(read_key(written, at(other, i), 1));
    return theirs;
  }

  [[nodiscard]] UOp is_lower(const UOp& distance) const {
    return equal(cast(thread_, DType::Int32) & distance, word(0));
  }

  /// Compares at `most` threads' distance, and at each half of that down to `least`.
  Keys steps(const Keys& keys, const UOp& log_most, int64_t least, const Loop& enclosing) {
    const UOp count = bounded_index(log_most + word(1 - log2_of(least)), index(log2_of(threads_)));
    return repeated(count, &enclosing, keys, [&](const Keys& own, const Loop& loop) {
      const UOp distance = halved(doubled(1, log_most), loop.trip());
      return chosen(is_lower(distance), own, partner(own, distance, least < team_.lanes));
    });
  }

  /// Merges the runs of groups of `from` threads, until those of `to` have one. A group that is longer than a run
  /// holds copies of it.
  Keys merge_threads(const Keys& keys, int64_t from, int64_t to) {
    if (from == to) return keys;
    const bool is_in_warp = to <= team_.lanes;
    return repeated(index(log2_of(to / from)), nullptr, keys, [&](const Keys& own, const Loop& loop) {
      const UOp half = doubled(from, loop.trip());
      const Keys other = partner(own, half + half - word(1), is_in_warp);
      const UOp wants_first = from >= run_ ? boolean(true) : is_lower(half & word(run_ - 1));
      Keys merged = chosen(wants_first, own, {other.rbegin(), other.rend()});
      const UOp log_run = min(word(log2_of(from)) + cast(loop.trip(), DType::Int32), word(log2_of(run_)));
      if (!is_in_warp && run_ > team_.lanes) merged = steps(merged, log_run - word(1), team_.lanes, loop);
      if (run_ > 1) merged = steps(merged, min(log_run, word(log2_of(team_.lanes))) - word(1), 1, loop);
      return sorted_bitonic(merged);
    });
  }

  /// Merges the runs of a warp's groups. Two groups share the run that they keep, so each thread's part of it halves
  /// until it is one key. Returns that part, and its rank among the parts.
  std::pair<Keys, UOp> spread_over_lanes(Keys keys) {
    const auto backwards = [](const Keys& all) { return Keys(all.rbegin(), all.rend()); };
    UOp rank = cast(thread_, DType::Int32) & word(run_ - 1);
    std::vector<int64_t> flips;  // For each bit of the rank, the bits of a lane that change just that one.
    for (int64_t bit = 1; bit < run_; bit *= 2) flips.push_back(bit);
    for (int64_t group = run_; group < threads_; group *= 2) {
      const int64_t mirror = std::reduce(flips.begin(), flips.end(), group, std::bit_xor());
      const bool halves = keys.size() > 1;
      const Keys sent(keys.begin() + std::ssize(keys) / 2, keys.end());
      keys.resize(sent.size());
      keys = chosen(boolean(true), keys, backwards(partner(sent, word(mirror), true)));
      // The second group now holds its keys in reverse.
      const UOp is_first = is_lower(word(group));
      rank = where(is_first, rank, rank ^ word(run_ - 1));
      if (halves) {
        rank = rank + rank + cast(~is_first, DType::Int32);
        flips.insert(flips.begin(), mirror);
        run_ *= 2;
      }
      for (size_t bit = flips.size(); bit-- > 0;) {
        const Keys other = partner(keys, word(flips[bit]), true);
        keys = chosen(equal(rank & word(1 << bit), word(0)), keys, halves && bit == 0 ? backwards(other) : other);
      }
      keys = sorted_bitonic(keys);
    }
    return {keys, bounded_index(rank, index(run_ - 1))};
  }

  Ids& ids_;
  const KeyFormat& format_;
  const Team team_;
  const int64_t threads_;
  const UOp thread_;
  int64_t run_ = 1;  // The threads that hold the keys that are kept.
  KeyList list_;
  UOps effects_;
};

/// The keys lie in an array of vectors, and each stage of compares is a loop over it.
class CpuNetwork {
 public:
  CpuNetwork(Context& context, const KeyFormat& format)
      : ids_(context.ids), format_(format), lanes_(context.threads.vectors.lanes) {}

  KeyList top(const KeySource& source, int64_t kept) {
    vectors_ = ceil_div(source.slots, lanes_);
    memories_ = arrays_ = new_memories(ids_, format_, vectors_ * lanes_);
    Loop fill(ids_, index(vectors_ * lanes_ / source.lanes));
    UOps effects;
    const UOp slot = times(fill.trip(), source.lanes);
    const Key keys = source.keys(slot, source.lanes, effects);
    effects.push_back(write_key(memories_, slot, keys, source.lanes));
    finish(fill, effects);

    within_vectors(index(vectors_), 2, nullptr);
    const int64_t run = ceil_div(kept, lanes_);
    if (run > 1) {
      Loop rounds(ids_, index(log2_of(run)));
      const UOp half = doubled(1, rounds.trip());
      across_vectors(index(vectors_), half, true, rounds);
      finish(rounds, {sort_runs(index(vectors_), half, rounds.trip(), rounds)});
    }
    if (run < vectors_) {
      Loop rounds(ids_, index(log2_of(vectors_ / run)));
      const UOp half = halved(word(vectors_ / 2), rounds.trip());
      const UOp left = bounded_index(half, index(vectors_));
      across_vectors(left + left, half, true, rounds);
      finish(rounds, {sort_runs(left, word(run), index(log2_of(run)), rounds)});
    }
    return {memories_};
  }

 private:
  UOp finish(Loop& loop, const UOps& effects) {
    const UOp done = loop.close(effects);
    memories_ = all_after(arrays_, done);
    return done;
  }

  /// Sorts each bitonic run of so many vectors, which takes that many steps.
  UOp sort_runs(const UOp& vectors, const UOp& run, const UOp& steps, const Loop& enclosing) {
    Loop loop(ids_, steps, &enclosing);
    finish(loop, {across_vectors(vectors, halved(run >> 1, loop.trip()), false, loop)});
    return within_vectors(vectors, lanes_, &enclosing);
  }

  // A mirrored vector stays reversed: so are all of its run, which is bitonic either way.
  UOp across_vectors(const UOp& vectors, const UOp& distance, bool mirrors, const Loop& enclosing) {
    Loop pairs(ids_, vectors / index(2), &enclosing);
    const UOp apart = bounded_index(distance, index(vectors_));
    const UOp lower = pairs.trip() + (pairs.trip() & -apart);
    const UOp upper = mirrors ? lower ^ max(apart + apart - index(1), index(0)) : lower + apart;
    Key a = read_key(memories_, times(lower, lanes_), lanes_);
    Key b = read_key(memories_, times(upper, lanes_), lanes_);
    if (mirrors) b = each(b, reversed);
    format_.order(a, b);
    return finish(pairs, {write_key(memories_, times(lower, lanes_), a, lanes_),
                          write_key(memories_, times(upper, lanes_), b, lanes_)});
  }

  /// Sorts each vector: from runs of one if `first_run` is 2, or from a bitonic one if it is the whole.
  UOp within_vectors(const UOp& vectors, int first_run, const Loop* enclosing) {
    Loop loop(ids_, vectors, enclosing);
    Key keys = read_key(memories_, times(loop.trip(), lanes_), lanes_);
    for (int run = first_run; run <= lanes_; run *= 2) {
      for (int distance = run / 2; distance > 0; distance /= 2) {
        const int mask = first_run == 2 && 2 * distance == run ? run - 1 : distance;
        const UOp is_lower = equals(iota(DType::Index, {lanes_}) & index(distance), 0);
        keys = format_.choose(is_lower, keys, permute(keys, lanes_, [&](int i) { return i ^ mask; }));
      }
    }
    return finish(loop, {write_key(memories_, times(loop.trip(), lanes_), keys, lanes_)});
  }

  Ids& ids_;
  const KeyFormat& format_;
  const int lanes_;
  int64_t vectors_ = 0;
  UOps arrays_;
  UOps memories_;  // The arrays after the latest loop.
};

}  // namespace

UOp KeyList::address(const UOp& slot, const UOp& rank, int lanes) const {
  if (period == 0) return rank;
  const UOp ranks = ramp(rank, lanes);
  return plus(times(slot, pitch), ranks + ranks / index(period));
}

Key KeyList::at(const UOp& slot, const UOp& rank, int lanes, const UOp& gate) const {
  return read_key(memories, address(slot, rank, lanes), lanes, gate);
}

KeyList top_keys(Context& context, const KeyFormat& format, const KeySource& source, int64_t kept) {
  return context.threads.gpu ? GpuNetwork(context, format).top(source, kept)
                             : CpuNetwork(context, format).top(source, kept);
}

UOp bounded_index(const UOp& value, const UOp& most) {
  return cast(min(max(cast(value, DType::Int64), constant(0, DType::Int64)), cast(most, DType::Int64)), DType::Index);
}

}  // namespace onepass
