#pragma once

#include "rewrite/kernel/survey.h"

namespace onepass {

/// Empty if the kernel's nested reductions are too shallow to gain by it, or their operands cannot share one memory.
std::optional<Staging> find_staging(const Survey& kernel, const DeviceLimits& limits);

/// The two factors of a reduction that adds up their products; empty for any other.
UOps factors_of(const UOp& reduction);

}  // namespace onepass
