#pragma once

#include <absl/container/flat_hash_set.h>

#include <set>

#include "rewrite/cost.h"
#include "rewrite/kernel/fuse.h"

namespace onepass {

inline bool is_reduction(const UOp& u) { return u.is(Op::ReduceAxis) || u.is(Op::ScanAxis) || is_selection(u.op()); }

/// A tensor graph, and how much of it kernels have taken.
class Worklist {
 public:
  struct Node {
    UOp u;
    uint64_t buffers = 0;  ///< The inputs beneath it, a bit for each slot modulo 64.
    int waiting = 0;       ///< Uses by nodes that some kernel has yet to compute.
    int family = 0;        ///< Of an output. See families.h.
    UOp home;              ///< The buffer that it must be written to, if any.
    /// The rounded matrix product that is its only large operand, if there is one, and its cost from there.
    UOp product;
    int cost_from_product = 0;

    /// Whether that product would be less to store, with little to compute again.
    [[nodiscard]] bool is_cheap_from_product() const {
      return product && size_of(product.dtype()) < size_of(u.dtype()) && cost_from_product <= cost::kTripToMemory;
    }
  };

  /// Its temporaries are added to `schedule`.
  Worklist(std::span<const UOp> outputs, Schedule& schedule, bool is_for_gpu);

  /// Sources have lower numbers.
  [[nodiscard]] int id(const UOp& u) const { return ids_.at(u); }
  const Node& operator[](int id) const { return nodes_[id]; }
  /// The nodes that need a kernel and that no kernel still to be built reads, the latest first.
  [[nodiscard]] const auto& ready() const { return ready_; }

  /// See recompute.h.
  [[nodiscard]] bool is_recomputed(const UOp& u) const { return recomputed_.contains(u); }

  /// Leaves a node to an earlier kernel.
  void defer(int id);
  /// Records that the last kernel to need a node has computed it.
  void retire(int id);

  /// A Param that no other kernel has, so that what is built on it shares no node, and so no origin, with theirs.
  UOp new_placeholder(DType dtype) { return {Op::Param, dtype, {}, {}, arg::Id{placeholders_++}}; }

  /// `undo` takes back all that has happened since the last `commit`.
  void commit();
  void undo();

  const bool is_for_gpu;

 private:
  struct Change {
    int id;
    Node node;
    bool was_ready;
  };

  void link(Node& node);
  Node& change(int id);

  Schedule& schedule_;
  std::vector<Node> nodes_;
  UOpMap<int> ids_;
  absl::flat_hash_set<UOp> recomputed_;
  std::set<int, std::greater<>> ready_;
  std::vector<Change> changes_;
  size_t committed_temporaries_ = 0;
  int64_t placeholders_ = 0;
};

/// Whether an element of `u` takes more than this many instructions. Broadcast operands do not count, and any
/// reduction but a shallow one for all pairs does take more.
bool takes_longer(const UOp& u, int instructions);

}  // namespace onepass
