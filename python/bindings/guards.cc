// Checks, before each replay, that a traced function would read what it read then. See onepass/_trace/guards.py.

#include "python/bindings/guards.h"

#include <absl/container/inlined_vector.h>

#include <bit>

#include "python/bindings/bindings.h"

namespace onepass::python {
namespace {

/// How a guard gets its value from `key` and from the value of an earlier guard, its source.
enum class Fetch : uint8_t { Argument, Constant, Source, Attribute, Item, Call };
/// What must hold of that value and `expected`.
enum class Test : uint8_t { Nothing, Missing, Is, IsReferent, HasType, Equals, IsSameAs, Return };

using Values = absl::InlinedVector<nb::object, 64>;

/// Null if there is no such value.
nb::object fetch(Fetch how, nb::handle source, nb::handle key, const nb::list& arguments) {
  PyObject* found = nullptr;
  switch (how) {
    case Fetch::Argument: return arguments[PyLong_AsSize_t(key.ptr())];
    case Fetch::Constant: return nb::borrow(key);
    case Fetch::Source: return nb::borrow(source);
    case Fetch::Attribute: found = PyObject_GetAttr(source.ptr(), key.ptr()); break;
    case Fetch::Call: found = PyObject_CallOneArg(key.ptr(), source.ptr()); break;
    case Fetch::Item:
      // A dict's own lookup, which adds nothing to a defaultdict.
      found = PyDict_Check(source.ptr()) ? Py_XNewRef(PyDict_GetItemWithError(source.ptr(), key.ptr()))
                                         : PyObject_GetItem(source.ptr(), key.ptr());
      break;
  }
  if (found == nullptr && PyErr_Occurred() != nullptr) {
    if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  return nb::steal(found);
}

/// Python takes 1 for 1.0 and 0.0 for -0.0, but a graph does not.
bool equals(nb::handle a, nb::handle b) {
  if (a.is(b)) return true;
  if (!a.type().is(b.type())) return false;
  const auto bits = [](nb::handle x) { return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(x.ptr())); };
  return PyFloat_Check(a.ptr()) ? bits(a) == bits(b) : a.equal(b);
}

bool passes(Test test, nb::handle value, nb::handle expected, const Values& earlier) {
  if (!value.is_valid()) return test == Test::Missing;
  switch (test) {
    case Test::Missing: return false;
    case Test::Is: return value.is(expected);
    case Test::IsReferent: return !value.is_none() && value.is(expected());
    case Test::HasType: return value.type().is(expected);
    case Test::Equals: return equals(value, expected);
    case Test::IsSameAs: return value.is(earlier[PyLong_AsSize_t(expected.ptr())]);
    case Test::Nothing:
    case Test::Return: break;
  }
  return true;
}

/// Each guard is a tuple (source, Fetch, key, Test, expected), with the two enums as their numbers.
std::optional<nb::list> check(const nb::list& guards, const nb::list& arguments) {
  Values values;
  values.reserve(guards.size());
  nb::list returned;
  for (const nb::handle guard : guards) {
    const auto part = [&](int i) { return nb::handle(PyTuple_GET_ITEM(guard.ptr(), i)); };
    const auto number = [&](int i) { return PyLong_AsLong(part(i).ptr()); };
    const int64_t source = number(0);
    const auto test = static_cast<Test>(number(3));
    nb::object value =
        fetch(static_cast<Fetch>(number(1)), source < 0 ? nb::handle() : values[source], part(2), arguments);
    if (!passes(test, value, part(4), values)) return std::nullopt;
    if (test == Test::Return) returned.append(value);
    values.push_back(std::move(value));
  }
  return returned;
}

}  // namespace

void bind_guards(nb::module_& module) {
  nb::enum_<Fetch>(module, "_Fetch")
      .value("ARGUMENT", Fetch::Argument)
      .value("CONSTANT", Fetch::Constant)
      .value("SOURCE", Fetch::Source)
      .value("ATTRIBUTE", Fetch::Attribute)
      .value("ITEM", Fetch::Item)
      .value("CALL", Fetch::Call);
  nb::enum_<Test>(module, "_Test")
      .value("NOTHING", Test::Nothing)
      .value("MISSING", Test::Missing)
      .value("IS", Test::Is)
      .value("IS_REFERENT", Test::IsReferent)
      .value("HAS_TYPE", Test::HasType)
      .value("EQUALS", Test::Equals)
      .value("IS_SAME_AS", Test::IsSameAs)
      .value("RETURN", Test::Return);
  module.def("_check_guards", check,
             nb::sig("def _check_guards(guards: list[typing.Any], arguments: list[typing.Any], /) -> "
                     "list[typing.Any] | None"),
             "None if a guard fails; else the values of those whose test is RETURN.");
}

}  // namespace onepass::python
