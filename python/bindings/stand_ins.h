#pragma once

#include <nanobind/nanobind.h>

#include "onepass.h"

/// While `jit` traces a function, the function sees objects that answer as the caller's arrays and numbers do. Every
/// binding takes those in place of tensors and numbers, and returns them in place of tensors.
namespace onepass::python {

/// The Tracer of python/onepass/_trace/tracer.py whose function this thread is running, or null.
inline thread_local PyObject* tracer = nullptr;

/// Calls a method of the tracer, which itself works on plain tensors. Null if it raises.
inline nanobind::object ask_tracer(const char* method, nanobind::handle argument) noexcept {
  PyObject* const asked = std::exchange(tracer, nullptr);
  nanobind::object answer = nanobind::steal(PyObject_CallMethod(asked, method, "(O)", argument.ptr()));
  tracer = asked;
  return answer;
}

/// What the tracer converts `object` to; null if there is no tracer or no conversion.
inline nanobind::object converted_by_tracer(const char* method, nanobind::handle object) noexcept {
  if (tracer == nullptr) return {};
  nanobind::object answer = ask_tracer(method, object);
  if (!answer.is_valid()) PyErr_Clear();
  return answer.is_none() ? nanobind::object() : answer;
}

/// The present value of a dynamic number, which the trace then depends on; null for any other object.
inline nanobind::object fixed_number(nanobind::handle object) noexcept {
  return converted_by_tracer("to_number", object);
}

}  // namespace onepass::python

namespace nanobind::detail {

template <>
struct type_caster<onepass::Tensor> : type_caster_base<onepass::Tensor> {
  using Plain = type_caster_base<onepass::Tensor>;

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    if (Plain::from_python(source, flags, cleanup)) return true;
    inner = onepass::python::converted_by_tracer("to_tensor", source);
    return inner.is_valid() && Plain::from_python(inner, flags, cleanup);
  }

  template <class T>
  static handle from_cpp(T&& value, rv_policy policy, cleanup_list* cleanup) noexcept {
    if (onepass::python::tracer == nullptr) return Plain::from_cpp(std::forward<T>(value), policy, cleanup);
    // A binding that returns its own argument may have been given a stand-in, which is no Tensor to return.
    const object plain = steal(Plain::from_cpp(onepass::Tensor(value), rv_policy::move, cleanup));
    return plain.is_valid() ? onepass::python::ask_tracer("from_tensor", plain).release() : handle();
  }

  object inner;
};

}  // namespace nanobind::detail
