#pragma once

#include <absl/container/node_hash_map.h>
#include <absl/functional/function_ref.h>

#include <vector>

#include "uop/uop.h"

namespace onepass {

/// Passes hold on to what they know of one node while they add another, so values must not move when the map grows.
template <class T>
using UOpMap = absl::node_hash_map<UOp, T>;

/// Every node under `roots`, once, after its sources and in their order.
std::vector<UOp> toposort(std::span<const UOp> roots);
inline std::vector<UOp> toposort(const UOp& root) { return toposort({&root, 1}); }
/// The same, without looking beneath the nodes that `is_leaf` accepts.
std::vector<UOp> toposort(std::span<const UOp> roots, absl::FunctionRef<bool(const UOp&)> is_leaf);

/// The nodes that `keep` accepts, in order.
UOps filter(std::span<const UOp> nodes, absl::FunctionRef<bool(const UOp&)> keep);

/// Rebuilds a graph from its leaves up. `rebuild` gets each old node with its new sources.
UOps transform(std::span<const UOp> roots, absl::FunctionRef<UOp(const UOp& old, UOps src)> rebuild);

}  // namespace onepass
