#pragma once

#include "rewrite/kernel/survey.h"
#include "uop/limits.h"

namespace onepass {

/// Layouts that work for the kernel, the most promising first. A choice changes speed, never correctness. A kernel that
/// is not plain may have none.
std::vector<RegisterLayout> choose_layouts(const Survey& kernel, const DeviceLimits& limits);

/// The same, unless the kernel has a pinned layout.
std::vector<RegisterLayout> layouts_for(const Survey& kernel, const DeviceLimits& limits);

/// What each kind of device would like, in the same order. These need neither cover the kernel nor fit the device.
std::vector<RegisterLayout> gpu_layouts(const Survey& kernel, const DeviceLimits& limits);
std::vector<RegisterLayout> cpu_layouts(const Survey& kernel, const DeviceLimits& limits);
std::vector<RegisterLayout> staged_layouts(const Survey& kernel, const DeviceLimits& limits);
std::vector<RegisterLayout> chain_layouts(const Survey& kernel, const DeviceLimits& limits);
/// For a GPU's kernel with a depth that is not staged, and for one with reductions along its rows.
std::vector<RegisterLayout> nested_layouts(const Survey& kernel, const DeviceLimits& limits);
std::vector<RegisterLayout> crossing_layouts(const Survey& kernel, const DeviceLimits& limits);
/// For a plain kernel that `follows_keys`, on any device.
std::vector<RegisterLayout> keyed_layouts(const Survey& kernel, const DeviceLimits& limits);

/// How many steps of a depth that is not staged a thread takes without a loop.
int64_t unrolled_depth(const Survey& kernel);

}  // namespace onepass
