#pragma once

#include "device/runtime.h"

namespace onepass::engine {

/// The kernel for `source`, which is `program` rendered: from memory, else from disk, else compiled.
/// Threads that want the same kernel share one compile, while different kernels compile side by side.
std::shared_ptr<Executable> find_kernel(Runtime& runtime, const Program& program, const std::string& source);

/// What `runtime` compiles `source` to: from disk, else compiled and stored there. Calling it ahead of `find_kernel`
/// leaves that only the loading to do.
std::string find_binary(Runtime& runtime, const std::string& source);

/// How many kernels this process has compiled.
int64_t compile_count();
/// How long the compiler took over them, summed over threads.
double compile_seconds();

/// How many kernels stay loaded for having been used recently. One that the caller still holds stays loaded anyway.
constexpr size_t kMostKernelsInMemory = 2048;

}  // namespace onepass::engine
