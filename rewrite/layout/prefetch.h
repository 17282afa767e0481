#pragma once

#include "rewrite/kernel/survey.h"
#include "uop/program.h"

namespace onepass {

/// Loads in a GPU's loop that go through shared memory, asynchronously and ahead of their trip. Each thread reads back
/// just what it fetched, so this takes no barrier, and no registers while the loads are under way.
///
/// With a stage for every trip, the row stays on chip for all its passes. With fewer, the stages are a ring that keeps
/// memory busy while the block reduces, or waits for other blocks.
struct Prefetch {
  /// `taken` is the shared memory that the block needs for other things.
  static std::optional<Prefetch> of(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits,
                                    const LaunchShape& launch, int64_t taken);

  [[nodiscard]] int64_t bytes() const { return stages * stage_bytes; }

  UOps loads;
  int axis;  ///< Of the loop.
  int64_t stages;
  int64_t stage_bytes;
  bool holds_row;
};

/// The loads of a kernel that can be fetched, a whole vector at a time.
UOps fetchable_loads(const Survey& kernel, const Vectors& vectors);

}  // namespace onepass
