#pragma once

#include "rewrite/lower/lower.h"
#include "rewrite/product/strip.h"

namespace onepass {

/// `layout` is one that tiling.h gave.
Lowered lower(const Product& product, const RegisterLayout& layout, const DeviceLimits& limits);

// What `lower` picks from. Each gives the sink and the shape of the launch.
Lowered lower_for_gpu(const BlockTile& tile, const DeviceLimits& limits);
Lowered lower_for_cpu(const BlockTile& tile);

}  // namespace onepass
