// The module onepass._core: devices, running, layouts, and what the package's Python files build on.
// Names that start with an underscore are for those files alone.

#include <nanobind/stl/function.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <bit>

#include "device/parallel.h"
#include "python/bindings/bindings.h"

namespace onepass::python {
namespace {

Tensors tensors_in(const nb::args& arguments) {
  Tensors tensors;
  if (!nb::try_cast(arguments, tensors)) throw TypeError("each argument must be a onepass.Tensor");
  return tensors;
}

/// Raises the class `name` of onepass.errors for a C++ exception. The latest translator is asked first.
template <class Kind>
void translate(const nb::module_& errors, const char* name) {
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Kind& error) {
          PyErr_SetString(static_cast<PyObject*>(type), error.what());
        }
      },
      nb::object(errors.attr(name)).release().ptr());
}

void bind_errors(nb::module_& module) {
  const nb::module_ errors = nb::module_::import_("onepass.errors");
  module.attr("Error") = errors.attr("Error");
  translate<Error>(errors, "Error");
  translate<TypeError>(errors, "TypeError");
  translate<DTypeError>(errors, "DTypeError");
  translate<ValueError>(errors, "ValueError");
  translate<IndexError>(errors, "IndexError");
  translate<AxisError>(errors, "AxisError");
  translate<ZeroDivisionError>(errors, "ZeroDivisionError");
  translate<BufferError>(errors, "BufferError");
  translate<MemoryError>(errors, "MemoryError");
}

