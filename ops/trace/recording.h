#pragma once

#include "replay.h"

namespace onepass {

/// A function that is traced once, and whose graph can then be built again on other tensors. All that is derived from
/// one Recording, such as a result and its gradient, is thus of one function, whatever has happened since to the
/// variables that the code reads.
class Recording {
 public:
  /// Traces `function` as a Replay does. The arrays are row-major, and those of floats require grad.
  Recording(Device device, const std::vector<ArraySpec>& arrays, const std::vector<DType>& numbers,
            const Replay::Function& function);

  [[nodiscard]] const std::vector<ArraySpec>& results() const;

  /// Lazy copies of the borrowed memory that the function reads, which is all that can change from one run to the next.
  [[nodiscard]] Tensors borrowed() const;

  /// What the function returns for the arrays, the numbers, and then tensors in place of those that are `borrowed`.
  /// They may have any strides. It is for use in another trace, since the results may share elements with each other.
  [[nodiscard]] Tensors operator()(const Tensors& arguments) const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace onepass
