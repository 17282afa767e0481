#pragma once

#include "rewrite/lower/loop.h"
#include "rewrite/product/shared_factor.h"

namespace onepass {

/// The arithmetic of a GPU's block: each thread adds the products of two shared tiles to the sums that it holds.
class Multiplier {
 public:
  /// Neighbouring sums of one row.
  struct Sums {
    Offset row;
    Offset column;
    UOp values;
  };

  /// Its sums are carried by `depth`.
  Multiplier(const BlockTile& tile, Loop& depth, Ids& ids);

  /// One trip's work on the stage that begins at `stage`, in steps between which other instructions should go.
  UOps accumulate(const UOp& memory, const UOp& stage);
  /// What this thread holds once the loop is closed.
  [[nodiscard]] std::vector<Sums> results() const;

 private:
  UOps on_tensor_cores(const UOp& memory, const UOp& stage);
  UOps in_registers(const UOp& memory, const UOp& stage);
  /// The Fragments of one factor, for the positions of one Wmma.
  [[nodiscard]] UOps fragments(const SharedFactor& factor, const UOp& memory, const UOp& stage, int64_t position) const;
  /// One factor at a vector's worth of positions: a scalar for each position, and each row or column of this thread's.
  [[nodiscard]] std::vector<UOps> scalars(const SharedFactor& factor, const UOp& memory, const UOp& stage,
                                          const UOp& position) const;

  const BlockTile& tile_;
  const RegisterLayout& layout_;
  Loop& depth_;
  Ids& ids_;
  std::array<SharedFactor, 2> factors_;
  std::array<UOp, 2> warp_start_;
  std::array<UOp, 2> thread_start_;
  UOps sums_;  // Row by row, of vectors or of Wmma's results.
};

}  // namespace onepass
