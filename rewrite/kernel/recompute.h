#pragma once

#include <absl/container/flat_hash_set.h>

#include "uop/uop.h"

namespace onepass {

/// The results of shallow products, and the elementwise work on them, that each of their readers had better compute
/// again than load. They lead to a chain, and to nothing but chains and reductions, so they need never be stored. The
/// scores in the backward pass of attention are such.
absl::flat_hash_set<UOp> recomputed_pairs(const std::vector<UOp>& nodes, bool is_for_gpu);

}  // namespace onepass
