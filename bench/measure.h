#pragma once

#include "bench/result.h"
#include "bench/workload.h"

namespace onepass::bench {

/// Told how a workload stands before each step that could crash or hang, and once it is done.
class Progress {
 public:
  virtual ~Progress() = default;
  virtual void found_device(const std::string& name) = 0;
  /// `so_far` is the result to keep if the step never ends. The error of the Timing in question says what it was.
  virtual void begin_step(size_t workload, const Result& so_far) = 0;
  /// What follows is no one workload's doing, and may take long.
  virtual void end_step() = 0;
  virtual void finish(size_t workload, const Result& result) = 0;
};

/// Checks and times the workloads that `indices` name, on the default device. With `alternatives`, it does the same
/// under each other layout. It stops early if a failure leaves the device unusable.
void measure(const std::vector<Workload>& workloads, const std::vector<size_t>& indices, bool alternatives,
             Progress& progress);

}  // namespace onepass::bench
