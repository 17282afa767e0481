#pragma once

#include "engine/compile.h"

namespace onepass::engine {

/// What one call gives a plan: a memory for each slot, and the user's scalars.
struct Bindings {
  absl::InlinedVector<std::shared_ptr<Memory>, 6> slots;
  absl::InlinedVector<Bits, 6> scalars;
  Memory* fault_word = nullptr;  ///< The device's, unless this call has its own.
};

/// One loaded kernel, and where each of its arguments comes from.
class Step {
 public:
  /// Compiles the kernel, unless the cache has it.
  Step(Runtime& runtime, Compiled compiled);

  [[nodiscard]] const KernelInfo& info() const { return info_; }
  /// Null unless the kernel's blocks write to each other. Each launch needs one of its own.
  [[nodiscard]] std::shared_ptr<Memory> new_mailbox() const;
  void launch(const Bindings& bindings, Memory* mailbox) const;

 private:
  struct Source {
    enum class Kind : uint8_t { Slot, Scalar, Literal, Mailbox, FaultWord };
    Kind kind;
    Bits value = 0;
  };

  Runtime* runtime_;
  std::shared_ptr<Executable> executable_;
  std::vector<Source> sources_;
  int64_t blocks_;
  int64_t mailbox_cells_;
  KernelInfo info_;
};

/// How many kernels this process has launched.
int64_t launch_count();

}  // namespace onepass::engine
