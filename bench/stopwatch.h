#pragma once

#include <map>

#include "device/runtime.h"

namespace onepass::bench {

double median(std::vector<double> values);

/// Times calls on one device, and knows the least time in which it can move some bytes.
///
/// A time is the median of 11 calls. On a GPU it is the summed duration of a call's kernels, copies and memsets, each
/// call coming after a read that empties L2. On the CPU it is wall time, with the caches left as they are.
class Stopwatch {
 public:
  explicit Stopwatch(Device device);

  double seconds(absl::FunctionRef<void()> call);
  /// On a GPU, the time of each kernel, copy and memset of the call that was timed last.
  [[nodiscard]] const std::vector<double>& parts() const { return parts_; }
  /// The time of a kernel that only reads and writes this much, 16 bytes at a time, at its best of several tilings.
  double floor(int64_t bytes_read, int64_t bytes_written);

  /// The sources of the kernels that it will need.
  static std::vector<std::string> sources(Device device);

 private:
  void stream(size_t tiling, Memory& from, int64_t bytes_read, Memory& to, int64_t bytes_written);
  Memory& noise(int64_t bytes);

  Device device_;
  Runtime& runtime_;
  std::vector<std::shared_ptr<Executable>> kernels_;  ///< One for each tiling.
  std::shared_ptr<Memory> ballast_;                   ///< What is read to empty L2.
  std::shared_ptr<Memory> noise_;
  std::map<std::pair<int64_t, int64_t>, double> floors_;
  std::vector<double> parts_;
};

}  // namespace onepass::bench
