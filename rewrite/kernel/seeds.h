#pragma once

#include <climits>

#include "rewrite/kernel/chain.h"
#include "rewrite/kernel/frame.h"
#include "rewrite/kernel/worklist.h"

namespace onepass {

// With `cost::kMaxOps`, this bounds a kernel's arguments, its registers and the time to compile it.
constexpr size_t kMaxRoots = 16;

inline arg::Hint hint_of(const UOp& u) { return u.is(Op::Pin) ? u.arg<arg::Hint>() : arg::Hint{}; }

/// What the members of one reduction have in common.
inline UOp tuple_of(const UOp& member) { return ir::members_of(member)[0]; }

/// Where in a kernel a value is needed, which decides the axis that a reduction can take there.
enum Where : unsigned {
  kInRow = 1,
  kInDepth = 2,    ///< Beneath a nested reduction.
  kAfterRows = 4,  ///< In a result that comes from all rows.
  kInSorted = 8,   ///< Beneath a Sort.
};

/// What a kernel starts from.
struct Seed {
  struct Root {
    int id;
    Index at;
    Where where = kInRow;
  };

  Frame frame;
  UOp reduction;  ///< The one that the frame comes from, if any.
  std::vector<Root> roots;
  UOps reductions;  ///< The nearest to each root.
  /// Why the kernel is to have one reduced axis and one matrix product at most; empty if it may have more.
  std::string objection;
  absl::flat_hash_set<UOp> tiled_products;
  int64_t batch_rows = 0;     ///< How many rows each total of a column comes from, if there are any.
  std::vector<Chain> chains;  ///< If `reduction` is the second product of one: that, and those beside it.
  /// How many reductions of a row may each wait for the next. Those beneath are left to earlier kernels.
  int most_levels = INT_MAX;

  [[nodiscard]] size_t most_products() const { return objection.empty() ? cost::kMostTiledProducts : 1; }
};

/// Chooses the roots and the frame of the next kernel, among the nodes that are ready.
class Seeds {
 public:
  explicit Seeds(const Worklist& graph);

  /// The chains to try, the one that does the most first.
  [[nodiscard]] std::vector<Seed> of_chains() const;
  /// With an `objection`, one with a single reduced axis and matrix product.
  [[nodiscard]] Seed plain(const std::string& objection) const;

 private:
  struct Candidate {
    int id;
    std::optional<Placed> placed;

    [[nodiscard]] bool is_column_total() const;
  };

  [[nodiscard]] bool has_later_twin(const Candidate& c) const;
  [[nodiscard]] Seed in_frame_of(const std::optional<Placed>& lead, const std::string& objection) const;
  [[nodiscard]] Seed chained(const std::vector<std::optional<Chain>>& chains, size_t most) const;

  const Worklist& graph_;
  std::vector<Candidate> candidates_;  // Some of the ready nodes, the best to start a kernel from first.
};

}  // namespace onepass
