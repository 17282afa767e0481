#pragma once

#include "uop/combiner.h"

/// Kernels merge states in any order, and pad them with the identity. These try a user's combiner on a few states, on
/// the host, to find the combiners that need more care.
namespace onepass::api {

/// `combiner`, unless merging the identity gives NaN, as `inf - inf` or `0 / 0` do. Then one that skips the identity.
CombinerPtr safe_at_identity(const CombinerPtr& combiner);

/// Whether two states were found whose merge depends on their order, by more than rounding.
bool depends_on_order(const Combiner& combiner);

}  // namespace onepass::api
