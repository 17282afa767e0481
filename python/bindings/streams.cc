#include "python/bindings/streams.h"

#include "device/cuda/cuda_runtime.h"
#include "ops/internal/base.h"
#include "python/bindings/bindings.h"

namespace onepass::python {
namespace {

nb::object stream_function(const char* name) { return nb::module_::import_("onepass._streams").attr(name); }

}  // namespace

JoinedCapture::JoinedCapture() {
  // What is realized during a trace is a constant of every later call, inside a graph or not.
  if (!cuda::in_use() || api::TraceScope::current() != 0) return;
  static nb::handle capturing;  // Not by its initializer, whose lock would be held while the import releases the GIL.
  if (!capturing) capturing = stream_function("capturing").release();
  const auto found = nb::cast<std::optional<std::pair<int, uintptr_t>>>(capturing());
  if (!found) return;
  const auto [index, stream] = *found;
  if (cuda::would_miss_capture(Device::cuda(index), stream)) guard_.emplace(Device::cuda(index), stream);
}

std::shared_ptr<void> owner_of_stream(Device device, uintptr_t stream) {
  nb::object owner = stream_function("owner_of")(device.index, stream);
  if (owner.is_none()) return nullptr;
  return {owner.release().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            Py_DECREF(held);
          }};
}

}  // namespace onepass::python
