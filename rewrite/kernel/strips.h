#pragma once

#include "rewrite/kernel/fuse.h"
#include "uop/limits.h"

namespace onepass {

/// Bounds the memory of a huge matrix that passes from one product to others, as the gradient of a model's logits does.
/// Its writer and its readers take it one strip after another. A reader that sums across the strips carries its sums
/// from each to the next. A plan that writes in place is left as it is.
void cut_into_strips(Schedule& plan, const DeviceLimits& limits);

}  // namespace onepass
