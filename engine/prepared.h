#pragma once

#include <vector>

#include "device/runtime.h"

/// A traced function's graph is built on stand-ins, leaves that have no value. It cannot be realized, but it can be
/// prepared once and then run on any arguments.
namespace onepass::engine {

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

  /// `roots` are distinct nodes that nobody else holds, over the stand-ins `arrays` and `numbers`. Copy and Assign
  /// nodes beneath them are carried out now.
  Prepared(std::span<const UOp> roots, const UOps& arrays, const UOps& numbers, Device device);

  [[nodiscard]] int64_t workspace_bytes() const;

  /// Writes each root, row-major, to one of `results`, which are aligned to 16 bytes and overlap nothing.
  /// `workspace` may be null. Throws if a kernel that has finished by now has met bad data.
  void run(Memories arrays, std::span<const Bits> numbers, Memories results, void* workspace) const;

 private:
  struct Binding {
    int slot;
    int64_t index;  ///< Of the stand-in.
  };

  Device device_;
  std::shared_ptr<Plan> plan_;
  std::vector<UOp> buffers_;  ///< By slot, and null for a stand-in. While they are held, no `assign` changes them.
  std::vector<Bits> scalars_;
  std::vector<Binding> arrays_;
  std::vector<Binding> numbers_;
};

}  // namespace onepass::engine
