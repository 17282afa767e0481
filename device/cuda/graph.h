#pragma once

#include "device/cuda/pool.h"
#include "device/runtime.h"

namespace onepass::cuda {

/// A CUDA graph that is one chain of kernels. Between two that start early, the edge is a programmatic one.
std::unique_ptr<LaunchGraph> make_graph(std::vector<GraphLaunch> launches, Streams& streams, Pool& pool);

}  // namespace onepass::cuda
