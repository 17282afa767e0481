#pragma once

#include "device/runtime.h"
#include "ops/internal/base.h"
#include "ops/trace/replay.h"

namespace onepass::api {

/// While one is alive, this thread builds a graph that will be replayed, and new tensors are by default on its device.
/// It hands out the stand-ins for what a replay will be given. Those are read-only, and have no value.
class Tracing {
 public:
  explicit Tracing(Device device) : device_(device), default_device_(device) {}

  [[nodiscard]] Tensor array(const ArraySpec& spec) const;
  [[nodiscard]] Tensor number(DType dtype) const;

 private:
  Device device_;
  TraceScope scope_;
  DefaultDeviceScope default_device_;
};

/// Another tensor for the same stand-in, which may be assigned to.
Tensor writable(const Tensor& stand_in);

/// Where a tensor lies among the elements that it shares with its views.
struct Position {
  const void* version;  ///< Tells those elements from all others, and from themselves before a write.
  int64_t offset;
  int64_t count;  ///< Of all of them.
};
Position position_of(const Tensor& x);

/// Another view of the elements that `x` shares with its views. `offset` counts from the first of those.
Tensor restrided(const Tensor& x, const Shape& shape, const Shape& strides, int64_t offset);

/// The elements of `value`, whose gradient goes unchanged to `like`, a tensor of the same dtype and shape.
Tensor differentiated_as(const Tensor& value, const Tensor& like);

}  // namespace onepass::api
