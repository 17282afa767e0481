#pragma once

#include <optional>

#include "device/runtime.h"

namespace onepass::cuda {

/// GPU number `index`, in its primary context. Work goes to the calling thread's stream; see StreamGuard.
///
/// A kernel is an `extern "C" __global__` function with one parameter for each of `Program::params`: a pointer, or a
/// scalar made of the low bytes of its Bits. Its grid and blocks have one dimension, and its shared memory is static.
Runtime& runtime(int index);

/// Whether this process has started any GPU. Asking does not initialise CUDA.
bool in_use();

/// Whether a caller's stream, numbered as for StreamGuard, is under capture while the calling thread's is not: so that
/// work would run once, now, and be missing from the caller's graph. False on other devices.
bool would_miss_capture(Device device, uintptr_t stream);

/// Memory that holds `value` now, and that replays of the graph under capture do not reset. Null if the calling
/// thread's stream is not under capture, and on other devices.
std::shared_ptr<Memory> graph_state(Device device, uint64_t value);

/// Memory that another library may use, from any GPU that can reach it. On other devices it only keeps it alive.
class Loan {
 public:
  /// `stream`, numbered as for StreamGuard, waits for our queued uses of `memory`. In turn, the memory is not reused
  /// before the work that the stream has been given by the end of the loan. Only `stream_owner` shows that the handle
  /// is still valid then; without one, that reuse follows the work of every stream of the device.
  Loan(Device device, std::shared_ptr<Memory> memory, std::optional<uintptr_t> stream,
       std::shared_ptr<void> stream_owner);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

 private:
  Device device_;
  std::shared_ptr<Memory> memory_;
  std::optional<uintptr_t> lasting_stream_;
  std::shared_ptr<void> stream_owner_;
};

}  // namespace onepass::cuda
