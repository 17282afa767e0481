#pragma once

#include "device/runtime.h"

namespace onepass::cuda {

/// GPU number `index`, in its primary context. Work goes to the calling thread's stream; see StreamGuard.
///
/// A kernel is an `extern "C" __global__` function with one parameter for each of `Program::params`: a pointer, or a
/// scalar made of the low bytes of its Bits. Its grid and blocks have one dimension, and its shared memory is static.
Runtime& runtime(int index);

/// Holds up the later work of a caller's stream, numbered as for StreamGuard, until all our queued uses of `memory` are
/// done. The caller must keep `memory` alive until that work is done too. On other devices it does nothing.
void make_stream_wait(Device device, uintptr_t stream, Memory& memory);

}  // namespace onepass::cuda
