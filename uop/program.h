#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "uop/limits.h"
#include "uop/uop.h"

namespace onepass {

constexpr int64_t kRequestedLocal = -1;
constexpr int kProducerRegisters = 24;
constexpr int kRegistersInThread = 255;  ///< At most, on sm_90.
constexpr int kRegistersInMultiprocessor = 65536;

/// How the blocks of a kernel are built and started. All of it shows in the source, so it is part of a kernel's key.
struct LaunchShape {
  int threads = 1;  ///< Per block; whole warps on a GPU.
  int cluster = 1;  ///< Consecutive blocks that share their shared memory.
  /// The compiler must leave room for this many blocks on a multiprocessor, and need not for more; 0 leaves it free.
  int resident_blocks = 0;
  /// If not 0, the size of the DefineLocal with the Id kRequestedLocal, which the kernel asks for when it is launched.
  int requested_shared_bytes = 0;
  /// Blocks wait for each other through a mailbox, so all must be running at once.
  bool cooperative = false;
  /// A CPU cannot wait: it runs the whole grid this many times instead, and a phase awaits only earlier phases' posts.
  int phases = 1;
  bool wide_index = false;  ///< DType::Index has 64 bits rather than 32.
  /// A block has a warpgroup beyond its `threads`, of which one thread is the producer.
  bool has_producer = false;

  [[nodiscard]] int launched_threads() const { return threads + (has_producer ? kWarpgroupThreads : 0); }
  /// Whether a producer's warpgroup must give up all but kProducerRegisters for the others to have enough.
  [[nodiscard]] bool trades_registers() const { return launched_registers() < kRegistersInThread; }
  /// What each of the `threads` has then.
  [[nodiscard]] int consumer_registers() const {
    const int left = launched_registers() * launched_threads() - kProducerRegisters * kWarpgroupThreads;
    return std::min(left / threads, kRegistersInThread) / 8 * 8;
  }
  /// What each of the `launched_threads` starts with.
  [[nodiscard]] int launched_registers() const {
    return kRegistersInMultiprocessor / (launched_threads() * resident_blocks) / 8 * 8;
  }
};

/// Whether `u` is the Range whose body the producer runs, once, while the block's `threads` go on past its End. It
/// begins with a barrier of the cluster, before which no Mbarrier may be used. The producer passes no other Barrier.
inline bool is_producer_branch(const UOp& u) {
  return u.is(Op::Range) && u.src(0).is(Op::Special) && u.src(0).arg<arg::Special>() == arg::Special::Producer;
}

inline bool is_warpgroup_product(const UOp& u) { return u.is(Op::Wmma) && u.src(1).is(Op::Descriptor); }

/// Whether Stores to this memory count towards a peer's next Delivery.
inline bool is_sent_to(const UOp& u) { return u.is(Op::Peer) && std::holds_alternative<arg::Id>(u.arg()); }

/// One kernel, linearized.
///
/// Every node of `code` follows its sources, except that a loop's Accs come just before its Range, where they take
/// their initial values. The nodes between a Range and its End are the loop's body.
struct Program {
  std::string name;  ///< A C identifier.
  LaunchShape launch;
  /// The DefineGlobal and DefineVar nodes of `code`, in the order of the kernel's arguments. The sizes and values that
  /// they carry belong to one plan, while a compiled kernel serves many.
  std::vector<UOp> params;
  std::vector<UOp> code;

  bool is_member = false;    ///< Of a group: a function that is given the block's number. See renderer/cuda_group.h.
  bool takes_table = false;  ///< It is such a group, and its arguments are the words of one parameter.

  bool lets_next_start = false;  ///< The kernel after it may start early, once all its own blocks have started.
  /// If set, it may start before the kernel ahead of it has ended, and waits for that after this many nodes of `code`.
  /// Outside a CUDA graph that kernel may be anyone's, so it starts early there only if they are none.
  std::optional<size_t> early_nodes;
  /// In a CUDA graph, its mailbox is zeroed only once. Each block counts the launches in a further cell, ahead of the
  /// others, and that count is the flag of what it posts.
  bool counts_launches = false;
};

}  // namespace onepass
