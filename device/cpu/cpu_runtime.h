#pragma once

#include "device/runtime.h"

namespace onepass::cpu {

/// The host. It finishes each piece of work before it returns.
///
/// A kernel is the C function `void name(const uint64_t* args, int64_t first_block, int64_t end_block, int phase)`,
/// where `args` holds an address or Bits for each of `Program::params`.
Runtime& runtime();

}  // namespace onepass::cpu
