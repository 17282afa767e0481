// What `jit` and the torch.compile backend build on: functions that are traced once and then replayed.

#include <absl/container/inlined_vector.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <bit>

#include "ops/trace/overlap.h"
#include "ops/trace/recording.h"
#include "ops/trace/tracing.h"
#include "python/bindings/bindings.h"
#include "python/bindings/guards.h"
#include "uop/origin.h"

namespace onepass::python {
namespace {

using Spec = std::tuple<Named<DType>, Shape, std::optional<Shape>, int>;

ArraySpec spec_of(const Spec& spec) {
  const auto& [dtype, shape, strides, misalignment] = spec;
  return {dtype, shape, strides, misalignment};
}

std::vector<std::pair<DType, Shape>> types_of(const std::vector<ArraySpec>& specs) {
  std::vector<std::pair<DType, Shape>> types;
  for (const ArraySpec& spec : specs) types.emplace_back(spec.dtype, spec.shape);
  return types;
}

void bind_tracing(nb::module_& module) {
  struct Open {
    std::optional<api::Tracing> tracing;
  };
  nb::class_<Open>(module, "_Tracing")
      .def("__init__",
           [](Open* self, const Named<Device>& device) {
             new (self) Open{std::optional<api::Tracing>(std::in_place, device)};
           })
      .def("array", [](const Open& self, const Spec& spec) { return self.tracing.value().array(spec_of(spec)); })
      .def("number", [](const Open& self, const Named<DType>& dtype) { return self.tracing.value().number(dtype); })
      .def("close", [](Open& self) { self.tracing.reset(); });

  module.def("_position", [](const Tensor& x) {
    const api::Position position = api::position_of(x);
    return std::tuple(std::bit_cast<uintptr_t>(position.version), position.offset, position.count);
  });
  module.def("_writable", api::writable);
  module.def("_check_apart", [](const std::vector<std::tuple<Spec, uintptr_t, bool>>& arrays) {
    const api::Call call("jit");
    std::vector<api::Blob> blobs;
    std::vector<api::Region> regions;
    blobs.reserve(arrays.size());
    for (const auto& [spec, address, is_written] : arrays) {
      const ArraySpec array = spec_of(spec);
      const api::Blob& blob = blobs.emplace_back(call, array.shape, array.strides, array.dtype);
      regions.push_back({blob.start(call, std::bit_cast<void*>(address)), blob.bytes, is_written, &blob});
    }
    api::check_apart(call, regions);
  });
  module.def("_restrided", api::restrided);
  module.def("_differentiated_as", api::differentiated_as);
  module.def("_as_subclass", [](const Tensor& x, const nb::type_object& subclass) {
    nb::object object = nb::inst_alloc(subclass);
    new (nb::inst_ptr<Tensor>(object)) Tensor(x);
    nb::inst_mark_ready(object);
    return object;
  });

  const auto current = [] { return tracer == nullptr ? nb::none() : nb::borrow(tracer); };
  module.def("_tracer", current, nb::sig("def _tracer() -> typing.Any"));
  module.def(
      "_swap_tracer",
      [current](nb::handle next) {
        nb::object last = current();
        tracer = next.is_none() ? nullptr : next.ptr();
        return last;
      },
      "next"_a.none(), nb::sig("def _swap_tracer(next: typing.Any) -> typing.Any"),
      "Returns the last one. The caller keeps `next` alive until it is swapped out.");
}

void bind_recording(nb::module_& module) {
  using api::Recording;
  nb::class_<Recording>(module, "_Recording")
      .def(nb::init<Named<Device>, Tensors, Tensors>(), nb::call_guard<ReleasedGil>())
      .def("results", [](const Recording& self) { return types_of(self.results()); })
      .def("reads", &Recording::reads)
      .def("gradient_targets", &Recording::gradient_targets)
      .def("borrowed", &Recording::borrowed)
      .def("saving", &Recording::saving)
      .def("__call__", &Recording::operator());
  module.def("_reading_saved", api::reading_saved);
}

void bind_replay(nb::module_& module) {
  struct OnDevice {
    Device device;
    Replay replay;
  };
  nb::class_<OnDevice>(module, "_Replay")
      .def("__init__",
           [](OnDevice* self, const Named<Device>& device, const std::vector<Spec>& arrays,
              const std::vector<Named<DType>>& numbers, const Replay::Function& function) {
             std::vector<ArraySpec> specs;
             for (const Spec& spec : arrays) specs.push_back(spec_of(spec));
             new (self) OnDevice{device, Replay(device, specs, {numbers.begin(), numbers.end()}, function)};
           })
      .def("results", [](const OnDevice& self) { return types_of(self.replay.results()); })
      .def(
          "explain", [](const OnDevice& self) { return self.replay.explain(); }, Unlocked())
      .def(
          "workspace_bytes",
          [](const OnDevice& self, uintptr_t stream) {
            const StreamGuard guard(self.device, stream);
            return self.replay.workspace_bytes();
          },
          nb::call_guard<ReleasedGil>())
      .def(
          "run",
          [](const OnDevice& self, const std::vector<uintptr_t>& arrays, const std::vector<Scalar>& numbers,
             const std::vector<uintptr_t>& results, uintptr_t workspace, uintptr_t stream) {
            const auto pointers = [](const std::vector<uintptr_t>& addresses) {
              absl::InlinedVector<void*, 8> converted(addresses.size());
              std::ranges::transform(addresses, converted.begin(), std::bit_cast<void*, uintptr_t>);
              return converted;
            };
            const StreamGuard guard(self.device, stream);
            self.replay.run(pointers(arrays), numbers, pointers(results), std::bit_cast<void*>(workspace));
          },
          nb::call_guard<ReleasedGil>());

  module.def("_joined", [](const std::vector<Explanation>& parts) {
    Explanation whole;
    for (const Explanation& part : parts) whole.append(part);
    return whole;
  });
}

void bind_name_scope(nb::module_& module) {
  struct Open {
    std::string name;
    std::optional<NameScope> scope;
  };
  nb::class_<Open>(
      module, "name_scope",
      "`with name_scope(name):` names the work that is written in the block. Its kernels carry the name in\n"
      "`explain`, in the lines of DEBUG and in the NVTX ranges that Nsight shows. Scopes nest.")
      .def(
          "__init__", [](Open* self, const std::string& name) { new (self) Open{name}; }, "name"_a)
      .def("__enter__", [](Open& self) { self.scope.emplace(self.name); })
      .def(
          "__exit__", [](Open& self, const nb::args& /*error*/) { self.scope.reset(); },
          nb::sig("def __exit__(self, *error: object) -> None"));
}

void bind_batch_invariant(nb::module_& module) {
  struct Open {};  // Any thread may enter one object, any number of times.
  nb::class_<Open>(
      module, "batch_invariant",
      "In `with batch_invariant():`, the bits of a row's results depend on that row alone: not on the other rows,\n"
      "their number or its address. It applies to the work that this thread writes, realizes or calls in the block.")
      .def(nb::init<>())
      .def("__enter__", [](Open& /*self*/) { ++invariance_guards; })
      .def(
          "__exit__", [](Open& /*self*/, const nb::args& /*error*/) { --invariance_guards; },
          nb::sig("def __exit__(self, *error: object) -> None"));
  module.def("is_batch_invariant", is_batch_invariant,
             "Whether this thread is in `with batch_invariant():`, or ONEPASS_BATCH_INVARIANT is 1.");
}

}  // namespace

void bind_trace(nb::module_& module) {
  bind_name_scope(module);
  bind_batch_invariant(module);
  bind_tracing(module);
  bind_replay(module);
  bind_recording(module);
  bind_guards(module);
}

}  // namespace onepass::python
