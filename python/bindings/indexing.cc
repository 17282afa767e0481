// x[key] and x[key] = value.

#include "python/bindings/bindings.h"

namespace onepass::python {
namespace {

Subscripts::value_type subscript_in(nb::handle part, const Tensor& x) {
  if (part.is(Py_Ellipsis)) return Ellipsis{};
  if (part.is_none()) return NewAxis{};
  if (Tensor index; nb::try_cast(part, index, false)) return index;
  if (nb::isinstance<nb::slice>(part)) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    if (PySlice_Unpack(part.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
    return Slice{start, stop, step};
  }
  if (const std::optional<Scalar> index = scalar_in(part); index && index->dtype() == DType::Int64) {
    return index->integer();
  }
  if (!scalar_in(part) && !nb::isinstance<nb::str>(part) && nb::hasattr(part, "__len__")) {
    return nb::cast<Tensor>(nb::module_::import_("onepass").attr("tensor")(part, nb::none(), x.device()));
  }
  throw TypeError("an index is an integer, a slice, None, ..., or a tensor or list of integers");
}

Subscripts subscripts_in(nb::handle key, const Tensor& x) {
  if (!nb::isinstance<nb::tuple>(key)) return {subscript_in(key, x)};
  Subscripts parts;
  for (const nb::handle part : key) parts.push_back(subscript_in(part, x));
  return parts;
}

}  // namespace

void bind_indexing(nb::class_<Tensor>& tensor) {
  tensor
      .def(
          "__getitem__",
          [](const Tensor& x, nb::handle key) {
            return unlocked([&x, parts = subscripts_in(key, x)] { return subscript(x, parts); });
          },
          "key"_a.none(),
          "Integers, 0-d tensors, slices with a positive step, None and ... give a view. Other tensors or lists of\n"
          "integers give a copy, and are checked like the index of `gather`, except that they may be negative.")
      .def(
          "__setitem__",
          [](const Tensor& x, nb::handle key, const Operand& value) {
            unlocked([&, parts = subscripts_in(key, x)] { assign_subscript(x, parts, value); });
          },
          "key"_a.none(), "value"_a,
          "Writes `value` to the elements that the key names; of equal indices, the last wins. With a bool tensor in\n"
          "the key, fills in one value where it holds.")
      .def(
          "__iter__",
          [](const Tensor& x) {
            if (x.rank() == 0) throw TypeError("a 0-d tensor cannot be iterated over");
            return nb::iter(nb::cast(x.unbind()));
          },
          nb::sig("def __iter__(self) -> collections.abc.Iterator[Tensor]"));
}

}  // namespace onepass::python
