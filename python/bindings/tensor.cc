// The class Tensor: its properties, conversions and operators, and the reading of Python's arguments.

#include <nanobind/stl/tuple.h>

#include <bit>
#include <sstream>

#include "ops/internal/dropout.h"
#include "ops/internal/foreign_gradients.h"
#include "python/bindings/scatter.h"
#include "uop/float_mode.h"

namespace onepass::python {
namespace {

// Set once, at import, and never released.
nb::handle numpy;
nb::handle numpy_scalar;
std::array<nb::handle, static_cast<size_t>(DType::Complex128) + 1> dtype_objects;

nb::object to_numpy(const Tensor& x) {
  const DType dtype = x.dtype() == DType::BFloat16 || is_float8(x.dtype()) ? DType::Float32 : x.dtype();
  nb::object array = numpy.attr("empty")(tuple_of(x.shape()), name_of(dtype));
  auto* address = std::bit_cast<void*>(nb::cast<uintptr_t>(array.attr("ctypes").attr("data")));
  unlocked([&] { x.read(address, dtype); });
  return array;
}

/// NumPy widens the floats, and would flush subnormals if the thread does.
nb::object to_python(const Tensor& x, const char* method) {
  const DefaultFloatMode mode;
  return to_numpy(x).attr(method)();
}

nb::object item(const Tensor& x) {
  if (x.numel() != 1)
    throw ValueError("item: the tensor has " + std::to_string(x.numel()) + " elements, not 1; use tolist");
  return to_python(x, "item");
}

Tensor converted(Tensor x, const nb::args& targets, const MaybeDType& dtype, const MaybeDevice& device,
                 bool /*non_blocking*/, bool copy) {
  int flags = 0;
  for (const nb::handle target : targets) {
    if (PyBool_Check(target.ptr())) {  // non_blocking, and then copy.
      if (++flags == 2) copy = target.is(Py_True);
      continue;
    }
    // Another tensor, of any library. NumPy's scalar types have these attributes too.
    if (!target.is_type() && nb::hasattr(target, "dtype") && nb::hasattr(target, "shape")) {
      x = x.to(parse_dtype(name_in(target.attr("dtype"))));
      x = x.to(Device::parse(name_in(nb::getattr(target, "device", nb::str("cpu")))));
      continue;
    }
    const std::string name = name_in(target);
    const bool is_device = name.starts_with("cpu") || name.starts_with("cuda") || name.starts_with("sim");
    x = is_device ? x.to(Device::parse(name)) : x.to(parse_dtype(name));
  }
  if (dtype) x = x.to(DType(*dtype));
  if (device) x = x.to(Device(*device));
  return copy ? x.clone() : x;
}

int64_t length(const Tensor& x) {
  if (x.rank() == 0) throw TypeError("a 0-d tensor has no length");
  return x.size(0);
}

/// What `x += y` and its like end in. As in PyTorch, `x` must be able to hold that kind of number.
void update(const Tensor& x, const Tensor& value) {
  const auto kind = [](DType dtype) { return is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0; };
  if (kind(value.dtype()) > kind(x.dtype())) {
    throw DTypeError(std::string("an in-place operator gives ") + name_of(value.dtype()) + ", which a tensor of " +
                     name_of(x.dtype()) + " cannot hold; use assign to cast it");
  }
  x.assign(value);
}

void bind_properties(nb::class_<Tensor>& tensor) {
  tensor.def_prop_ro("dtype", &Tensor::dtype, "The type of its elements.")
      .def_prop_ro("device", &Tensor::device, "Where it lives and its kernels run.")
      .def_prop_ro(
          "shape", [](const Tensor& x) { return tuple_of(x.shape()); }, "The size of each axis.",
          nb::for_getter(nb::sig("def shape(self) -> tuple[int, ...]")))
      .def_prop_ro("ndim", &Tensor::rank, "The number of axes.")
      .def("dim", &Tensor::rank, "The number of axes.")
      .def("numel", &Tensor::numel, "The number of elements.")
      .def(
          "size", [](const Tensor& x) { return tuple_of(x.shape()); }, nb::sig("def size(self) -> tuple[int, ...]"),
          "The size of each axis.")
      .def(
          "size", [](const Tensor& x, Integer dim) { return x.size(dim); }, "dim"_a, "The size of one axis.")
      .def(
          "stride", [](const Tensor& x) { return tuple_of(x.strides()); },
          nb::sig("def stride(self) -> tuple[int, ...]"),
          "The stride of each axis, in elements. They hold before it is realized, and after.")
      .def(
          "stride", [](const Tensor& x, Integer dim) { return x.transpose(0, dim).strides().at(0); }, "dim"_a,
          "The stride of one axis.")
      .def("is_contiguous", &Tensor::is_contiguous, "Whether it is row-major.")
      .def("is_read_only", &Tensor::is_read_only, "Whether `assign` would refuse it.")
      .def("is_realized", &Tensor::is_realized, "Whether the work that computes it has been queued.")
      .def_prop_ro("_is_number", &Tensor::is_number)
      .def("__len__", length)
      .def("__hash__", [](nb::handle self) { return std::bit_cast<intptr_t>(self.ptr()); });
}

void bind_conversions(nb::class_<Tensor>& tensor) {
  tensor
      .def(
          "realize", [](const Tensor& x) -> const Tensor& { return x.realize(), x; }, Unlocked(), nb::rv_policy::none,
          "Queues the work that computes it, does not wait, and returns it.")
      .def(
          "assign", [](const Tensor& x, const Operand& value) -> const Tensor& { return x.assign(value), x; },
          "value"_a, Unlocked(), nb::rv_policy::none,
          "Replaces its elements with `value`, broadcast and cast, and returns it.\n\n"
          "Views see the new elements; expressions written earlier keep the old ones. Like other work it is\n"
          "lazy: memory borrowed with `from_dlpack` changes when the tensor is realized.")
      .def(
          "data_ptr", [](const Tensor& x) { return std::bit_cast<uintptr_t>(x.data()); }, Unlocked(),
          "Realizes it and returns the device's address of its first element, without waiting.")
      .def("numpy", to_numpy, nb::sig("def numpy(self) -> numpy.typing.NDArray[typing.Any]"),
           "Realizes it, waits, and returns a copy on the host. NumPy has no bfloat16, so that becomes float32.")
      .def(
          "tolist", [](const Tensor& x) { return to_python(x, "tolist"); }, nb::sig("def tolist(self) -> typing.Any"),
          "Its elements as nested lists of Python numbers.")
      .def("item", item, nb::sig("def item(self) -> typing.Any"), "Its one element as a Python number.")
      .def("__bool__", [](const Tensor& x) { return nb::bool_(item(x)); })
      .def("__int__", [](const Tensor& x) { return nb::int_(item(x)); })
      .def("__index__",
           [](const Tensor& x) {
             if (!is_integer(x.dtype()) || x.numel() != 1)
               throw TypeError("only a tensor of one integer can stand for an integer");
             return nb::int_(item(x));
           })
      .def("__float__", [](const Tensor& x) { return nb::float_(item(x)); })
      .def(
          "__array__",
          [](const Tensor& x, nb::handle dtype, std::optional<bool> copy) {
            if (copy == false) throw ValueError("a tensor reaches NumPy without a copy only by numpy.from_dlpack");
            return numpy.attr("asarray")(to_numpy(x), dtype);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
                  "numpy.typing.NDArray[typing.Any]"))
      .def(
          "__repr__",
          [](const Tensor& x) {
            std::ostringstream out;
            out << x;
            return out.str();
          },
          Unlocked())
      .def("to", converted, "targets"_a, "dtype"_a = nb::none(), "device"_a = nb::none(), "non_blocking"_a = false,
           "copy"_a = false,
           nb::sig("def to(self, *targets: onepass._types.DType | Device | str | Tensor, "
                   "dtype: onepass._types.DType | str | None = None, device: Device | str | None = None, "
                   "non_blocking: bool = False, copy: bool = False) -> Tensor"),
           "It with another dtype, on another device, or both, which a tensor may stand for. If nothing changes,\n"
           "the result shares its elements, unless it is to be a `copy`. It never blocks.")
      .def(
          "type_as", [](const Tensor& x, const Tensor& other) { return x.to(other.dtype()).to(other.device()); },
          "other"_a, "`to(other)`.")
      .def(
          "cpu", [](const Tensor& x) { return x.to(Device::cpu()); }, "`to(\"cpu\")`.")
      .def(
          "cuda", [](const Tensor& x, int index) { return x.to(Device::cuda(index)); }, "device"_a = 0,
          "It on the GPU with that number.");

  constexpr std::array kCasts = {std::pair{"bool", DType::Bool},         std::pair{"int", DType::Int32},
                                 std::pair{"long", DType::Int64},        std::pair{"half", DType::Float16},
                                 std::pair{"bfloat16", DType::BFloat16}, std::pair{"float", DType::Float32},
                                 std::pair{"double", DType::Float64}};
  for (const auto& [name, dtype] : kCasts) {
    const std::string doc = std::string("`to(\"") + name_of(dtype) + "\")`.";
    tensor.def(
        name, [dtype = dtype](const Tensor& x) { return x.to(dtype); }, doc.c_str());
  }
  // NumPy then leaves `numpy.float32(2) * x` to us.
  tensor.attr("__array_ufunc__") = nb::none();
}

/// A deep copy, or a tensor that has been pickled, has elements of its own. It is a leaf if the original requires grad.
void bind_copying(nb::class_<Tensor>& tensor) {
  using State = std::tuple<nb::bytes, std::string, Shape, std::string, bool>;
  tensor
      .def("__getstate__",
           [](const Tensor& x) {
             std::string elements(x.numel() * size_of(x.dtype()), 0);
             unlocked([&] { x.read(elements.data()); });
             return State(nb::bytes(elements.data(), elements.size()), name_of(x.dtype()), x.shape(), x.device().str(),
                          x.requires_grad());
           })
      .def("__setstate__",
           [](Tensor* self, const State& state) {
             const auto& [elements, name, shape, device, requires_grad] = state;
             const DType dtype = parse_dtype(name);
             const Tensor x =
                 unlocked([data = elements.data(), count = elements.size() / size_of(dtype), dtype, &shape = shape,
                           on = Device::parse(device)] { return from_host(data, count, dtype, shape, dtype, on); });
             new (self) Tensor(x.requires_grad_(requires_grad));
           })
      .def("__copy__", [](const Tensor& x) { return x; })
      // Realized, because the original may be borrowed memory that is about to change.
      .def(
          "__deepcopy__",
          [](const Tensor& x, nb::handle /*memo*/) {
            return x.detach().clone().realize().requires_grad_(x.requires_grad());
          },
          "memo"_a, Unlocked());
}

void bind_arithmetic(nb::class_<Tensor>& tensor) {
  using Binary = Tensor (*)(const Operand&, const Operand&);
  const auto special = [](const char* prefix, const char* name) { return std::string("__") + prefix + name + "__"; };
  const auto comparison = [&](const char* name, Binary f) {
    tensor.def(special("", name).c_str(), f, nb::is_operator());
  };
  const auto arithmetic = [&](const char* name, Binary f) {
    comparison(name, f);
    tensor.def(
        special("r", name).c_str(), [f](const Tensor& x, const Operand& y) { return f(y, x); }, nb::is_operator());
    tensor.def(
        special("i", name).c_str(),
        [f](const Tensor& x, const Operand& y) -> const Tensor& { return update(x, f(x, y)), x; }, nb::is_operator(),
        Unlocked(), nb::rv_policy::none);
  };
  using Entry = std::pair<const char*, Binary>;
  for (const auto& [name, f] :
       std::initializer_list<Entry>{{"eq", eq}, {"ne", ne}, {"lt", lt}, {"le", le}, {"gt", gt}, {"ge", ge}}) {
    comparison(name, f);
  }
  for (const auto& [name, f] : std::initializer_list<Entry>{{"add", add},
                                                            {"sub", sub},
                                                            {"mul", mul},
                                                            {"truediv", div},
                                                            {"floordiv", floor_divide},
                                                            {"mod", remainder},
                                                            {"pow", pow},
                                                            {"and", bitwise_and},
                                                            {"or", bitwise_or},
                                                            {"xor", bitwise_xor},
                                                            {"lshift", bitwise_left_shift},
                                                            {"rshift", bitwise_right_shift}}) {
    arithmetic(name, f);
  }
  tensor.def("__neg__", neg).def("__abs__", abs).def("__invert__", bitwise_not);
  tensor.def("__pos__", [](const Tensor& x) { return x; });
}

}  // namespace

std::string name_in(nb::handle object) {
  // NumPy's dtypes go by their classes, such as numpy.float32.
  const nb::object text =
      nb::steal(object.is_type() ? PyObject_GetAttrString(object.ptr(), "__name__") : PyObject_Str(object.ptr()));
  std::string name;
  if (!text.is_valid() || !nb::try_cast(text, name)) PyErr_Clear();
  constexpr std::string_view kPrefix = "torch.";
  return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name;
}

std::optional<Scalar> scalar_in(nb::handle object) {
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (int64_t value = 0; PyLong_Check(object.ptr()) && nb::try_cast(object, value)) return value;
  if (const nb::object fixed = fixed_number(object); fixed.is_valid()) return scalar_in(fixed);
  if (!PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(numpy_scalar.ptr()))) return std::nullopt;
  const nb::object plain = object.attr("item")();
  return plain.type().is(object.type()) ? std::nullopt : scalar_in(plain);
}

