#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "uop/uop.h"

namespace onepass::api {

/// A node, as it can be read without the graph's lock.
struct TapeEntry {
  /// Whether the gradient of the node goes on to that source of its definition.
  [[nodiscard]] bool flows_to(size_t i) const { return node.flows_to(i) && definition.src(i).requires_grad(); }

  UOp node;
  UOp definition;
};

/// All that a gradient reaches from `roots`, sources first.
std::vector<TapeEntry> tape_of(const UOps& roots);

/// If `root` no longer leads to a marked node, it stops requiring grad and lets go of its past. The nodes there are
/// left as they are, since other tensors may have them.
void trim_tape(const UOp& root);

/// `toposort` along other edges than those to a node's sources. `beneath` is called once for each node.
std::vector<UOp> toposort_along(const UOps& roots, absl::FunctionRef<UOps(const UOp&)> beneath);

}  // namespace onepass::api
