#pragma once

#include "ops/tensor.h"

/// What `grad` does to its own backward passes, for one that another library has derived.
namespace onepass::api {

/// The sum of two float32 gradients. Where one is a product, that is not rounded first.
Tensor add_gradients(const Tensor& a, const Tensor& b);

/// Lets sums of equally many elements, which nothing has realized yet, share a pass over them.
void share_passes(const Tensors& sums);

}  // namespace onepass::api
