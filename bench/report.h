#pragma once

#include "bench/result.h"

namespace onepass::bench {

/// Prints results as they come, and sums them up.
class Report {
 public:
  /// Unless `json_path` is empty, the results so far are always in that file too.
  explicit Report(std::string json_path) : json_path_(std::move(json_path)) { save(); }

  void set_device(const std::string& name);
  void add(const Result& result);

  /// The geometric mean of each suite's shares.
  void print_summary() const;
  /// Whether any workload failed, under any layout.
  [[nodiscard]] bool failed() const;

 private:
  void save() const;

  std::string json_path_;
  std::string device_;
  std::vector<Result> results_;
};

}  // namespace onepass::bench
