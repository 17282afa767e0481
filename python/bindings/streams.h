#pragma once

#include <memory>
#include <optional>

#include "device/cuda.h"

/// What the bindings learn of the streams of PyTorch and CuPy. Both need the GIL.
namespace onepass::python {

/// While one is alive, this thread's work goes into the CUDA graph that either library is capturing, if there is one.
class JoinedCapture {
 public:
  JoinedCapture();

 private:
  std::optional<StreamGuard> guard_;
};

/// What keeps a stream alive, if it is the current one of either library and belongs to it; else null.
std::shared_ptr<void> owner_of_stream(Device device, uintptr_t stream);

}  // namespace onepass::python
