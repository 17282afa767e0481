#pragma once

#include "device/runtime.h"

namespace onepass::engine {

/// The kernel for `source`, which is `program` rendered: from memory, else from disk, else compiled.
std::shared_ptr<Executable> find_kernel(Runtime& runtime, const Program& program, const std::string& source);

/// How many kernels this process has compiled.
int64_t compile_count();

}  // namespace onepass::engine
