#pragma once

#include "rewrite/kernel/kernel.h"

namespace onepass {

struct Schedule {
  std::vector<Kernel> kernels;       ///< In an order in which they can run.
  std::vector<int64_t> temporaries;  ///< The bytes of each buffer that only passes between kernels.
};

/// Cuts an expanded tensor graph into kernels. Every output is an Assign to a DefineGlobal, whose slots end before
/// `first_temporary`.
Schedule fuse(std::span<const UOp> outputs, int first_temporary);

}  // namespace onepass
