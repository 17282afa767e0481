#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "../uop/layout.h"

namespace onepass {

/// One kernel of a plan.
struct KernelInfo {
  std::string name;
  std::string scope;             ///< The NameScopes that its work was written in, between slashes.
  std::vector<std::string> ops;  ///< The ops fused into it, as they were written.
  std::string source;            ///< CUDA C++ for cuda and sim, C for cpu.
  int64_t rows = 0;              ///< The two axes of the layout: its reductions run along `rows` rows
  int64_t length = 0;            ///< of this many elements.
  RegisterLayout layout;
  std::vector<RegisterLayout> alternatives;  ///< The runners-up, which `tune` would time as well.
  int64_t bytes_read = 0;                    ///< An input that is read in two passes counts twice.
  int64_t bytes_written = 0;
  int64_t operations = 0;  ///< Elementwise ops and steps of reductions, each counted once for each of its elements.
  std::vector<std::string> boundaries;  ///< Why values that it reads were left to earlier kernels.
  /// Independent kernels may be launched as one. Its rows, length, layout and scope are then those of the first.
  int64_t members = 1;
};

/// What `realize` would do.
struct Explanation {
  std::vector<KernelInfo> kernels;
  int64_t temporary_bytes = 0;  ///< Of all that only passes between its kernels.
  std::string dot;

  /// Adds the plan that runs after this one.
  void append(const Explanation& next) {
    kernels.insert(kernels.end(), next.kernels.begin(), next.kernels.end());
    temporary_bytes += next.temporary_bytes;
    dot += next.dot;
  }

  /// The graph in Graphviz's language, with each kernel as a cluster.
  [[nodiscard]] const std::string& to_dot() const { return dot; }
};

/// Counters of this process.
struct Stats {
  int64_t launches = 0;
  int64_t compiles = 0;    ///< Kernels that were in neither the memory nor the disk cache.
  int64_t live_bytes = 0;  ///< Device memory that onepass has allocated and still uses.
  int64_t plans = 0;       ///< Graphs that no earlier plan could serve.
};

Stats stats();

}  // namespace onepass