void bind_devices(nb::module_& module) {
  nb::class_<Device>(module, "Device", "Where a tensor lives and its kernels run. It equals its name.")
      .def(
          "__init__", [](Device* self, const Named<Device>& name) { new (self) Device(name); }, "name"_a,
          "\"cpu\", \"cuda\", \"cuda:N\", or \"sim\", the simulator that checks GPU programs on the host.")
      .def_prop_ro(
          "type", [](const Device& device) { return device.str().substr(0, device.str().find(':')); },
          "\"cpu\", \"cuda\" or \"sim\".")
      .def_ro("index", &Device::index, "Its number among the devices of its type.")
      .def("__str__", &Device::str)
      .def("__repr__", [](const Device& device) { return "Device('" + device.str() + "')"; })
      .def("__eq__", [](const Device& device, nb::handle other) { return device.str() == name_in(other); })
      .def("__hash__", [](const Device& device) { return nb::hash(nb::cast(device.str())); })
      .def(
          "__reduce__", [](nb::handle self) { return nb::make_tuple(self.type(), nb::make_tuple(nb::str(self))); },
          nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"));

  module.def("default_device", default_device, Unlocked(),
             "ONEPASS_DEVICE if it is set; else cuda if there is a GPU; else cpu.");
  module.def("cuda_available", cuda_available, Unlocked(),
             "Whether there is a driver and a GPU of compute capability 8.0 or more. Asking initialises CUDA.");
  module.def("add_nvrtc_folder", add_nvrtc_folder, "folder"_a,
             "One more place to look for NVRTC, after the loader's path, the CUDA toolkit and NVIDIA's wheels.");
  module.def(
      "current_stream",
      [](const MaybeDevice& device) { return unlocked([on = or_default(device)] { return current_stream(on); }); },
      "device"_a = nb::none(), "The handle of the stream that this thread's work goes to; 1 is the legacy stream.");

  using Guard = std::optional<StreamGuard>;
  struct OpenGuard {
    Guard guard;
  };
  nb::class_<OpenGuard>(module, "_StreamGuard")
      .def("__init__", [](OpenGuard* self, const Named<Device>& device,
                          uintptr_t stream) { new (self) OpenGuard{Guard(std::in_place, device, stream)}; })
      .def("close", [](OpenGuard& self) { self.guard.reset(); });
}

void bind_layouts(nb::module_& module) {
  nb::class_<RegisterLayout>(
      module, "RegisterLayout",
      "Says which thread and register holds each element.\n\n"
      "Each axis is split into digits, one for each of the levels vector, lane, register, warp,\n"
      "cluster, grid and loop. A kernel's layout has two axes: its rows, then a row's elements.")
      .def(
          "__init__",
          [](RegisterLayout* self, const std::string& text) { new (self) RegisterLayout(RegisterLayout::parse(text)); },
          "text"_a, "Reads what `str` gives, such as \"[warp 4][vector 8, lane 32]\". A level left out has extent 1.")
      .def_prop_ro("rank", &RegisterLayout::rank, "The number of axes.")
      .def("size", &RegisterLayout::size, "axis"_a, "The number of elements that the digits of `axis` cover.")
      .def(
          "extent",
          [](const RegisterLayout& layout, int axis, const std::string& name) {
            for (int code = 0; code < kLevelCount; ++code) {
              if (const auto level = static_cast<Level>(code); name == name_of(level))
                return layout.extent(axis, level);
            }
            throw ValueError("extent: there is no level '" + name +
                             "'; use vector, lane, register, warp, cluster, grid or loop");
          },
          "axis"_a, "level"_a, "The digit of `axis` at a level, such as \"lane\".")
      .def("__str__", &RegisterLayout::str)
      .def("__repr__", [](const RegisterLayout& layout) { return "RegisterLayout('" + layout.str() + "')"; })
      .def("__eq__", &RegisterLayout::operator==, nb::is_operator())
      .def("__hash__", [](const RegisterLayout& layout) { return nb::hash(nb::cast(layout.str())); })
      .def(
          "__reduce__", [](nb::handle self) { return nb::make_tuple(self.type(), nb::make_tuple(nb::str(self))); },
          nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"));

  nb::class_<RegisterTensor> tile(
      module, "RegisterTensor",
      "A tile that a group of threads holds in registers, as lowering sees each value.\n\n"
      "Without a layout of its own, it infers one from the tiles that it is combined with.");
  tile.def_static(
          "create",
          [](const Named<DType>& dtype, const Shape& shape, const std::optional<RegisterLayout>& layout) {
            return RegisterTensor::create(dtype, shape, layout);
          },
          "dtype"_a, "shape"_a, "layout"_a = nb::none(), "A tile of zeros. The layout must cover the shape.")
      .def_prop_ro("dtype", &RegisterTensor::dtype, "The type of its elements.")
      .def_prop_ro(
          "shape", [](const RegisterTensor& x) { return tuple_of(x.shape()); }, "The size of each axis.",
          nb::for_getter(nb::sig("def shape(self) -> tuple[int, ...]")))
      .def_prop_ro("has_layout", &RegisterTensor::has_layout, "Whether a layout has been given or inferred.")
      .def_prop_ro("layout", &RegisterTensor::layout, "Raises until a layout has been given or inferred.")
      .def("squeeze", &RegisterTensor::squeeze, "dim"_a, "The tile without an axis of size 1.");
  using Arithmetic = std::pair<std::string, RegisterTensor (*)(const TileOperand&, const TileOperand&)>;
  for (const auto& [name, function] : std::initializer_list<Arithmetic>{
           {"add", operator+}, {"sub", operator-}, {"mul", operator*}, {"truediv", operator/}}) {
    const auto f = function;
    const std::string forward = "__" + name + "__";
    tile.def(
        forward.c_str(), [f](const RegisterTensor& a, const RegisterTensor& b) { return f(a, b); }, nb::is_operator());
    tile.def(
        forward.c_str(), [f](const RegisterTensor& a, double b) { return f(a, b); }, nb::is_operator());
    tile.def(("__r" + name + "__").c_str(), [f](const RegisterTensor& a, double b) { return f(b, a); },
             nb::is_operator());
  }
}

void bind_running(nb::module_& module) {
  nb::class_<KernelInfo>(module, "Kernel", "One kernel of a plan.")
      .def_ro("name", &KernelInfo::name, "Its name in profiles.")
      .def_ro("scope", &KernelInfo::scope, "The `name_scope`s that its work was written in, between slashes.")
      .def_ro("members", &KernelInfo::members, "How many independent kernels are launched as this one.")
      .def_ro("ops", &KernelInfo::ops, "The ops fused into it, as they were written.")
      .def_ro("source", &KernelInfo::source, "CUDA C++ for cuda and sim, C for cpu.")
      .def_ro("rows", &KernelInfo::rows, "Its reductions run along this many rows.")
      .def_ro("length", &KernelInfo::length, "The number of elements in a row.")
      .def_ro("layout", &KernelInfo::layout, "How rows and their elements are spread over threads and registers.")
      .def_ro("alternatives", &KernelInfo::alternatives, "The other layouts that `tune` would time.")
      .def_ro("bytes_read", &KernelInfo::bytes_read, "An input that is read in two passes counts twice.")
      .def_ro("bytes_written", &KernelInfo::bytes_written, "The size of its results.")
      .def_ro("operations", &KernelInfo::operations, "Elementwise ops and steps of reductions, over all elements.")
      .def_ro("boundaries", &KernelInfo::boundaries, "Why values that it reads were left to earlier kernels.")
      .def("__repr__",
           [](const KernelInfo& kernel) { return "<Kernel " + kernel.name + " " + kernel.layout.str() + ">"; });
  nb::class_<Explanation>(module, "Explanation", "What `realize` would do.")
      .def_ro("kernels", &Explanation::kernels, "In the order of their launches.")
      .def_ro("temporary_bytes", &Explanation::temporary_bytes, "Of all that only passes between its kernels.")
      .def("to_dot", &Explanation::to_dot, "The graph in Graphviz's language, with each kernel as a cluster.");
  nb::class_<Stats>(module, "Stats", "Counters of this process.")
      .def_ro("launches", &Stats::launches, "Kernels launched.")
      .def_ro("compiles", &Stats::compiles, "Kernels that were in neither the memory nor the disk cache.")
      .def_ro("live_bytes", &Stats::live_bytes, "Device memory that onepass has allocated and still uses.")
      .def_ro("plans", &Stats::plans, "Graphs that no earlier plan could serve.")
      .def("__repr__", [](const Stats& s) {
        return nb::str("Stats(launches={}, compiles={}, live_bytes={}, plans={})")
            .format(s.launches, s.compiles, s.live_bytes, s.plans);
      });

  module.def(
      "realize", [](const nb::args& all) { unlocked([tensors = tensors_in(all)] { realize(tensors); }); },
      nb::sig("def realize(*tensors: Tensor) -> None"),
      "Queues the work that computes the tensors, and does not wait. They share kernels where they can.");
  module.def(
      "explain", [](const nb::args& all) { return unlocked([tensors = tensors_in(all)] { return explain(tensors); }); },
      nb::sig("def explain(*tensors: Tensor) -> Explanation"),
      "The kernels that `realize` would launch. Nothing is compiled or run.");
  module.def("stats", stats, "The counters of this process as they are now.");
  module.def(
      "synchronize", [](const MaybeDevice& device) { unlocked([on = or_default(device)] { synchronize(on); }); },
      "device"_a = nb::none(),
      "Waits for the device. Raises if a kernel has met bad data, such as an index out of range, since the last wait.");
  module.def("set_num_threads", set_num_threads, "count"_a,
             "Limits the threads of a kernel on the CPU, and of compiles, in the whole process.");
  module.def("_run_kernels_on", [](uintptr_t pool) { run_kernels_on(std::bit_cast<ParallelFor>(pool)); });
  module.def("get_num_threads", get_num_threads, "At first, and at most, one for each core.");
  module.def(
      "pin", pin, "input"_a, "layout"_a,
      "`input`, computed by a kernel that ends there and has this layout.\n\n"
      "Give each output of one kernel the same layout. `realize` refuses one that cannot work, with the reason.");
  module.def("tune", tune, "input"_a,
             "`input`, computed by a kernel that ends there and has the fastest of its candidate layouts.\n\n"
             "They are timed once, and the winner is kept in the disk cache.");
}

void bind_reducers(nb::module_& module) {
  using Tile = Reducer::Tile;
  using Condition = std::optional<Tensor>;
  nb::class_<Reducer> reducer(module, "_Reducer");
  nb::class_<Tile>(module, "_Tile")
      .def("size", &Tile::size)
      .def("member", [](const Tile& tile, size_t i) { return tile[i]; })
      .def("sum", &Tile::sum)
      .def("amax", &Tile::amax)
      .def("amin", &Tile::amin)
      .def("fold", &Tile::fold);
  reducer
      .def(nb::init<std::string, std::vector<Scalar>, Reducer::Combine, Reducer::Summarise>(), "name"_a, "identity"_a,
           "combine"_a, "summarise"_a.none())
      .def(
          "reduce",
          [](const Reducer& self, const Tensors& sources, const Axes& dim, bool keepdim,
             const std::vector<Operand>& init, const Condition& condition) {
            return reduce(sources, self, {dim, keepdim, init, condition});
          },
          "sources"_a, "dim"_a.none(), "keepdim"_a, "init"_a, "condition"_a.none())
      .def("scan", [](const Reducer& self, const Tensors& sources, Integer dim, bool reverse, bool exclusive,
                      const std::vector<Operand>& init, const Condition& condition) {
        return scan(sources, self, {dim, reverse, exclusive, init, condition});
      });
}

}  // namespace
}  // namespace onepass::python

NB_MODULE(_core, module) {
  using namespace onepass;
  using namespace onepass::python;
  // A Reducer holds its functions, and so their globals, where the collector cannot see them.
  nb::set_leak_warnings(false);

  bind_errors(module);
  const nb::handle warn = nb::object(nb::module_::import_("onepass._warnings").attr("warn")).release();
  set_warning_handler([warn](Warning /*kind*/, const std::string& message) {
    const nb::gil_scoped_acquire gil;
    warn(message);
  });

  nb::class_<Tensor> tensor(
      module, "Tensor",
      "A handle to a lazy array. Nothing runs until it is realized or read.\n\n"
      "A computed tensor keeps the value that it had when its expression was written. Views share\n"
      "their elements and see each other's `assign`s. Operands broadcast and promote as in PyTorch.");
  bind_devices(module);
  bind_layouts(module);
  bind_tensor(module, tensor);
  bind_functions(module, tensor);
  bind_indexing(tensor);
  bind_dlpack(module, tensor);
  bind_running(module);
  bind_reducers(module);
  bind_operators(module);
  bind_trace(module);
}
