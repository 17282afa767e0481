#include "device/sim/races.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "uop/fail.h"

namespace onepass::sim {

// Interval 0 stays unused, so that no thread's stamp is 0.
Timeline::Timeline(const LaunchShape& shape)
    : blocks_per_cluster_(shape.cluster),
      interval_shift_(kCrowdBits + std::countr_zero(std::bit_ceil(static_cast<unsigned>(shape.threads)))),
      intervals_(1) {}

Stamp Timeline::begin_interval(int64_t block, int epoch) {
  const size_t number = intervals_.size();
  if (number > std::numeric_limits<Stamp>::max() >> interval_shift_) {
    fail("sim: cannot follow more than ", number - 1, " blocks and barriers in one launch; use a smaller tensor");
  }
  intervals_.push_back({static_cast<int>(block), static_cast<int>(block / blocks_per_cluster_), epoch});
  return static_cast<Stamp>(number << interval_shift_);
}

std::string Timeline::describe(Stamp stamp) const {
  const Interval& interval = interval_of(stamp);
  const Stamp thread = stamp % (Stamp{1} << interval_shift_) >> kCrowdBits;
  switch (crowd_of(stamp)) {
    case kAlone: return absl::StrCat("thread ", thread, " of block ", interval.block);
    case kBlock: return absl::StrCat("several threads of block ", interval.block);
    case kCluster: return absl::StrCat("several blocks of cluster ", interval.cluster);
    default: return "several blocks of the grid";
  }
}

void Usage::merge(const Usage& other) {
  loaded |= other.loaded;
  stored |= other.stored;
  updated |= other.updated;
  narrowest = std::min(narrowest, other.narrowest);
}

Shadow::Shadow(const std::byte* begin, size_t bytes, const Usage& usage)
    : grain_shift_(std::countr_zero(static_cast<unsigned>(usage.narrowest))),
      first_grain_(grain_of(begin)),
      writers_(usage.stored ? grain_of(begin + bytes) - first_grain_ : 0),
      readers_(usage.loaded ? writers_.size() : 0),
      updaters_(usage.updated ? writers_.size() : 0) {}

void Shadow::clear() {
  std::fill(writers_.begin(), writers_.end(), 0);
  std::fill(readers_.begin(), readers_.end(), 0);
  std::fill(updaters_.begin(), updaters_.end(), 0);
}

}  // namespace onepass::sim
