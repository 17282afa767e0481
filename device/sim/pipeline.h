#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <vector>

#include "uop/scalar.h"

namespace onepass::sim {

/// For each warp of a cluster, by its block's rank and its number: how many of its batches of Wmmas are known to be
/// finished.
using Progress = absl::flat_hash_map<std::pair<int64_t, int>, int64_t>;

/// What happened before a phase of an Mbarrier ended, and so before a Wait for that returns.
struct News {
  std::vector<size_t> lines;  ///< Of shared memory, that have landed.
  Progress progress;

  void add(const News& more);
};

struct Mbarrier {
  int64_t phase = 0;
  int arrivals = 0;
  int64_t awaited_bytes = 0;  ///< Negative while more have landed than were announced.
  News of_this_phase;
  News of_ended_phases;

  void end_phase_at(int all_arrivals);
};

/// Copies and products are carried out at once. But a line counts as on its way until the warpgroups have waited for
/// it, and as being read until the producer has heard from every warp that the batch which read it is finished.
struct PipelineState {
  struct Line {
    bool has_landed = false;
    int64_t read_in_batch = 0;  ///< Batches count from 1.
  };

  void finish(int64_t under_way) {
    ended_batches = last_batch;
    finished_batches = std::max(finished_batches, ended_batches - under_way);
  }
  [[nodiscard]] bool has_lines_on_their_way() const {
    return std::ranges::any_of(lines, [](const auto& line) { return !line.second.has_landed; });
  }

  bool is_producing = false;
  bool in_producer = false;
  size_t other_next = 0;  ///< Of the side that is not running.
  std::vector<Bits> other_registers;

  absl::flat_hash_map<std::pair<int, Bits>, Mbarrier> mbarriers;  ///< By array and number.
  absl::flat_hash_map<size_t, Line> lines;                        ///< Those that a FetchBox has written.
  int64_t last_batch = 0;                                         ///< That has a Wmma.
  int64_t ended_batches = 0;
  int64_t finished_batches = 0;
  Progress known_to_producer;
  bool has_turn = false;
};

}  // namespace onepass::sim
