#pragma once

#include <set>

#include "engine/capture.h"
#include "engine/forms.h"
#include "engine/report.h"
#include "rewrite/kernel/fuse.h"
#include "rewrite/lower/lower.h"

/// The compiler's passes, in order. Call them inside a Sharing.
namespace onepass::engine {

/// Expands, simplifies, fuses, merges and splits.
Schedule schedule(const Template& graph, const DeviceLimits& limits);

/// One launch as source code, with what it takes to start it.
struct Compiled {
  KernelInfo info;
  Program program;
  int64_t blocks = 0;
  int64_t mailbox_cells = 0;
  std::optional<Numbering> numbering;  ///< Without one, the program has the call's own numbers.
  std::set<int> reads;                 ///< Slots.
  std::set<int> writes;
  size_t number = 0;              ///< Of its kernel in the schedule.
  int64_t temporary_bytes = 0;    ///< Of those that it writes.
  std::optional<Kernel> untuned;  ///< Set if it should be timed against other layouts before its first run.

  // For a group. See renderer/cuda_group.h.
  std::vector<Compiled> members;
  std::vector<Bits> table;  ///< Up to the arguments.
  size_t table_words = 0;
};

/// Lays out, lowers, linearizes and renders. The kernel's hint, if it has a layout, overrules the chooser.
/// It has a Sharing of its own, so any thread may call it.
Compiled compile(const Kernel& kernel, const DeviceLimits& limits);

/// What a plan launches.
struct Launches {
  std::vector<Compiled> all;
  bool form_graph = false;  ///< They are made to run as one CUDA graph.
};

/// Compiles the kernels of `graph` side by side, and joins those that can be launched together.
Launches compile(const Template& graph, const Schedule& schedule, Runtime& runtime);

}  // namespace onepass::engine
