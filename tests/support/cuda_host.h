#pragma once

#include "device/cuda/driver.h"
#include "device/cuda/gpu.h"

/// What a program with CUDA code of its own would have: streams and graphs on cuda:0.
namespace onepass::testing {

/// Calls the driver's function `name`, with the signature that it had in CUDA `version`, in the primary context.
template <class... Arguments>
void call_cuda(const char* name, int version, Arguments... arguments) {
  static const cuda::Context kContext = cuda::Gpu::find(0).primary_context();
  const cuda::ContextScope scope(kContext);
  cuda::check(reinterpret_cast<cuda::Result (*)(Arguments...)>(cuda::driver_function(name, version))(arguments...),
              name);
}

/// A stream that has no order with the legacy one, unless it is `blocking`.
class HostStream {
 public:
  explicit HostStream(bool blocking = false) {
    call_cuda("cuStreamCreate", 2000, &handle_, blocking ? 0 : cuda::kStreamNonBlocking);
  }
  HostStream(const HostStream&) = delete;
  HostStream& operator=(const HostStream&) = delete;
  ~HostStream() { call_cuda("cuStreamDestroy", 4000, handle_); }

  [[nodiscard]] void* handle() const { return handle_; }
  void finish() const { call_cuda("cuStreamSynchronize", 2000, handle_); }

 private:
  void* handle_ = nullptr;
};

/// The graph of what `work` queues on a stream, captured in the strictest mode.
class HostGraph {
 public:
  template <class Work>
  HostGraph(const HostStream& stream, Work work) : stream_(stream.handle()) {
    call_cuda("cuStreamBeginCapture", 10010, stream_, cuda::CaptureMode::Global);
    void* graph = nullptr;
    try {
      work();
    } catch (...) {
      call_cuda("cuStreamEndCapture", 10000, stream_, &graph);
      throw;
    }
    call_cuda("cuStreamEndCapture", 10000, stream_, &graph);
    call_cuda("cuGraphInstantiateWithFlags", 11040, &executable_, graph, uint64_t{0});
    call_cuda("cuGraphDestroy", 10000, graph);
  }
  HostGraph(const HostGraph&) = delete;
  HostGraph& operator=(const HostGraph&) = delete;
  ~HostGraph() { call_cuda("cuGraphExecDestroy", 10000, executable_); }

  void replay() const { call_cuda("cuGraphLaunch", 10000, executable_, stream_); }

 private:
  void* stream_;
  void* executable_ = nullptr;
};

}  // namespace onepass::testing
