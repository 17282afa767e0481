#pragma once

#include <vector>

#include "rewrite/kernel/frame.h"

namespace onepass {

/// A vector that many rows of a product read may be normalised first, as by `rms_norm` or `softmax`. On a GPU it is
/// then cheaper for each row to do that again than to wait for a kernel of a few blocks.
///
/// Gives the nodes from `u` down to its reductions, and the elementwise ones from there down to what they reduce. It
/// gives none unless the rows of `u` are such vectors, and worth computing again in a kernel with this frame.
std::vector<UOp> small_norm_in(const UOp& u, const Frame& frame);

}  // namespace onepass
