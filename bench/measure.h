#pragma once

#include "bench/result.h"
#include "bench/workload.h"

namespace onepass::bench {

struct Settings {
  bool alternatives = false;  ///< Check and time each other layout as well.
  int repeats = 0;            ///< See check_repeatable.
  unsigned timeout = 0;       ///< The seconds that one step may take; 0 for no limit.
  std::string export_folder;  ///< See export_workload; empty for none.
};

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

/// Checks and times the workloads that `indices` name, on the default device. It stops early if a failure
/// leaves the device unusable.
void measure(const std::vector<Workload>& workloads, const std::vector<size_t>& indices, const Settings& settings,
             Progress& progress);

}  // namespace onepass::bench
