#pragma once

#include <string>
#include <vector>

#include "device/cuda/driver.h"
#include "uop/limits.h"

namespace onepass::cuda {

/// The largest cluster that a kernel may have without asking.
constexpr int kPortableCluster = 8;

/// A GPU that onepass can run on.
struct Gpu {
  int index;
  std::string name;
  int sm;  ///< The compute capability, such as 90.

  /// Throws, saying why, if GPU number `index` is missing or will not do. It creates no context.
  static Gpu find(int index);

  /// Retains it for good.
  [[nodiscard]] Context primary_context() const;
  /// How many of its multiprocessors run the kernels of `context`. A green context has only some.
  [[nodiscard]] int multiprocessors(Context context) const;
  /// What the kernels of `context` may use.
  [[nodiscard]] DeviceLimits limits(Context context) const;
  /// The numbers of the other GPUs that can reach its memory.
  [[nodiscard]] std::vector<int> peers() const;
};

}  // namespace onepass::cuda
