#pragma once

#include "rewrite/kernel/index_pattern.h"

namespace onepass {

/// Wide instructions for an access whose lanes are not simply neighbours in memory: a slice with a step, interleaved
/// tensors, or the vectors of several rows of a transpose. Each window is `width` consecutive elements.
struct Windows {
  struct Place {
    int window;
    int lane;
  };

  /// The fewest that serve; none if they would be no fewer than the elements.
  static std::optional<Windows> of(const UOp& access, const IndexPattern& pattern, int lanes, bool gpu);

  /// The vectors of the pattern, from the contents of the windows.
  [[nodiscard]] UOps to_vectors(const UOps& windows, int lanes) const;
  [[nodiscard]] UOps from_vectors(const UOps& vectors) const;

  int width;
  std::vector<int64_t> starts;  ///< From the pattern's first lane.
  std::vector<Place> places;    ///< Of each lane of the pattern.
};

}  // namespace onepass
