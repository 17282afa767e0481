#pragma once

#include <bit>

#include "rewrite/survey.h"
#include "uop/limits.h"

namespace onepass {

/// Layouts that work for the kernel, the most promising first. A choice changes speed, never correctness.
std::vector<RegisterLayout> choose_layouts(const Survey& kernel, const DeviceLimits& limits);

/// What each kind of device would like, in the same order. These need neither cover the kernel nor fit the device.
std::vector<RegisterLayout> gpu_layouts(const Survey& kernel, const DeviceLimits& limits);
std::vector<RegisterLayout> cpu_layouts(const Survey& kernel, const DeviceLimits& limits);

inline int64_t ceil_pow2(int64_t n) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n))); }
/// At least 1.
inline int64_t floor_pow2(int64_t n) {
  return n < 1 ? 1 : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(n)));
}

}  // namespace onepass
