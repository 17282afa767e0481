#pragma once

#include "bench/result.h"

namespace onepass::bench {

/// Prints results as they come, and sums them up.
class Report {
 public:
  void set_device(const std::string& name);
  void add(const Result& result);

  /// The geometric mean of each suite's shares.
  void print_summary() const;
  void write_json(const std::string& path) const;
  /// Whether any workload failed, under any layout.
  [[nodiscard]] bool failed() const;

 private:
  std::string device_;
  std::vector<Result> results_;
};

}  // namespace onepass::bench
