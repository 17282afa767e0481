#pragma once

#include "device/sim/kernel.h"

namespace onepass::sim {

/// Op::Fragment and Op::Wmma, for every warp of a block.
void deal_fragment(const Instruction& instruction, Bits* registers);
void multiply_fragments(const Instruction& instruction, Bits* registers);

}  // namespace onepass::sim
