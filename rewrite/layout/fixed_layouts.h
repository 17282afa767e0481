#pragma once

#include "rewrite/kernel/survey.h"

/// Layouts for reductions and scans with a fixed Grouping. The digits of the elements follow from their number alone.
/// Each digit is full before the next begins, so whole vectors of zeros at the end of a row do not change its sum
/// either.
namespace onepass {

std::vector<RegisterLayout> fixed_layouts(const Survey& kernel, const DeviceLimits& limits);

/// Among how many blocks a row of this length is reduced. On a GPU, a second kernel then merges their states.
int64_t fixed_parts(Grouping grouping, int64_t length, const DeviceLimits& limits);

}  // namespace onepass
