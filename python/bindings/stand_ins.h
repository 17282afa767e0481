#pragma once

#include <nanobind/nanobind.h>

#include "onepass.h"

/// While `jit` traces a function, the function sees objects that answer as the caller's arrays and numbers do. Every
/// binding takes those in place of tensors and numbers, and returns them in place of tensors.
namespace onepass::python {

/// The function that turns this thread's new tensors into stand-ins; null outside a trace.
inline thread_local PyObject* make_stand_in = nullptr;

/// What the method `name` of `object` returns; null if it has none, or if it raises.
inline nanobind::object ask(nanobind::handle object, const char* name) noexcept {
  if (!nanobind::hasattr(object.type(), name)) return {};
  nanobind::object answer = nanobind::steal(PyObject_CallMethod(object.ptr(), name, nullptr));
  if (!answer.is_valid()) PyErr_Clear();
  return answer;
}

/// The present value of a dynamic number, which the trace then depends on; null for any other object.
inline nanobind::object fixed_number(nanobind::handle object) noexcept { return ask(object, "__onepass_number__"); }

}  // namespace onepass::python

namespace nanobind::detail {

template <>
struct type_caster<onepass::Tensor> : type_caster_base<onepass::Tensor> {
  using Plain = type_caster_base<onepass::Tensor>;

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    if (Plain::from_python(source, flags, cleanup)) return true;
    if (onepass::python::make_stand_in == nullptr) return false;
    inner = onepass::python::ask(source, "__onepass_tensor__");
    return inner.is_valid() && Plain::from_python(inner, flags, cleanup);
  }

  template <class T>
  static handle from_cpp(T&& value, rv_policy policy, cleanup_list* cleanup) noexcept {
    using onepass::python::make_stand_in;
    if (make_stand_in == nullptr) return Plain::from_cpp(std::forward<T>(value), policy, cleanup);
    // A binding that returns its own argument may have been given a stand-in, which is no Tensor to return.
    const object plain = steal(Plain::from_cpp(onepass::Tensor(value), rv_policy::move, cleanup));
    return plain.is_valid() ? PyObject_CallOneArg(make_stand_in, plain.ptr()) : nullptr;
  }

  object inner;
};

}  // namespace nanobind::detail
