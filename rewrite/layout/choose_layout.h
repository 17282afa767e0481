#pragma once

#include "rewrite/kernel/survey.h"
#include "uop/limits.h"

namespace onepass {

/// Layouts that work for the kernel, the most promising first. A choice changes speed, never correctness.
std::vector<RegisterLayout> choose_layouts(const Survey& kernel, const DeviceLimits& limits);

/// What each kind of device would like, in the same order. These need neither cover the kernel nor fit the device.
std::vector<RegisterLayout> gpu_layouts(const Survey& kernel, const DeviceLimits& limits);
std::vector<RegisterLayout> cpu_layouts(const Survey& kernel, const DeviceLimits& limits);

}  // namespace onepass
