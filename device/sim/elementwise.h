#pragma once

#include "device/sim/kernel.h"

namespace onepass::sim {

/// A loop that gives the results of `evaluate`, up to which NaN it is; the common ops get there without calling it.
/// If `fast`, the exponentials flush results that are subnormal in float32, like the hardware's.
Loop loop_for(Op op, DType result, DType operand, bool fast);
/// The loop that copies its operand.
Loop copy_loop();

}  // namespace onepass::sim
