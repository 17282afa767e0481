#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "onepass.h"
#include "python/bindings/stand_ins.h"
#include "python/bindings/streams.h"

namespace onepass::python {

namespace nb = nanobind;
using namespace nb::literals;

/// Releases the GIL for its lifetime.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // An exiting interpreter ends a daemon thread here by unwinding it, which would abort the process.
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// What surrounds a call that may queue work. It joins a capture of PyTorch's or CuPy's while it still has the GIL.
struct EngineCall {
  JoinedCapture joined;
  ReleasedGil released;
};

/// For every call that may compile, wait, or take a lock under which an array's deleter asks for the GIL.
using Unlocked = nb::call_guard<EngineCall>;

template <class Work>
auto unlocked(Work work) {
  const EngineCall call;
  return work();
}

/// A dtype or a device as the caller named it. It is parsed inside the call, so that a bad name is an Error.
template <class T>
struct Named {
  std::string name;
  operator T() const {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_same_v<T, DType>) {
      return parse_dtype(name);
    } else {
      return Device::parse(name);
    }
  }
};
using MaybeDType = std::optional<Named<DType>>;
using MaybeDevice = std::optional<Named<Device>>;

inline Device or_default(const MaybeDevice& device) { return device ? *device : unlocked(default_device); }
inline std::optional<DType> parsed(const MaybeDType& dtype) {
  return dtype ? std::optional<DType>(DType(*dtype)) : std::nullopt;
}

/// An axis, a size or a position. Unlike nanobind's own integers it refuses a bool, which is a misplaced flag.
struct Integer {
  int64_t value;
  operator int64_t() const { return value; }  // NOLINT(google-explicit-constructor)
};
/// A sequence of them.
struct Integers : Shape {};

/// The name of a string, a Device, or a dtype or device of PyTorch or NumPy.
std::string name_in(nb::handle object);
/// Each is absent if the object is of another type.
std::optional<Scalar> scalar_in(nb::handle object);
std::optional<Operand> operand_in(nb::handle object);
std::optional<Integer> integer_in(nb::handle object);
std::optional<Integers> integers_in(nb::handle object);
std::optional<Axes> axes_in(nb::handle object);
/// Sizes given one by one, or as one sequence.
Shape shape_in(const nb::args& sizes);
nb::tuple tuple_of(const Shape& shape);
/// The member of onepass.DType.
nb::handle dtype_object(DType dtype);

void bind_tensor(nb::module_& module, nb::class_<Tensor>& tensor);
void bind_functions(nb::module_& module, nb::class_<Tensor>& tensor);
struct Scope;
void bind_selection(const Scope& scope);
void bind_indexing(nb::class_<Tensor>& tensor);
void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor);
void bind_operators(nb::module_& module);
void bind_trace(nb::module_& module);

/// A caster for an argument type that has no default constructor.
template <class T, std::optional<T> (*kParse)(nb::handle)>
struct Parser {
  using Value = T;
  template <class>
  using Cast = T&;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(nb::handle object, uint32_t /*flags*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    value = kParse(object);
    return value.has_value();
  }
  explicit operator T&() { return *value; }

  std::optional<T> value;
};

template <class T>
std::optional<Named<T>> named_in(nb::handle object) {
  return Named<T>{name_in(object)};
}

}  // namespace onepass::python

namespace nanobind::detail {

template <>
struct type_caster<onepass::Scalar> : onepass::python::Parser<onepass::Scalar, onepass::python::scalar_in> {
  static constexpr auto Name = const_name("float");  // NOLINT(readability-identifier-naming)
};

template <>
struct type_caster<onepass::Operand> : onepass::python::Parser<onepass::Operand, onepass::python::operand_in> {
  static constexpr auto Name = const_name("onepass._core.Tensor | float");  // NOLINT(readability-identifier-naming)
};

template <>
struct type_caster<onepass::python::Integer>
    : onepass::python::Parser<onepass::python::Integer, onepass::python::integer_in> {
  static constexpr auto Name = const_name("int");  // NOLINT(readability-identifier-naming)
};

template <>
struct type_caster<onepass::python::Integers>
    : onepass::python::Parser<onepass::python::Integers, onepass::python::integers_in> {
  static constexpr auto Name = const_name("collections.abc.Sequence[int]");  // NOLINT(readability-identifier-naming)
};

template <>
struct type_caster<onepass::Axes> : onepass::python::Parser<onepass::Axes, onepass::python::axes_in> {
  static constexpr auto Name = const_name("int | collections.abc.Sequence[int]");  // NOLINT(readability-*)
};

template <class T>
struct type_caster<onepass::python::Named<T>>
    : onepass::python::Parser<onepass::python::Named<T>, onepass::python::named_in<T>> {
  static constexpr auto Name =  // NOLINT(readability-identifier-naming)
      const_name<std::is_same_v<T, onepass::DType>>("onepass._types.DType | str", "onepass._core.Device | str");
};

template <>
struct type_caster<onepass::DType> {
  static constexpr auto Name = const_name("onepass._types.DType");  // NOLINT(readability-identifier-naming)
  static handle from_cpp(onepass::DType dtype, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return onepass::python::dtype_object(dtype).inc_ref();
  }
};

}  // namespace nanobind::detail
