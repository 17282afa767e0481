#pragma once

#include "engine/compile.h"

namespace onepass::engine {

/// A plan with this many kernels spends much of its time on launching them.
constexpr size_t kManyKernels = 8;

/// Joins independent kernels of a GPU into single launches: small ones, large ones that differ only in their
/// arguments, and products of one input. `memory_of` gives the slot whose memory a slot has. The order that it returns
/// can run.
std::vector<Compiled> group(std::vector<Compiled> kernels, absl::FunctionRef<int(int)> memory_of,
                            size_t argument_bytes);

}  // namespace onepass::engine
