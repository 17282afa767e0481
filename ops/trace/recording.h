#pragma once

#include "ops/trace/replay.h"

namespace onepass::api {

/// A graph that was traced once, and can be built again on other tensors. All that is derived from one Recording, such
/// as a result and its gradient, is thus of one function, whatever has happened since to the variables that it read.
class Recording {
 public:
  /// The graph from `parameters`, which are stand-ins of a Tracing, to `results`.
  Recording(Device device, const Tensors& parameters, const Tensors& results);

  [[nodiscard]] const std::vector<ArraySpec>& results() const;

  /// For each parameter, whether a result is computed from it.
  [[nodiscard]] std::vector<bool> reads() const;
  /// The parameters that the gradient of a result reaches.
  [[nodiscard]] std::vector<int> gradient_targets(size_t result) const;

  /// Lazy copies of the borrowed memory that the graph reads, which is all that can change from one run to the next.
  [[nodiscard]] Tensors borrowed() const;

  /// The results for these values of the parameters, followed by tensors in place of those that are `borrowed`. One for
  /// a row-major parameter may have any strides; any other must be a stand-in with the strides that were traced.
  /// It is for use in another trace, since the results may share elements with each other.
  [[nodiscard]] Tensors operator()(const Tensors& arguments) const;

  /// The same graph, with further results: what its gradients with respect to these parameters should read rather than
  /// compute again, such as the statistics of rows. See `reading_saved`.
  [[nodiscard]] Recording saving(const std::vector<int>& parameters) const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// `gradients`, reading each of `saved` in place of the tensor of `statistics` that holds the same values.
Tensors reading_saved(const Tensors& gradients, const Tensors& statistics, const Tensors& saved);

}  // namespace onepass::api
