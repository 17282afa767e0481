#pragma once

#include "rewrite/kernel/index_pattern.h"
#include "uop/limits.h"
#include "uop/tensor_core.h"

namespace onepass {

/// How the operands of a kernel's nested reductions pass through shared memory, a tile of each at a time.
struct Staging {
  /// A value that varies along the depth, but not along both the rows and the elements; or, in a chain, one that varies
  /// along the elements and the width.
  struct Factor {
    UOp value;
    int side;       ///< kRows, kElements or kWidth.
    int summed;     ///< kDepth; or kElements, if its side is kWidth.
    int64_t terms;  ///< Its extent along that axis, past which it is 0.
    int along;      ///< Which of those two axes it has neighbours in memory on.
    int lanes;      ///< How many of them a GPU's thread takes at once. An edge never falls among those.
    bool fetched;   ///< They go to shared memory as they are, without passing through registers.
    /// If its tiles are boxes that TMA can copy: the digits of its address, first `along`, then its other axis, and
    /// then those of the batch.
    Index::Terms box;
    std::optional<size_t> twin;  ///< An earlier factor that loads along the depth what this does along the width.

    [[nodiscard]] AxisSet axes() const { return set_of(side) | set_of(summed); }
    [[nodiscard]] int64_t extent(int axis, const Kernel& kernel) const {
      return axis == summed ? terms : kernel.extents[axis];
    }
    [[nodiscard]] int across() const { return along == side ? summed : side; }
  };

  std::vector<Factor> factors;
  DType factor_type;
  DType state_type;
  DType result_type;              ///< That of the states, or a narrower one if they are used only once rounded to it.
  int states;                     ///< The members of all nested reductions.
  int products = 0;               ///< Those that end a chain. Their values are the last factors.
  const TensorCore* tensor_core;  ///< Null unless it can multiply them.

  [[nodiscard]] size_t number_of(const UOp& factor) const;
  /// The left and the right factor of a nested product that tensor cores take.
  [[nodiscard]] std::array<UOp, 2> operands_of(const UOp& product) const;

  [[nodiscard]] bool fetches() const;
  /// Whether staging takes the fewest instructions and registers that it can.
  [[nodiscard]] bool is_direct() const;
  /// Only operands for tensor cores that bypass the registers leave room for the most states.
  [[nodiscard]] bool holds_most_states() const { return tensor_core != nullptr && is_direct(); }
};

/// What choosing a layout and lowering need to know about a merged kernel.
struct Survey {
  Survey(const Kernel& kernel, const DeviceLimits& limits);

  /// The pass over the row in which a reduction or a per-element store happens.
  [[nodiscard]] int pass_of(const UOp& u) const;
  /// Whether an access moves with both the row and the position, so that no cache can be counted on to hold it.
  [[nodiscard]] bool is_streamed(const UOp& access) const;
  [[nodiscard]] bool communicates() const { return reduced_bytes + scanned_bytes > 0; }
  [[nodiscard]] bool crosses() const { return crossing_bytes > 0; }
  [[nodiscard]] bool is_chain() const { return width > 1; }
  [[nodiscard]] bool has_fixed_grouping() const { return grouping != Grouping::Free; }
  /// Whether all its reductions run along the elements.
  [[nodiscard]] bool is_plain() const { return depth == 1 && !crosses(); }

  /// What a chain loads for its elements, beside its factors.
  [[nodiscard]] UOps loads_between_products() const;

  /// Vectors along `axis`, shifted to suit the main access if that is the only way to align it and `may_peel`.
  [[nodiscard]] Vectors vectors(int axis, int lanes, bool may_peel) const;
  /// How far an index moves from one lane of a vector to the next, if that is always the same.
  [[nodiscard]] std::optional<int64_t> lane_step(const UOp& index, const Vectors& vectors) const;
  /// How many lanes of an access one aligned instruction can move: 1 unless they are neighbours in memory.
  [[nodiscard]] int aligned_lanes(const UOp& access, const Vectors& vectors) const;
  /// Whether its gate may hold for only some lanes of a vector.
  [[nodiscard]] bool splits_vectors(const UOp& access, const Vectors& vectors) const;

  Kernel kernel;
  int64_t rows;
  int64_t length;
  int64_t depth;
  int64_t width;
  Dependence graph;
  UOp main;                 ///< See `main_access`.
  bool columns = false;     ///< In memory, the main access has neighbouring rows closer than neighbouring positions.
  int64_t run = 1;          ///< How many of those neighbours follow each other before the index jumps.
  UOp transposed;           ///< Another streamed access that has its neighbours along the other axis, if any.
  bool is_ordered = false;  ///< A reduction along the elements does not commute.
  Grouping grouping = Grouping::Free;  ///< Of all its reductions and scans.
  int passes = 0;
  int ops = 0;                     ///< For each element.
  int widest_element = 1;          ///< In bytes, among the streamed accesses.
  int loaded_bytes = 0;            ///< For each element, by the streamed loads.
  int result_bytes = 0;            ///< The widest of what is stored for each row.
  int reduced_bytes = 0;           ///< The states of all reductions along the elements together.
  int scanned_bytes = 0;           ///< Those of all scans,
  int crossing_bytes = 0;          ///< and of all reductions along the rows.
  bool draws = false;              ///< Random numbers.
  size_t largest_combiner = 0;     ///< In instructions.
  std::optional<Staging> staging;  ///< Without it, each thread reads the operands of nested reductions by itself.
};

}  // namespace onepass
