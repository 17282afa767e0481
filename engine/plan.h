#pragma once

#include <map>
#include <mutex>

#include "engine/step.h"

namespace onepass::engine {

/// All that is needed to run one Template again on other buffers and scalars. Several threads may run it at once.
class Plan {
 public:
  /// Call it inside the Sharing that `graph` was built in.
  explicit Plan(const Template& graph);

  /// The input whose memory an output takes over; -1 if it gets new memory.
  [[nodiscard]] int overwrites(size_t output) const {
    return graph_.overwrites[output] < 0 ? -1 : graph_.memory_of(graph_.overwrites[output]);
  }

  /// For each Check that was captured, its record.
  [[nodiscard]] const std::vector<int>& records() const { return graph_.records; }

  /// What a call needs besides its inputs and outputs: temporaries, and the mailboxes that are known before tuning.
  [[nodiscard]] int64_t workspace_bytes() const { return static_cast<int64_t>(workspace_bytes_); }

  /// `bindings` has the inputs and the outputs, but may leave out the last of those that overwrite. If it has no
  /// records, faults go to the calling thread's. What no workspace holds is allocated before the first launch, so that
  /// running out of memory leaves nothing half done.
  void run(Bindings& bindings);

  // What a CUDA graph is built from.

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] Runtime& runtime() const { return runtime_; }
  [[nodiscard]] int inputs() const { return graph_.inputs; }
  [[nodiscard]] size_t size() const { return stages_.size(); }
  [[nodiscard]] const Step& step(size_t i) const { return *stages_[i].step; }
  [[nodiscard]] size_t arena_bytes() const { return arena_bytes_; }
  [[nodiscard]] size_t offset_of_temporary(size_t i) const { return scratch_[scratch_of_[i]].offset; }

 private:
  struct Stage {
    std::optional<Step> step;
    std::optional<Kernel> untuned;  ///< Set if the step should be timed against other layouts before its first run.
    std::once_flag tuning;

    /// 0 if it depends on the tuning.
    [[nodiscard]] size_t mailbox_bytes() const { return untuned ? 0 : step->mailbox_bytes(); }
  };

  struct Scratch {
    int64_t bytes;
    size_t offset;  ///< In a workspace or an arena.
  };

  Plan& variant_for(const DeviceLimits& limits);
  void share_scratch(const std::vector<Compiled>& launches, const Schedule& schedule);

  Device device_;
  Runtime& runtime_;
  const DeviceLimits& limits_ = runtime_.limits();
  Template graph_;
  std::mutex variants_mutex_;
  /// For streams with other limits, such as those of green contexts.
  std::map<const DeviceLimits*, std::unique_ptr<Plan>> variants_;
  std::vector<Stage> stages_;
  bool forms_graph_ = false;
  size_t arena_bytes_ = 0;
  size_t workspace_bytes_ = 0;
  std::vector<Scratch> scratch_;
  std::vector<size_t> scratch_of_;  ///< For each temporary. Those whose lives do not overlap share one.
};

/// The plan for what `capture` holds. `graph` is the graph's lock, which is still held if the plan was in the cache.
/// Otherwise it is released, which ends the capture's validity, and the plan is compiled after `before_compiling`.
std::shared_ptr<Plan> plan_for(
    const Capture& capture, std::unique_lock<std::mutex>& graph, absl::FunctionRef<void()> before_compiling = [] {});

/// How many plans this process has made.
int64_t plan_count();

}  // namespace onepass::engine
