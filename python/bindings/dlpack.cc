// DLPack's capsules.

#include <dlpack/dlpack.h>
#include <nanobind/stl/function.h>

#include "device/runtime.h"
#include "engine/realize.h"
#include "ops/internal/base.h"
#include "python/bindings/bindings.h"
#include "python/bindings/streams.h"

namespace onepass::python {
namespace {

/// A consumer takes ownership by renaming the capsule from the first to the second.
template <class Managed>
constexpr std::array kNames = {"dltensor", "used_dltensor"};
template <>
constexpr std::array kNames<DLManagedTensorVersioned> = {"dltensor_versioned", "used_dltensor_versioned"};

/// Null unless the capsule still owns such a struct.
template <class Managed>
Managed* take(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kNames<Managed>[0]) == 0) return nullptr;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kNames<Managed>[0]));
  PyCapsule_SetName(capsule, kNames<Managed>[1]);
  return managed;
}

template <class Managed>
nb::object wrap(Managed* managed) {
  return nb::steal(PyCapsule_New(managed, kNames<Managed>[0], [](PyObject* capsule) {
    if (auto* unused = take<Managed>(capsule)) unused->deleter(unused);
  }));
}

Tensor from_capsule(nb::handle capsule, std::function<void()> after_write) {
  auto* versioned = take<DLManagedTensorVersioned>(capsule.ptr());
  auto* legacy = take<DLManagedTensor>(capsule.ptr());
  if (versioned == nullptr && legacy == nullptr)
    throw TypeError("from_dlpack: that is neither an array with __dlpack__ nor an unused DLPack capsule");
  Tensor x = unlocked([&] { return versioned != nullptr ? from_dlpack(versioned) : from_dlpack(legacy); });
  engine::memory_of(x.impl().base->value())->after_write = std::move(after_write);
  return x;
}

uintptr_t consumer_stream(int index) {
  unlocked([&] { runtime_of(Device::cuda(index)); });  // Until a GPU has started, no capture is joined.
  return unlocked([&] { return current_stream(Device::cuda(index)); });
}

using Pair = std::pair<int, int>;

Pair device_code(const Tensor& x) {
  const Device device = x.device();
  if (device.kind == Device::Kind::Sim) return {kDLExtDev, device.index};
  return {device == Device::cpu() ? kDLCPU : kDLCUDA, device.index};
}

nb::object to_capsule(Tensor x, std::optional<intptr_t> stream, std::optional<Pair> max_version,
                      std::optional<Pair> dl_device, std::optional<bool> copy) {
  if (dl_device && *dl_device != device_code(x)) {
    const auto [type, index] = *dl_device;
    if (copy == false || (type != kDLCPU && type != kDLCUDA)) {
      throw BufferError("__dlpack__: only a copy can go to another device, and only to cpu or cuda");
    }
    x = x.to(type == kDLCPU ? Device::cpu() : Device::cuda(index));
    copy = true;
  }
  ExportOptions options = {.copy = copy};
  if (x.device().kind == Device::Kind::Cuda && stream != -1) {
    if (stream.value_or(1) <= 0) throw ValueError("__dlpack__: stream is None, -1, or a positive handle");
    options.stream = stream.value_or(1);
    if (stream > 2) options.stream_owner = owner_of_stream(x.device(), *stream);
  }
  if (max_version && max_version->first >= DLPACK_MAJOR_VERSION) {
    return wrap(unlocked([&] { return to_dlpack(x, options); }));
  }
  return wrap(unlocked([&] { return to_legacy_dlpack(x, options); }));
}

}  // namespace

void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor) {
  module.def("_from_capsule", from_capsule, "capsule"_a, "after_write"_a.none() = nb::none());
  module.def("_consumer_stream", consumer_stream);
  tensor.def("__dlpack_device__", device_code, "DLPack's code for its kind of device, and the device's number.");
  tensor.def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
             "dl_device"_a = nb::none(), "copy"_a = nb::none(),
             "Realizes it and shares its memory, as `torch.from_dlpack(x)` and its like ask. The consumer's stream is\n"
             "made to wait for the elements. A view with a negative stride goes as a copy.");
}

}  // namespace onepass::python
