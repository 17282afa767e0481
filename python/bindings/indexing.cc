// x[key] and x[key] = value, by PyTorch's rules.

#include <algorithm>
#include <numeric>

#include "python/bindings/bindings.h"

namespace onepass::python {
namespace {

/// What is left of a key once its integers, slices and Nones have made a view.
struct Selection {
  Tensor view;
  Shape axes;       ///< Of the view.
  Tensors indices;  ///< One for each of those axes; a mask covers as many as it has.
};

/// The parts of a key, with lists and arrays as tensors.
std::vector<nb::object> parts_of(nb::handle key, const Tensor& x) {
  std::vector<nb::object> parts;
  for (const nb::handle part : nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key)) {
    const bool is_list =
        PySequence_Check(part.ptr()) != 0 && !nb::isinstance<Tensor>(part) && !nb::isinstance<nb::str>(part);
    parts.push_back(is_list ? nb::module_::import_("onepass").attr("tensor")(part, nb::none(), x.device())
                            : nb::borrow(part));
  }
  return parts;
}

int64_t axes_used_by(nb::handle part) {
  if (Tensor index; nb::try_cast(part, index)) return index.dtype() == DType::Bool ? index.rank() : 1;
  return part.is_none() || part.is(Py_Ellipsis) ? 0 : 1;
}

Selection select_by(const Tensor& x, nb::handle key) {
  const std::vector<nb::object> parts = parts_of(key, x);
  int64_t spare = x.rank();
  for (const nb::object& part : parts) spare -= axes_used_by(part);
  if (spare < 0) {
    throw IndexError("index: " + std::to_string(x.rank() - spare) + " indices are too many for a tensor of rank " +
                     std::to_string(x.rank()));
  }
  if (std::ranges::count_if(parts, [](nb::handle part) { return part.is(Py_Ellipsis); }) > 1) {
    throw IndexError("index: there can be only one ...");
  }

  Selection selection{x};
  Tensor& view = selection.view;
  int64_t axis = 0;
  for (const nb::object& part : parts) {
    if (part.is(Py_Ellipsis)) {
      axis += spare;
    } else if (part.is_none()) {
      view = view.unsqueeze(axis++);
    } else if (nb::isinstance<nb::slice>(part)) {
      Py_ssize_t start = 0;
      Py_ssize_t stop = 0;
      Py_ssize_t step = 0;
      if (PySlice_Unpack(part.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
      view = view.slice(axis++, start, stop, step);
    } else if (nb::isinstance<Tensor>(part)) {
      selection.axes.push_back(axis);
      selection.indices.push_back(nb::cast<Tensor>(part));
      axis += axes_used_by(part);
    } else if (const std::optional<Scalar> index = scalar_in(part); index && index->dtype() == DType::Int64) {
      view = view.select(axis, index->integer());
    } else {
      throw TypeError("an index is an integer, a slice, None, ..., or a tensor or list of integers");
    }
  }
  return selection;
}

/// Each element's position among the indexed axes, taken together; -1 where an index is out of range.
Tensor positions(const Selection& selection) {
  Tensor position;
  for (size_t i = 0; i < selection.axes.size(); ++i) {
    const Tensor& given = selection.indices[i];
    if (given.dtype() == DType::Bool) {
      throw IndexError("index: a mask would give a shape that depends on data; use where() or masked_fill()");
    }
    if (given.dtype() != DType::Int64 && given.dtype() != DType::Int32 && given.numel() > 0) {
      throw IndexError(std::string("index: a tensor of ") + name_of(given.dtype()) +
                       " cannot index; use int64 or int32");
    }
    const int64_t size = selection.view.size(selection.axes[i]);
    const Tensor wide = given.to(DType::Int64);
    const Tensor index = where(wide < 0, wide + size, wide);
    position = i == 0 ? index : where((position >= 0) & (index >= 0) & (index < size), position * size + index, -1);
  }
  return position;
}

Tensor get(const Tensor& x, nb::handle key) {
  const Selection selection = select_by(x, key);
  const auto& [view, axes, indices] = selection;
  if (axes.empty()) return view;
  const Tensor position = positions(selection);

  // The indexed axes become one: where they are if they are neighbours, else in front.
  const int64_t count = std::ssize(axes);
  const int64_t first = axes.back() - axes.front() + 1 == count ? axes.front() : 0;
  Shape order(view.rank());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(selection.axes, axis) != 0; });
  order.insert(order.begin() + first, axes.begin(), axes.end());
  const Tensor picked = view.permute(order).flatten(first, first + count - 1).index_select(first, position.flatten());

  Shape shape = picked.shape();
  shape.insert(shape.erase(shape.begin() + first), position.shape().begin(), position.shape().end());
  return picked.reshape(shape);
}

void set(const Tensor& x, nb::handle key, Operand value) {
  const auto [view, axes, indices] = select_by(x, key);
  if (!axes.empty()) {
    if (axes.size() > 1 || indices[0].dtype() != DType::Bool) {
      throw IndexError("index: cannot assign through a tensor of indices; use slices, or one mask");
    }
    Shape shape = indices[0].shape();
    if (!std::equal(shape.begin(), shape.end(), view.shape().begin() + axes[0])) {
      throw IndexError("index: the shape of the mask must be that of the axes that it covers");
    }
    shape.resize(view.rank() - axes[0], 1);
    value = masked_fill(view, indices[0].reshape(shape), value);
  }
  const ReleasedGil released;
  view.assign(value);
}

}  // namespace

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  const Tensor* element = value.tensor();
  if (element == nullptr) return where(mask, full_like(x, *value.scalar()), x);
  if (element->rank() != 0) throw ValueError("masked_fill: the value must be a number or a 0-d tensor; use where()");
  return where(mask, element->to(x.dtype()), x);
}

void bind_indexing(nb::class_<Tensor>& tensor) {
  tensor
      .def("__getitem__", get, "key"_a.none(),
           "Integers, slices with a positive step, None and ... give a view. Tensors or lists of integers give a\n"
           "copy, and are checked like the index of `gather`, except that they may be negative.")
      .def("__setitem__", set, "key"_a.none(), "value"_a,
           "`x[key].assign(value)`. With a bool tensor in the key, fills in one value where it holds.")
      .def(
          "__iter__",
          [](const Tensor& x) {
            if (x.rank() == 0) throw TypeError("a 0-d tensor cannot be iterated over");
            Tensors rows;
            for (int64_t i = 0; i < x.size(0); ++i) rows.push_back(x[i]);
            return nb::iter(nb::cast(rows));
          },
          nb::sig("def __iter__(self) -> collections.abc.Iterator[Tensor]"));
}

}  // namespace onepass::python
