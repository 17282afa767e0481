#pragma once

#include "rewrite/layout/prefetch.h"
#include "uop/limits.h"
#include "uop/program.h"

namespace onepass {

/// `layout`, grown to cover the kernel: by the loop along an axis that is reduced, and by the grid along the others.
RegisterLayout cover(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);
/// Why a layout that covers the kernel cannot work for it on this device; empty if it can.
std::string refusal(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);
/// A layout that a user asked for, made to cover the kernel. Throws, with the reason, if it cannot work.
RegisterLayout fit_pinned(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);

/// The axis along which the kernel must be `split` to have this layout, with a part for each step of its grid there.
std::optional<int> axis_to_split(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);

int64_t block_count(const RegisterLayout& layout, const Survey& kernel);
LaunchShape launch_shape(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);
Vectors vectors_of(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);
std::optional<Prefetch> prefetch_of(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);

}  // namespace onepass
