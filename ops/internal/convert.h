#pragma once

#include "ops/internal/call.h"

namespace onepass::api {

/// Refuses a conversion between real and complex.
void check_convertible(const Call& call, DType from, DType to);

/// Casts `count` elements on the host.
void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count);

}  // namespace onepass::api
