#pragma once

#include "rewrite/kernel/survey.h"

/// A product with a fixed Grouping takes tensor cores even for a few rows, and may not split its depth to fill a GPU.
/// So each warp has the narrowest tile that there is, and a long ring of stages keeps enough bytes in flight.
namespace onepass {

/// Whether a kernel is such a product, with no more rows than one matrix instruction takes.
bool is_thin(const Survey& kernel);

std::vector<RegisterLayout> thin_layouts(const Survey& kernel, const DeviceLimits& limits);

/// How many stages a thin kernel has in its ring.
int64_t thin_stages(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits);

/// How far a stage of any staged kernel reaches along an axis: as far as its tile, except that a thin one leaves out
/// rows that do not exist.
int64_t stage_extent(const RegisterLayout& layout, const Survey& kernel, int axis);
int64_t elements_in_stage(const Staging::Factor& factor, const RegisterLayout& layout, const Survey& kernel);

}  // namespace onepass
