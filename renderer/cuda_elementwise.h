#pragma once

#include "renderer/cuda_values.h"

namespace onepass {

/// Prints an op on a packed vector a 32-bit word at a time, if it can be done so.
bool print_words(CudaValues& out, const UOp& u);
/// Prints an elementwise op a lane at a time.
void print_elementwise(CudaValues& out, const UOp& u);

}  // namespace onepass
