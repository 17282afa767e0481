#pragma once

#include <absl/functional/function_ref.h>

#include "uop/program.h"

/// Programmatic dependent launch: a kernel of a CUDA graph starts while those before it are still running. It loads
/// what no kernel of the plan writes, such as weights, and then waits for them.
namespace onepass::engine {

/// Whether no kernel of the plan writes to the memory of a slot.
using IsConstant = absl::FunctionRef<bool(int slot)>;

/// A lowered kernel in which all memory may be aliased. The CUDA compiler then moves no load across the wait, as it
/// does in either direction with a pointer that is `__restrict__`.
UOp with_aliased_memory(const UOp& sink);

/// Moves the first loads of constant memory to the front of `program`, and sets its `early_nodes`. With `fills_ring`,
/// the fetches of such memory into its first stages go there too, however many they are.
void start_early(Program& program, IsConstant is_constant, bool fills_ring);

}  // namespace onepass::engine