std::optional<Operand> operand_in(nb::handle object) {
  if (Tensor x; nb::try_cast(object, x, false)) return x;
  const std::optional<Scalar> number = scalar_in(object);
  return number ? std::optional<Operand>(*number) : std::nullopt;
}

std::optional<Integer> integer_in(nb::handle object) {
  if (const std::optional<Scalar> number = scalar_in(object)) {
    return number->dtype() == DType::Int64 ? std::optional(Integer{number->integer()}) : std::nullopt;
  }
  // A 0-d tensor of any library.
  if (PyIndex_Check(object.ptr()) == 0 || nb::getattr(object, "ndim", nb::none()).not_equal(nb::int_(0)))
    return std::nullopt;
  const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  if (index.is_valid()) return integer_in(index);
  PyErr_Clear();
  return std::nullopt;
}

std::optional<Integers> integers_in(nb::handle object) {
  std::vector<nb::object> items;
  if (!nb::try_cast(object, items)) return std::nullopt;
  Integers integers;
  for (const nb::object& item : items) {
    const std::optional<Integer> integer = integer_in(item);
    if (!integer) return std::nullopt;
    integers.push_back(*integer);
  }
  return integers;
}

std::optional<Axes> axes_in(nb::handle object) {
  if (object.is_none()) return Axes(std::nullopt);
  if (const std::optional<Integer> axis = integer_in(object)) return Axes(axis->value);
  const std::optional<Integers> axes = integers_in(object);
  return axes ? std::optional(Axes(*axes)) : std::nullopt;
}

