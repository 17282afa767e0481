#pragma once

#include "ops/tensor.h"

namespace onepass::api {

/// Bools that are true with the chance `keep`, rounded to a multiple of 2^-16. Each depends on its row-major position
/// and on `seed`, a 0-d int64 tensor, alone. They take a quarter of the work that `rand(shape) < keep` does.
Tensor dropout_mask(const Tensor& seed, const Shape& shape, double keep);

}  // namespace onepass::api
