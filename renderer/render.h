#pragma once

#include "uop/program.h"

namespace onepass {

/// Orders the graph under `sink`: sources first and from left to right, each node in the outermost loop that it can be.
Program linearize(std::string name, const LaunchShape& launch, const UOp& sink);

/// Self-contained CUDA C++ for NVRTC, sm_80 or newer. One that has a producer needs sm_90a.
std::string render_cuda(const Program& program);
/// C for GCC or Clang.
std::string render_c(const Program& program);

}  // namespace onepass
