#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "device/sim/memory.h"

namespace onepass::sim {

/// Who touched some memory, and when: an interval, a thread and a Crowd, from the high bits down. 0 is nobody.
using Stamp = uint32_t;

/// The least group that holds several threads which nothing orders. Whoever comes after all of them must be past a
/// barrier of that group, so one stamp and its crowd stand for any number of readers, and lose nothing.
enum Crowd : Stamp { kAlone, kBlock, kCluster, kGrid };

/// The order that barriers put on one launch. They cut the life of each block into intervals.
class Timeline {
 public:
  explicit Timeline(const LaunchShape& shape);

  /// Starts an interval of `block`, which has passed `epoch` cluster barriers. Returns the stamp of its thread 0.
  Stamp begin_interval(int64_t block, int epoch);
  static Stamp of_thread(Stamp interval, int thread) { return interval | static_cast<Stamp>(thread) << kCrowdBits; }

  /// kAlone if all that `earlier` stands for happens before `now`; else the crowd that the two make.
  [[nodiscard]] Crowd join(Stamp earlier, Stamp now) const {
    if (earlier == 0 || earlier == now) return kAlone;
    const Interval& a = interval_of(earlier);
    const Interval& b = interval_of(now);
    if (crowd_of(earlier) == kGrid || a.cluster != b.cluster) return kGrid;
    if (a.epoch != b.epoch) return kAlone;
    if (crowd_of(earlier) == kCluster || a.block != b.block) return kCluster;
    return &a == &b ? kBlock : kAlone;
  }

  /// Such as "thread 3 of block 1".
  [[nodiscard]] std::string describe(Stamp stamp) const;

 private:
  struct Interval {
    int block;
    int cluster;
    int epoch;
  };
  static constexpr int kCrowdBits = 2;

  static Crowd crowd_of(Stamp stamp) { return static_cast<Crowd>(stamp & kGrid); }
  [[nodiscard]] const Interval& interval_of(Stamp stamp) const { return intervals_[stamp >> interval_shift_]; }

  int blocks_per_cluster_;
  int interval_shift_;
  std::vector<Interval> intervals_;
};

/// How a kernel uses some memory, which decides how much must be remembered about it.
struct Usage {
  bool loaded = false;
  bool stored = false;
  bool updated = false;           ///< By an Atomic.
  int narrowest = kWidestAccess;  ///< The bytes of the narrowest access.

  void merge(const Usage& other);
};

enum class Touch : uint8_t { Read, Write, Update };

/// The last writer, the readers and the atomic updaters of a range of addresses, at the grain of its narrowest access.
/// Memory that the kernel never stores to cannot race, and has no stamps; nor are readers kept where it never loads.
class Shadow {
 public:
  /// An earlier access that nothing orders before this one; or none, if the stamp is 0.
  struct Race {
    Stamp stamp = 0;
    bool wrote = false;
  };

  Shadow(const std::byte* begin, size_t bytes, const Usage& usage);
  void clear();

  /// Records an access, which must be aligned to its size.
  Race touch(const std::byte* address, int bytes, Touch kind, Stamp now, const Timeline& timeline) {
    if (writers_.empty()) return {};
    const size_t end = grain_of(address + bytes) - first_grain_;
    for (size_t i = grain_of(address) - first_grain_; i < end; ++i) {
      if (timeline.join(writers_[i], now) != kAlone) return {writers_[i], true};
      const Crowd readers = readers_.empty() ? kAlone : timeline.join(readers_[i], now);
      if (kind != Touch::Read && readers != kAlone) return {readers_[i], false};
      const Crowd updaters = updaters_.empty() ? kAlone : timeline.join(updaters_[i], now);
      if (kind != Touch::Update && updaters != kAlone) return {updaters_[i], true};
      (kind == Touch::Write ? writers_ : kind == Touch::Read ? readers_ : updaters_)[i] = now | readers | updaters;
    }
    return {};
  }

 private:
  [[nodiscard]] size_t grain_of(const std::byte* address) const {
    return reinterpret_cast<uintptr_t>(address) >> grain_shift_;
  }

  int grain_shift_;
  size_t first_grain_;
  std::vector<Stamp> writers_;
  std::vector<Stamp> readers_;
  std::vector<Stamp> updaters_;
};

}  // namespace onepass::sim
