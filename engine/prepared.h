#pragma once

#include <vector>

#include "device/runtime.h"

/// A traced function's graph is built on stand-ins, leaves that have no value. It cannot be realized, but it can be
/// prepared once and then run on any arguments.
namespace onepass::engine {

class Graphs;
class Plan;

/// For an array whose memory starts `misalignment` bytes past a multiple of 16.
inline UOp array_stand_in(DType dtype, Dims shape, int misalignment) {
  return {Op::DefineGlobal, dtype, std::move(shape), {}, arg::Global{arg::Global::Use::Read, 0, misalignment}};
}
inline UOp number_stand_in(DType dtype) { return {Op::DefineGlobal, dtype, {}}; }

inline bool is_stand_in(const UOp& u) { return u.is(Op::DefineGlobal); }
inline bool is_array_stand_in(const UOp& u) { return std::holds_alternative<arg::Global>(u.arg()); }

/// Whether `u` depends on a stand-in.
bool is_traced(const UOp& u);

/// The plan of a graph over stand-ins. Several threads may run it at once.
class Prepared {
 public:
  using Memories = std::span<const std::shared_ptr<Memory>>;

  /// What one run is given.
  struct Run {
    Memories arrays;
    std::span<const Bits> numbers;
    Memories results;  ///< Aligned to 16 bytes. Like the arrays that are written, they overlap nothing.
    void* workspace = nullptr;
    Memory* record = nullptr;     ///< For all of its faults. If null, they go to the calling thread's.
    bool writes_tensors = false;  ///< Other threads may be using an array that is written.
  };

  /// `roots` are distinct nodes that nobody else holds, over the stand-ins `arrays` and `numbers`: the results, and
  /// then at most one Assign to each array. Copies, and Assigns to Buffers, are carried out now.
  Prepared(std::span<const UOp> roots, const UOps& arrays, const UOps& numbers, Device device);

  [[nodiscard]] int64_t workspace_bytes() const;
  /// Whether it checks any data.
  [[nodiscard]] bool may_fault() const;
  /// The borrowed memory that it reads besides its arrays.
  [[nodiscard]] std::vector<std::shared_ptr<Memory>> borrowed() const;

  /// Writes each result, row-major, and carries out the Assigns.
  void run(const Run& run) const;

 private:
  struct Binding {
    int slot;
    int64_t index;  ///< Of the stand-in.
  };

  std::shared_ptr<Plan> plan_;
  std::shared_ptr<Graphs> graphs_;
  std::vector<UOp> buffers_;  ///< By slot, and null for a stand-in. While they are held, no `assign` changes them.
  UOps borrowed_;
  std::vector<Bits> scalars_;
  std::vector<Binding> arrays_;
  std::vector<Binding> numbers_;
};

}  // namespace onepass::engine
