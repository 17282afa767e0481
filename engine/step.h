#pragma once

#include "engine/compile.h"

namespace onepass::engine {

class Graphs;

/// What one call gives a plan: a memory for each slot, which the caller keeps alive, and the user's scalars.
struct Bindings {
  absl::InlinedVector<Memory*, 12> slots;
  absl::InlinedVector<Bits, 6> scalars;
  absl::InlinedVector<Memory*, 2> records;  ///< Where the Checks write. See engine/faults.h.
  std::byte* workspace = nullptr;  ///< Null, or the caller's memory of `Plan::workspace_bytes`, aligned to 16 bytes.
  Graphs* graphs = nullptr;        ///< Those of a replay.
};

/// One loaded kernel, and where each of its arguments comes from.
class Step {
 public:
  struct Source {
    enum class Kind : uint8_t { Slot, Scalar, Literal, Mailbox, Record };
    Kind kind;
    Bits value = 0;
    bool is_written = false;
  };

  /// Compiles the kernel, unless the cache has it.
  Step(Runtime& runtime, Compiled compiled);

  [[nodiscard]] const KernelInfo& info() const { return info_; }
  [[nodiscard]] const std::shared_ptr<Executable>& executable() const { return executable_; }
  [[nodiscard]] int64_t blocks() const { return blocks_; }
  [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }
  /// 0 unless the kernel's blocks write to each other. Each launch needs a mailbox of its own.
  [[nodiscard]] size_t mailbox_bytes() const { return mailbox_cells_ * sizeof(uint64_t); }
  /// Null if it needs none.
  [[nodiscard]] std::shared_ptr<Memory> new_mailbox() const;
  void launch(const Bindings& bindings, Memory* mailbox) const;

 private:
  void add_sources(const Compiled& compiled);
  void start(const Bindings& bindings, Memory* mailbox) const;

  Runtime* runtime_;
  std::shared_ptr<Executable> executable_;
  std::vector<Source> sources_;
  std::vector<Step> members_;  ///< Of a group on the simulator, which runs programs rather than source.
  int64_t blocks_;
  int64_t mailbox_cells_;
  KernelInfo info_;
};

void count_launches(int64_t count);
/// How many kernels this process has launched.
int64_t launch_count();

}  // namespace onepass::engine
