#pragma once

#include "device/sim/kernel.h"
#include "uop/tensor_core.h"

namespace onepass::sim {

/// Op::Fragment and Op::Wmma, for every warp of a block.
void deal_fragment(const Instruction& instruction, Bits* registers);
void multiply_fragments(const Instruction& instruction, Bits* registers);

/// The warpgroup's instruction of which a thread holds this many sums; or null.
const TensorCore* warpgroup_core_of(DType factor, DType sum, int lanes);
/// The factor that the threads from `first` on hold, row by row.
std::vector<double> gather_factor(const RegisterLayout& matrix, const Operand& factor, DType dtype, int first,
                                  Bits* registers);
/// A Wmma for the warp or the warpgroup from thread `first` on, given its factors row by row.
void multiply_factors(const TensorCore& core, std::span<const double> a, std::span<const double> b,
                      const Instruction& instruction, int first, Bits* registers);

}  // namespace onepass::sim
