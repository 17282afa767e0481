#pragma once

#include <mutex>

#include "engine/step.h"

namespace onepass::engine {

/// All that is needed to run one Template again on other buffers and scalars. Several threads may run it at once.
class Plan {
 public:
  /// Call it inside the Sharing that `graph` was built in.
  Plan(Runtime& runtime, const Template& graph);

  /// The input whose memory an output takes over; -1 if it gets new memory.
  [[nodiscard]] int overwrites(size_t output) const { return overwrites_[output]; }
  /// Whether the kernels would read that input after, or while, they overwrite it.
  [[nodiscard]] bool reads_late(size_t output) const { return reads_late_[output]; }

  /// `bindings` has the inputs and the outputs. Whatever else is needed is allocated before the first launch, so that
  /// running out of memory leaves nothing half done.
  void run(Bindings& bindings);

 private:
  struct Stage {
    std::optional<Step> step;
    std::optional<Kernel> untuned;  ///< Set if the step should be timed against other layouts before its first run.
    std::once_flag tuning;
  };

  void share_scratch(const Schedule& schedule, int first_temporary);

  Runtime& runtime_;
  std::vector<Stage> stages_;
  std::vector<int> overwrites_;
  std::vector<bool> reads_late_;
  std::vector<int64_t> scratch_bytes_;
  std::vector<size_t> scratch_of_;  ///< For each temporary. Those whose lives do not overlap share one.
};

/// How many plans this process has made.
int64_t plan_count();

}  // namespace onepass::engine
