#pragma once

#include "ops/internal/call.h"
#include "ops/random.h"

namespace onepass::api {

/// The int64 key that a call draws with: its seed, or else the next of the process.
UOp key_of(Call& call, Device device, const Seed& seed);
/// A number in [0, 1) for each counter. See `rand`.
UOp uniform(const UOp& counter, const UOp& key, DType dtype);

}  // namespace onepass::api
