#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "uop/uop.h"

namespace onepass {

/// A value that requires grad, as the tensor that holds it sees it. `grad` finds its inputs by this, since a value
/// may have several nodes: see `UOp::stand_for`.
struct Claim {
  /// Whether a tensor still holds it, so that a gradient can be asked for.
  [[nodiscard]] bool is_live() const { return holders > 0; }

  std::atomic<int> holders = 0;
  std::atomic<bool> is_leaf = false;
  std::atomic<bool> is_updated = false;  ///< It was marked, and an assign has replaced it.
};

/// What lies beneath a node on the tape. Nodes that were summarised together share one, so it may say too much.
struct Past {
  std::vector<std::shared_ptr<Claim>> claims;  ///< Sorted. They were live when it was made.
  bool has_update = false;                     ///< Whether another had been updated by then.
};

/// What few nodes of a user's graph have. It needs the graph's lock.
struct Notes {
  std::shared_ptr<Claim> claim;
  std::shared_ptr<const Past> past;
  bool is_freed = false;         ///< The node is a leaf in the place of `past`, which no gradient can pass.
  bool is_for_capture = false;   ///< It is an Assign that was written while a CUDA graph was being captured.
  std::vector<WeakUOp> readers;  ///< Of a node that `is_watched`: what users have built on it, oldest first.
};

/// `toposort` along other edges than those to a node's sources. `beneath` is called once for each node.
std::vector<UOp> toposort_along(const UOps& roots, absl::FunctionRef<UOps(const UOp&)> beneath);

}  // namespace onepass
