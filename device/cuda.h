#pragma once

#include <cstdint>
#include <string>

#include "../uop/device.h"

namespace onepass {

namespace cuda {
class Streams;
struct Stream;
}  // namespace cuda

/// Whether there is a driver, and a first GPU with compute capability 8.0 or more. Asking initialises CUDA.
bool cuda_available();

/// One more place to look for NVRTC after the loader's path and the toolkit, such as nvidia/cu13/lib of NVIDIA's wheel.
void add_nvrtc_folder(const std::string& folder);

/// While one is alive, this thread's work on `device` goes to the caller's stream rather than to the legacy one.
/// Guards nest, and on a device without streams they do nothing. The stream must outlive its guard, but no more.
///
/// A tensor may move between streams: onepass orders its own uses of it with events.
///
/// The stream may be under capture. The graph then keeps alive every kernel and tensor that it uses, and each replay
/// writes to the same results. Ordering a replay with work on other streams is up to whoever launches it.
class StreamGuard {
 public:
  /// `stream` is a cudaStream_t or a CUstream of the device's primary context, or of a green context. Kernels are
  /// planned for the multiprocessors that the stream has.
  StreamGuard(Device device, void* stream);
  /// The same as a number, as PyTorch and DLPack give it: 0 and 1 are the legacy stream, 2 the per-thread one.
  StreamGuard(Device device, uintptr_t stream);
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;
  ~StreamGuard();

 private:
  cuda::Streams* streams_ = nullptr;
  cuda::Stream* outer_ = nullptr;
};

/// The stream that this thread's work on `device` goes to, as DLPack numbers it: 1 if no guard is alive.
uintptr_t current_stream(Device device);

}  // namespace onepass
