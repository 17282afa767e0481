#pragma once

#include <string>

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
  /// The primary context must be current.
  [[nodiscard]] DeviceLimits limits() const;
};

}  // namespace onepass::cuda
