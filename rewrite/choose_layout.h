#pragma once

#include "rewrite/survey.h"
#include "uop/limits.h"

namespace onepass {

/// Layouts that work for the kernel, the most promising first. A choice changes speed, never correctness.
std::vector<RegisterLayout> choose_layouts(const Survey& kernel, const DeviceLimits& limits);

}  // namespace onepass
