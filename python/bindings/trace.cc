// What `jit` builds on: functions that are traced once and then replayed.

#include <nanobind/stl/function.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <bit>

#include "ops/trace/recording.h"
#include "python/bindings/bindings.h"

namespace onepass::python {
namespace {

std::vector<std::pair<DType, Shape>> types_of(const std::vector<ArraySpec>& specs) {
  std::vector<std::pair<DType, Shape>> types;
  for (const ArraySpec& spec : specs) types.emplace_back(spec.dtype, spec.shape);
  return types;
}

void bind_recording(nb::module_& module) {
  nb::class_<Recording>(module, "_Recording")
      .def("__init__",
           [](Recording* self, const Named<Device>& device, const std::vector<std::pair<Named<DType>, Shape>>& arrays,
              const std::vector<Named<DType>>& numbers, const Replay::Function& function) {
             std::vector<ArraySpec> specs;
             for (const auto& [dtype, shape] : arrays) specs.push_back({dtype, shape});
             new (self) Recording(device, specs, {numbers.begin(), numbers.end()}, function);
           })
      .def("results", [](const Recording& self) { return types_of(self.results()); })
      .def("borrowed", &Recording::borrowed)
      .def("__call__", &Recording::operator());
}

void bind_replay(nb::module_& module) {
  struct OnDevice {
    Device device;
    Replay replay;
  };
  using Spec = std::tuple<Named<DType>, Shape, std::optional<Shape>, int>;
  nb::class_<OnDevice>(module, "_Replay")
      .def("__init__",
           [](OnDevice* self, const Named<Device>& device, const std::vector<Spec>& arrays,
              const std::vector<Named<DType>>& numbers, const Replay::Function& function) {
             std::vector<ArraySpec> specs;
             for (const auto& [dtype, shape, strides, misalignment] : arrays) {
               specs.push_back({dtype, shape, strides, misalignment});
             }
             new (self) OnDevice{device, Replay(device, specs, {numbers.begin(), numbers.end()}, function)};
           })
      .def("results", [](const OnDevice& self) { return types_of(self.replay.results()); })
      .def(
          "run",
          [](const OnDevice& self, const std::vector<uintptr_t>& arrays, const std::vector<Scalar>& numbers,
             const std::vector<uintptr_t>& results, uintptr_t stream) {
            const auto pointers = [](const std::vector<uintptr_t>& addresses) {
              std::vector<void*> converted(addresses.size());
              std::ranges::transform(addresses, converted.begin(), std::bit_cast<void*, uintptr_t>);
              return converted;
            };
            const StreamGuard guard(self.device, stream);
            self.replay.run(pointers(arrays), numbers, pointers(results));
          },
          Unlocked());
}

}  // namespace

void bind_trace(nb::module_& module) {
  bind_replay(module);
  bind_recording(module);
}

}  // namespace onepass::python
