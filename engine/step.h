#pragma once

#include "engine/compile.h"

namespace onepass::engine {

/// What one call gives a plan: a memory for each slot, and the user's scalars.
struct Bindings {
  absl::InlinedVector<std::shared_ptr<Memory>, 6> slots;
  absl::InlinedVector<Bits, 6> scalars;
  absl::InlinedVector<Memory*, 2> records;  ///< Where the Checks write. See engine/faults.h.
  std::byte* workspace = nullptr;  ///< Null, or the caller's memory of `Plan::workspace_bytes`, aligned to 16 bytes.
};

/// One loaded kernel, and where each of its arguments comes from.
class Step {
 public:
  /// Compiles the kernel, unless the cache has it.
  Step(Runtime& runtime, Compiled compiled);

  [[nodiscard]] const KernelInfo& info() const { return info_; }
  /// 0 unless the kernel's blocks write to each other. Each launch needs a mailbox of its own.
  [[nodiscard]] size_t mailbox_bytes() const { return mailbox_cells_ * sizeof(uint64_t); }
  /// Null if it needs none.
  [[nodiscard]] std::shared_ptr<Memory> new_mailbox() const;
  void launch(const Bindings& bindings, Memory* mailbox) const;

 private:
  struct Source {
    enum class Kind : uint8_t { Slot, Scalar, Literal, Mailbox, Record };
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
