#pragma once

// What the C++ samples of the Markdown pages take for granted.

#include <doctest/doctest.h>
#include <onepass/onepass.h>

#include <cassert>
#include <cmath>
#include <cstdio>
#include <iostream>

#include "tests/support/cuda_host.h"

using namespace onepass;

#undef assert
#define assert(...) CHECK((__VA_ARGS__))

// The part of the CUDA runtime that the samples call, on the driver, so that they build without the toolkit.
using cudaStream_t = void*;
using cudaGraph_t = void*;
using cudaGraphExec_t = void*;
constexpr auto cudaStreamCaptureModeGlobal = cuda::CaptureMode::Global;
inline void cudaStreamBeginCapture(cudaStream_t stream, cuda::CaptureMode mode) {
  testing::call_cuda("cuStreamBeginCapture", 10010, stream, mode);
}
inline void cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  testing::call_cuda("cuStreamEndCapture", 10000, stream, graph);
}
inline void cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, uint64_t flags) {
  testing::call_cuda("cuGraphInstantiateWithFlags", 11040, executable, graph, flags);
}
inline void cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  testing::call_cuda("cuGraphLaunch", 10000, executable, stream);
}

/// A program with a stream of its own, and two float32 buffers of 64 x 4096 on the GPU.
struct CudaCaller {
  CudaCaller() { synchronize(Device::cuda()); }

  testing::HostStream side;
  Tensor buffers = zeros({2, 64, 4096}, DType::Float32, Device::cuda());
  cudaStream_t stream = side.handle();
  const float* logits = static_cast<const float*>(buffers[0].data());
  float* probabilities = static_cast<float*>(buffers[1].data());
};

#define SAMPLE(place) TEST_CASE("docs: " place)
#define CUDA_SAMPLE(place) TEST_CASE_FIXTURE(CudaCaller, "docs: " place " [cuda]" * doctest::skip(!cuda_available()))
