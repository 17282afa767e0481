#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace onepass::cuda {

/// Small pieces of pinned host memory, which kernels reach at the same address.
class MappedCells {
 public:
  static constexpr size_t kBytes = 32;

  /// A zeroed cell, which goes back when it is dropped. A context must be current.
  std::shared_ptr<void> take();

 private:
  std::mutex mutex_;
  std::vector<void*> free_;
};

}  // namespace onepass::cuda
