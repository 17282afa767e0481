#pragma once

#include <absl/container/flat_hash_set.h>

#include "device/sim/kernel.h"
#include "device/sim/pipeline.h"

namespace onepass::sim {

/// The memory behind an Array.
struct Binding {
  TrackedMemory* memory = nullptr;
  std::shared_ptr<Shadow> shadow;
};

/// What the blocks of one launch have in common.
struct Launch {
  const Kernel& kernel;
  std::span<const Argument> arguments;
  std::vector<Binding> globals;  ///< One per array; those of shared memory are empty.
  Timeline timeline;
  absl::flat_hash_set<const std::byte*> posted_cells;
};

/// The state of a running block. Control flow is uniform, so each instruction runs for all threads before the next.
/// That hides no race: those are judged by the barriers between two accesses, never by which came first here.
/// A producer has a place in the code and registers of its own, and always runs as far ahead as it can.
class Block {
 public:
  explicit Block(Launch& launch);

  /// Becomes block `number`, at its first instruction. `cluster` includes this block.
  void start(int64_t number, std::span<Block> cluster);
  /// Runs until the block exits or has to wait for another. Returns whether it got anywhere.
  bool advance();
  [[nodiscard]] bool has_exited() const { return state_.exited; }
  [[noreturn]] void fail_deadlocked() const;

 private:
  /// One thread at one instruction.
  struct Site {
    const Instruction* instruction = nullptr;
    int64_t block = 0;
    int thread = 0;
  };

  /// What one thread's Fetch is writing.
  struct Flight {
    int array;
    int thread;
    size_t offset;
    int bytes;
  };

  struct State {
    size_t next = 0;  ///< In Kernel::code.
    bool exited = false;
    Stamp interval = 0;
    int arrivals = 0;  ///< At cluster barriers.
    int epoch = 0;     ///< The cluster barriers passed.
    int announcements = 0;
    const Instruction* unawaited = nullptr;  ///< An Announce that AwaitPeers has yet to follow.
    bool peers_started = false;
    Bits sent_bytes = 0;                  ///< Since the last Delivery. As many are sent to this block.
    Site visitor;                         ///< The last peer to touch our shared memory,
    int visitor_epoch = -1;               ///< and when.
    const Instruction* branch = nullptr;  ///< An open Range of one trip, which only some threads take.
    int awaiting_thread = 0;
    int64_t awaited_cell = 0;
    std::vector<std::vector<Flight>> batches{1};  ///< Of Fetches under way, the oldest first. The last is still open.
    PipelineState pipeline;
  };

  // Control, in block.cc. Those that return a bool return false if the block must wait and try again.
  bool run_until(size_t end);
  bool execute(const Instruction& instruction);
  void define(const Instruction& instruction);
  void enter_loop(const Instruction& range);
  bool skips_branch(int thread);
  void update_in_branch(const Instruction& update);
  void repeat_loop(const Instruction& end);
  void shuffle(const Instruction& instruction);
  void fold_warps(const Instruction& instruction);
  bool barrier(const Instruction& instruction, arg::Barrier kind);
  void check_indices(const Instruction& instruction);
  void exit();

  // Memory, in access.cc.
  void transfer(const Instruction& instruction);
  void locate(const Instruction& instruction, int first_lane);
  void update(const Instruction& instruction);
  void fetch(const Instruction& instruction);
  void settle(const Instruction& instruction);
  const Binding& visit(int array, int thread, int64_t rank);
  void post(const Instruction& instruction);
  bool await(const Instruction& instruction);
  std::byte* cell_at(const Target& target, int thread, int64_t cell);
  void raise(const Instruction& instruction);

  // The producer and what it shares with the warpgroups, in pipeline.cc.
  bool start_producer(const Instruction& range);
  void switch_sides();
  bool run_producer();
  void change_turn(bool takes);
  Mbarrier& mbarrier_at(int array, Bits which, int thread);
  void arrive(const Instruction& instruction);
  bool wait(const Instruction& instruction);
  void fetch_box(const Instruction& instruction);
  std::vector<std::byte> read_box(const Instruction& instruction);
  void land(Block& to, const Instruction& instruction, std::span<const std::byte> box);
  void multiply_panels(const Instruction& instruction);
  std::vector<double> read_panels(const Instruction& instruction, int side, int first, int64_t count, int64_t depth);

  Lane lane_of(const Operand& operand, int lane = 0) { return operand.lane(registers_.data(), lane); }
  [[nodiscard]] Site site(int thread) const { return {&kernel_.code[state_.next], number_, thread}; }

  [[noreturn]] void fail_at(const Site& site, const std::string& message) const;
  /// A fault of `thread` at the current instruction.
  template <class... Parts>
  [[noreturn, gnu::noinline]] void fault(int thread, Parts... parts) const {
    fail_at(site(thread), absl::StrCat(parts...));
  }

  Launch& launch_;
  const Kernel& kernel_;
  int threads_;
  int64_t number_ = 0;
  std::span<Block> cluster_;
  State state_;
  std::vector<Bits> registers_;
  std::vector<std::unique_ptr<TrackedMemory>> shared_;
  std::vector<Binding> arrays_;
  std::vector<std::byte*> addresses_;  ///< From `locate`: one per thread, null where the gate is shut.
};

}  // namespace onepass::sim
