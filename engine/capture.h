#pragma once

#include <absl/container/flat_hash_map.h>

#include <tuple>
#include <vector>

#include "engine/faults.h"
#include "uop/digest.h"

namespace onepass::engine {

/// Whether ONEPASS_BATCH_INVARIANT says so.
bool is_always_batch_invariant();

/// A graph over argument slots, with nothing in it that belongs to one call. The inputs' slots come first.
struct Template {
  Device device;
  std::vector<UOp> outputs;  ///< An Assign to the slot of each.
  int inputs = 0;
  /// For each output, the slot whose memory it takes over; -1 if it gets new memory. See engine/writes.h.
  std::vector<int> overwrites;
  /// For each Check that was captured, its record. Equal ones share a record, so that they are still one node.
  std::vector<int> records;
  bool is_replayed = false;  ///< It is over stand-ins.
  bool is_batch_invariant = false;

  /// The slot whose memory `slot` has: an input that it overwrites, or itself.
  [[nodiscard]] int memory_of(int slot) const;
};

/// One walk over a user's graph, which splits it into a key, the same for every call that one plan can serve, and the
/// buffers and scalars of this call. It points into the graph, and so is valid while the graph's lock is held.
class Capture {
 public:
  /// Replaces what was captured before, keeping the allocations.
  void run(std::span<const UOp> roots, Device device);

  [[nodiscard]] Digest key() const { return Digest::of(words_); }
  /// The Buffer nodes, by slot. A Copy that is still to be carried out counts as one, and is among `copies` too.
  [[nodiscard]] const std::vector<const UOp*>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<const UOp*>& copies() const { return copies_; }
  /// The roots that are not buffers yet, and every Assign to an input.
  [[nodiscard]] const std::vector<const UOp*>& outputs() const { return outputs_; }
  [[nodiscard]] const std::vector<Bits>& scalars() const { return scalars_; }
  [[nodiscard]] bool assigns() const { return assigns_; }
  /// The stand-ins of prepared.h, each with its slot among the inputs or the scalars.
  [[nodiscard]] const std::vector<std::pair<const UOp*, int>>& stand_ins() const { return stand_ins_; }

  /// For each input, whether anything can still read it once the outputs have let go of their sources.
  [[nodiscard]] std::vector<bool> outliving_inputs() const;
  /// Whether there is a Check, or an input that may have been computed from bad data.
  [[nodiscard]] bool may_fault() const { return may_fault_; }
  /// Whether an input is in memory that another library may write to.
  [[nodiscard]] bool reads_shared() const { return reads_shared_; }
  /// The taint of each output, given one for each Check.
  [[nodiscard]] std::vector<TaintPtr> output_taints(std::span<const TaintPtr> checks) const;
  /// Call it inside a Sharing.
  [[nodiscard]] Template to_template() const;

 private:
  struct Entry {
    const UOp* node;
    int slot = -1;  ///< Among the inputs or, for a scalar, the scalars.
    bool is_output = false;
  };
  struct Visit {
    const UOp* node;
    size_t next_source;
  };

  int record(const UOp& u);
  void add_output(int position);
  [[nodiscard]] int position(const UOp& u) const { return positions_.at(u.identity()); }

  Device device_;
  std::vector<Entry> entries_;  // Sources first.
  absl::flat_hash_map<const void*, int> positions_;
  absl::flat_hash_map<std::tuple<Bits, DType, arg::Var::Role>, int> scalar_slots_;
  std::vector<Visit> path_;
  Words words_;
  std::vector<const UOp*> inputs_;
  std::vector<const UOp*> copies_;
  std::vector<const UOp*> outputs_;
  std::vector<Bits> scalars_;
  std::vector<std::pair<const UOp*, int>> stand_ins_;
  bool assigns_ = false;
  bool has_traced_writes_ = false;
  bool shows_scopes_ = false;  // Otherwise graphs that differ only in their scopes share a plan.
  bool is_batch_invariant_ = false;
  bool may_fault_ = false;
  bool reads_shared_ = false;
};

}  // namespace onepass::engine