Shape shape_in(const nb::args& sizes) {
  std::optional<Integers> shape = integers_in(sizes);
  if (!shape && sizes.size() == 1) shape = integers_in(sizes[0]);
  if (!shape) throw TypeError("sizes and axes are integers, given one by one or as one sequence");
  return *shape;
}

nb::tuple tuple_of(const Shape& shape) { return nb::tuple(nb::cast(shape)); }

nb::handle dtype_object(DType dtype) { return dtype_objects.at(static_cast<size_t>(dtype)); }

void bind_tensor(nb::module_& module, nb::class_<Tensor>& tensor) {
  bind_scatters({module, tensor});
  Scope{module, tensor}.function("_dropout_mask", api::dropout_mask, "");
  module.def("_add_gradients", api::add_gradients);
  module.def("_share_passes", api::share_passes);
  numpy = nb::module_::import_("numpy").release();
  numpy_scalar = nb::object(numpy.attr("generic")).release();
  const nb::object dtype_class = nb::module_::import_("onepass._types").attr("DType");
  for (size_t code = 0; code < dtype_objects.size(); ++code) {
    dtype_objects[code] = dtype_class(name_of(static_cast<DType>(code))).release();
  }
  bind_properties(tensor);
  bind_conversions(tensor);
  bind_copying(tensor);
  bind_arithmetic(tensor);

  module.def("_as_number", as_number);

  module.def("_from_host", [](uintptr_t address, size_t count, const Named<DType>& from, const Shape& shape,
                              const Named<DType>& dtype, const MaybeDevice& device) {
    const Device to = or_default(device);
    return unlocked([&] { return from_host(std::bit_cast<void*>(address), count, from, shape, dtype, to); });
  });
}

}  // namespace onepass::python
