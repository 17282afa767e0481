#pragma once

#include "uop/uop.h"

namespace onepass {

/// The forms that a graph takes on its way to a kernel.
enum class Stage : uint8_t {
  Captured,  ///< What the user wrote, with arguments in place of buffers and scalars.
  Expanded,  ///< Primitives only.
  Fused,     ///< A kernel graph.
  Lowered,   ///< A program.
};

bool exists_at(Stage stage, Op op);

/// Throws if one of `nodes` is not legal at `stage`. That is a fault of the compiler, never of its user.
void check(Stage stage, std::span<const UOp> nodes);

}  // namespace onepass
