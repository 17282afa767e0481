// What the operator classes and onepass.backend build on.

#include "ops/objects/dispatch.h"
#include "python/bindings/bindings.h"

namespace onepass::python {
namespace {

/// A call on an array of any library, as the dispatcher sees it.
struct ArrayCall {
  using Builder = nb::object;
  using Detector = nb::object;
  using Kernel = nb::object;
  using Results = std::vector<nb::object>;

  [[nodiscard]] std::string device_name() const { return nb::str("{}").format(spec.attr("device")).c_str(); }
  [[nodiscard]] bool is_accepted_by(const Detector& detector) const {
    return static_cast<bool>(nb::bool_(detector(spec.attr("device"))));
  }
  [[nodiscard]] std::string signature() const { return nb::str("{} of {}").format(spec, x.type()).c_str(); }
  [[nodiscard]] bool requires_grad() const { return needs_gradient; }
  [[nodiscard]] size_t check() const {
    const Tensor like =
        zeros(nb::cast<Shape>(spec.attr("shape")), parse_dtype(name_in(spec.attr("dtype"))), Device::cpu());
    return builtin.run(like).size();
  }
  [[nodiscard]] Results run_builtin() const { return nb::cast<Results>(builtin_kernel(x)); }

  [[nodiscard]] Kernel build(const Builder& builder) const {
    nb::object kernel = builder(spec, **arguments);
    return nb::isinstance<nb::callable>(kernel) ? kernel : nb::object();
  }

  [[nodiscard]] Results run(const Kernel& kernel) const {
    const nb::object returned = kernel(x);
    const bool several = nb::isinstance<nb::tuple>(returned) || nb::isinstance<nb::list>(returned);
    Results results = several ? nb::cast<Results>(returned) : Results{returned};
    std::erase_if(results, [](const nb::object& result) { return result.is_none(); });
    return results;
  }

  const ops::Operator& builtin;
  nb::handle spec;  ///< A backend.TensorSpec.
  bool needs_gradient;
  nb::handle x;
  nb::handle arguments;  ///< A dict, for builders.
  nb::handle builtin_kernel;
};

using Keywords = nb::typed<nb::dict, nb::str, nb::any>;
using ArrayTargets = api::Targets<ArrayCall>;

nb::object callable(const std::string& what, nb::handle function) {
  if (!nb::isinstance<nb::callable>(function))
    throw TypeError(what + " must be callable, not " + nb::repr(function).c_str());
  return nb::borrow(function);
}

/// A `kernel_map`, apart: the built-in kernels take a layout, and the dispatcher a builder.
struct KernelMapEntries {
  KernelMapEntries(const std::string& op, const nb::dict& kernel_map) {
    for (const auto [name, entry] : kernel_map) {
      const std::string key = nb::str(name).c_str();
      api::check_kernel_key(op, key);
      if (nb::isinstance<RegisterLayout>(entry)) {
        layouts.emplace(key, nb::cast<RegisterLayout>(entry));
      } else {
        builder = std::make_shared<const nb::object>(
            callable(op + ": what kernel_map holds, unless it is a RegisterLayout,", entry));
      }
    }
  }

  ops::KernelMap layouts;
  ArrayTargets::Builder builder;
};

struct ArrayOperator {
  ops::Operator builtin;
  api::Dispatcher<ArrayCall> dispatcher;
};

/// A builder or a kernel may refer back to its operator, and the collector must see that cycle.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  int status = 0;
  if (nb::inst_ready(self)) {
    nb::inst_ptr<ArrayOperator>(self)->dispatcher.visit(
        [&](nb::handle held) { status = status != 0 ? status : visit(held.ptr(), arg); });
  }
  return status;
}

/// The argument `name` of a constructor, unless it is absent or None.
template <class T>
std::optional<T> argument_in(const std::string& op, const nb::dict& arguments, const char* name, const char* expected) {
  if (!arguments.contains(name) || arguments[name].is_none()) return std::nullopt;
  try {
    return nb::cast<T>(arguments[name]);
  } catch (const nb::cast_error&) {
    throw TypeError(op + ": " + name + " must be " + expected + ", not " + nb::repr(arguments[name]).c_str());
  }
}

void construct(ArrayOperator* self, const std::string& op, const Keywords& given,
               const std::optional<std::string>& target, const Keywords& kernel_map, bool tune) {
  const ops::Arguments arguments{
      .dim = argument_in<Axes>(op, given, "dim", "an integer, a list of integers or None").value_or(std::nullopt),
      .keepdim = argument_in<bool>(op, given, "keepdim", "a bool"),
      .correction = argument_in<double>(op, given, "correction", "a number"),
      .ord = argument_in<double>(op, given, "ord", "a number"),
      .dtype = parsed(argument_in<Named<DType>>(op, given, "dtype", "a dtype")),
  };
  const KernelMapEntries entries(op, kernel_map);
  new (self) ArrayOperator{{op, arguments, {ops::BUILTIN, entries.layouts, tune}}, {op, target, entries.builder}};
}

void bind_targets(nb::module_& module) {
  ArrayTargets* const targets = &ArrayTargets::instance();
  module.def("_register_builder", [=](const std::string& op, const std::string& target, nb::handle builder) {
    targets->add_builder(op, target, callable("a builder", builder));
  });
  module.def("_register_detector", [=](const std::string& target, nb::handle detector) {
    targets->add_detector(target, callable("a detector", detector));
  });
  module.def("_unregister_target", [=](const std::string& target) { targets->remove(target); });
  module.def("_registered_targets", [=] { return targets->names(); });
  module.def(
      "_set_default_target", [=](const std::optional<std::string>& target) { targets->set_default(target); },
      "target"_a.none());
  module.def("_default_target", [=] { return targets->snapshot().default_target; });
  module.def("_register_or_undo", [=](nb::handle load) {
    ArrayTargets::State before = targets->snapshot();
    try {
      load();
    } catch (...) {
      targets->restore(std::move(before));
      throw;
    }
  });
}

}  // namespace

void bind_operators(nb::module_& module) {
  static const std::array<PyType_Slot, 2> kSlots = {
      {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {0, nullptr}}};
  nb::class_<ArrayOperator>(module, "_Operator", nb::type_slots(kSlots.data()),
                            "An operator's built-in kernels, and who serves it.")
      .def("__init__", construct, "name"_a, "arguments"_a, "target"_a.none(), "kernel_map"_a, "tune"_a)
      .def_prop_ro("kernel_key", [](const ArrayOperator& self) { return self.builtin.kernel_key(); })
      .def_prop_ro("chosen_target", [](ArrayOperator& self) { return self.dispatcher.chosen_target(); })
      .def_prop_ro("is_builtin", [](ArrayOperator& self) { return self.dispatcher.is_builtin(); })
      .def("run_builtin", [](const ArrayOperator& self, const Tensor& x) { return self.builtin.run(x); })
      .def("check_gradient",
           [](ArrayOperator& self, nb::handle spec) {
             self.dispatcher.choose({self.builtin, spec, true});
           })
      .def("serve", [](ArrayOperator& self, nb::handle spec, bool requires_grad, nb::handle x,
                       const Keywords& arguments, nb::handle builtin_kernel) {
        return self.dispatcher.serve({self.builtin, spec, requires_grad, x, arguments, builtin_kernel});
      });
  bind_targets(module);
}

}  // namespace onepass::python
