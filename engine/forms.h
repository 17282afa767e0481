#pragma once

#include <absl/functional/function_ref.h>

#include "rewrite/kernel/kernel.h"

namespace onepass::engine {

/// Which of a call's buffers and scalars a program means by its own numbers for them.
struct Numbering {
  std::vector<int> slots;
  std::vector<Bits> scalars;
};

/// A kernel with its buffers and scalars numbered in the order of their use. The same kernel of each layer of a model
/// then has the same form, which is lowered once.
struct Form {
  /// Call it inside a Sharing, so that equal graphs are the same nodes.
  Form(const Kernel& original, absl::FunctionRef<bool(int slot)> is_constant_slot);

  Kernel kernel;
  Numbering numbering;
  std::vector<bool> is_constant;  ///< For each of its own slots.
  Words key;                      ///< Equal for equal forms, while they and the Sharing live.
};

}  // namespace onepass::engine
