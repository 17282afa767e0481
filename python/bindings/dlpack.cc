// DLPack's capsules.

#include "ops/interop/dlpack_abi.h"
#include "python/bindings/bindings.h"

namespace onepass::python {
namespace {

/// A consumer takes ownership by renaming the capsule from the first to the second.
template <class Managed>
constexpr std::array kNames = {"dltensor", "used_dltensor"};
template <>
constexpr std::array kNames<dlpack::Versioned> = {"dltensor_versioned", "used_dltensor_versioned"};

/// Null unless the capsule still owns such a struct.
template <class Managed>
Managed* take(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kNames<Managed>[0]) == 0) return nullptr;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kNames<Managed>[0]));
  PyCapsule_SetName(capsule, kNames<Managed>[1]);
  return managed;
}

template <class Managed>
nb::object wrap(void* managed) {
  return nb::steal(PyCapsule_New(managed, kNames<Managed>[0], [](PyObject* capsule) {
    if (auto* unused = take<Managed>(capsule)) unused->deleter(unused);
  }));
}

Tensor from_capsule(nb::handle capsule) {
  auto* versioned = reinterpret_cast<DLManagedTensorVersioned*>(take<dlpack::Versioned>(capsule.ptr()));
  auto* legacy = reinterpret_cast<DLManagedTensor*>(take<dlpack::Legacy>(capsule.ptr()));
  if (versioned == nullptr && legacy == nullptr) throw Error("from_dlpack: that is no unused DLPack capsule");
  return unlocked([&] { return versioned != nullptr ? from_dlpack(versioned) : from_dlpack(legacy); });
}

using Pair = std::pair<int, int>;

Pair device_code(const Tensor& x) {
  constexpr int kOtherDevice = 12;
  const Device device = x.device();
  if (device.kind == Device::Kind::Sim) return {kOtherDevice, device.index};
  return {static_cast<int>(device == Device::cpu() ? dlpack::DeviceType::Cpu : dlpack::DeviceType::Cuda), device.index};
}

nb::object to_capsule(Tensor x, std::optional<intptr_t> stream, std::optional<Pair> max_version,
                      std::optional<Pair> dl_device, std::optional<bool> copy) {
  if (dl_device && *dl_device != device_code(x)) {
    const auto type = static_cast<dlpack::DeviceType>(dl_device->first);
    if (copy == false || (type != dlpack::DeviceType::Cpu && type != dlpack::DeviceType::Cuda)) {
      throw nb::buffer_error("__dlpack__: only a copy can go to another device, and only to cpu or cuda");
    }
    x = x.to(type == dlpack::DeviceType::Cpu ? Device::cpu() : Device::cuda(dl_device->second));
    copy = true;
  }
  ExportOptions options = {.copy = copy};
  if (x.device().kind == Device::Kind::Cuda && stream != -1) {
    if (stream.value_or(1) <= 0) throw nb::value_error("__dlpack__: stream is None, -1, or a positive handle");
    options.stream = stream.value_or(1);
  }
  if (max_version && max_version->first >= static_cast<int>(dlpack::kMajorVersion)) {
    return wrap<dlpack::Versioned>(unlocked([&] { return to_dlpack(x, options); }));
  }
  return wrap<dlpack::Legacy>(unlocked([&] { return to_legacy_dlpack(x, options); }));
}

}  // namespace

void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor) {
  module.def("_from_capsule", from_capsule);
  tensor.def("__dlpack_device__", device_code, "DLPack's code for its kind of device, and the device's number.");
  tensor.def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
             "dl_device"_a = nb::none(), "copy"_a = nb::none(),
             "Realizes it and shares its memory, as `torch.from_dlpack(x)` and its like ask. The consumer's stream is\n"
             "made to wait for the elements. A view with a negative stride goes as a copy.");
}

}  // namespace onepass::python
