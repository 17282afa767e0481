#include "ops/subscript.h"

#include <algorithm>
#include <numeric>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/internal/call.h"
#include "ops/internal/checked_index.h"
#include "ops/scatter.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/scatter.h"

namespace onepass {
namespace {

using KeyPart = Subscripts::value_type;

/// A tensor in a key, and the first axis that it indexes.
struct Indexer {
  int64_t axis;
  Tensor index;
};

/// What is left of a key once its integers, slices and new axes have made a view.
struct Selection {
  Tensor view;
  /// 0-d integers whose values are not known yet. The view still has their axes.
  std::vector<Indexer> unknown;
  /// Their axes are counted without those of `unknown`.
  std::vector<Indexer> arrays;
};

int64_t axes_used_by(const KeyPart& part) {
  if (const auto* index = std::get_if<Tensor>(&part)) return index->dtype() == DType::Bool ? index->rank() : 1;
  return std::holds_alternative<NewAxis>(part) || std::holds_alternative<Ellipsis>(part) ? 0 : 1;
}

Selection select_by(const Tensor& x, const Subscripts& key) {
  int64_t spare = x.rank();
  for (const KeyPart& part : key) spare -= axes_used_by(part);
  if (spare < 0) fail<IndexError>("index: ", x.rank() - spare, " indices are too many for a tensor of rank ", x.rank());
  if (std::ranges::count_if(key, [](const KeyPart& part) { return std::holds_alternative<Ellipsis>(part); }) > 1) {
    fail<IndexError>("index: there can be only one ...");
  }

  Selection selection{x};
  Tensor& view = selection.view;
  int64_t axis = 0;
  for (const KeyPart& part : key) {
    if (std::holds_alternative<Ellipsis>(part)) {
      axis += spare;
    } else if (std::holds_alternative<NewAxis>(part)) {
      view = view.unsqueeze(axis++);
    } else if (const auto* slice = std::get_if<Slice>(&part)) {
      view = view.slice(axis++, slice->start, slice->end, slice->step);
    } else if (const auto* integer = std::get_if<int64_t>(&part)) {
      view = view.select(axis, *integer);
    } else if (const auto& index = std::get<Tensor>(part);
               index.rank() > 0 || !is_integer(index.dtype()) || is_unsigned(index.dtype())) {
      selection.arrays.push_back({axis - std::ssize(selection.unknown), index});
      axis += axes_used_by(part);
    } else if (api::TraceScope::current() == 0) {
      view = view.select(axis, index.item<int64_t>());
    } else {
      selection.unknown.push_back({axis++, index});
    }
  }
  return selection;
}

/// The int64 positions that an index names on its axis of `x`. Negative ones count from the end.
Tensor from_front(const Tensor& x, const Indexer& indexer) {
  using namespace ir;
  api::Call call("index");
  const int64_t size = x.size(indexer.axis);
  const UOp given = cast(call.value(indexer.index), DType::Int64);
  if (size == 0 && given.size() > 0) call.fail<IndexError>("the axis is empty, so every index is out of range");
  const auto integer = [](int64_t value) { return api::integer(value, DType::Int64); };
  const UOp checked = api::checked_index(given, integer(-size), integer(size - 1), size, arg::Fault::IndexOutOfRange);
  const UOp wrapped = ir::where(less(checked, integer(0)), checked + integer(size), checked);
  return call.result(min(max(wrapped, integer(0)), integer(size - 1)));
}

/// Each element's position among the indexed axes, taken together.
Tensor joint_positions(const Tensor& x, const std::vector<Indexer>& arrays) {
  Tensor position;
  for (const Indexer& array : arrays) {
    const DType dtype = array.index.dtype();
    if (dtype == DType::Bool) {
      fail<IndexError>("index: a mask would give a shape that depends on data; use where() or masked_fill()");
    }
    if (dtype != DType::Int64 && dtype != DType::Int32 && array.index.numel() > 0) {
      fail<IndexError>("index: a tensor of ", name_of(dtype), " cannot index; use int64 or int32");
    }
    const Tensor index = from_front(x, array);
    position = position.defined() ? position * x.size(array.axis) + index : index;
  }
  return position;
}

/// How tensors of indices rearrange a tensor. Its indexed axes become one: where they are if they are neighbours, else
/// in front.
struct Arrangement {
  Arrangement(const Tensor& x, const std::vector<Indexer>& arrays)
      : position(joint_positions(x, arrays)), order(x.rank()) {
    Shape axes;
    for (const Indexer& array : arrays) axes.push_back(array.axis);
    first = axes.back() - axes.front() + 1 == std::ssize(axes) ? axes.front() : 0;
    last = first + std::ssize(axes) - 1;
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis) != 0; });
    order.insert(order.begin() + first, axes.begin(), axes.end());
  }

  [[nodiscard]] Tensor joined(const Tensor& x) const { return x.permute(order).flatten(first, last); }
  /// Undoes `joined(like)`.
  [[nodiscard]] Tensor parted(const Tensor& y, const Tensor& like) const {
    Shape inverse(order.size());
    for (size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = static_cast<int64_t>(axis);
    return y.reshape(like.permute(order).shape()).permute(inverse);
  }
  /// The shape of what the indices pick from a joined tensor.
  [[nodiscard]] Shape picked_shape(Shape shape) const {
    shape.insert(shape.erase(shape.begin() + first), position.shape().begin(), position.shape().end());
    return shape;
  }

  Tensor position;
  Shape order;
  int64_t first;
  int64_t last;
};

/// Positions, to broadcast along every other axis of `x`.
UOp along(const UOp& position, const Tensor& x, int64_t axis) {
  return ir::reshaped(position, ir::resized(Dims(x.rank(), 1), static_cast<int>(axis), position.size()));
}

/// `index_select` for positions that have been checked.
Tensor slices_at(const Tensor& x, int64_t axis, const Tensor& position) {
  if (x.numel() == 0 || position.numel() == 0) return x.index_select(axis, position.flatten());
  api::Call call("index");
  Dims shape = call.take(x).window.shape;
  shape[axis] = position.numel();
  call.check_shape(shape, x.dtype());
  return call.result(ir::gather(call.value(x), along(call.value(position), x, axis), static_cast<int>(axis)));
}

Tensor picked_by(const Tensor& x, const std::vector<Indexer>& arrays) {
  const Arrangement arranged(x, arrays);
  const Tensor joined = arranged.joined(x);
  return slices_at(joined, arranged.first, arranged.position).reshape(arranged.picked_shape(joined.shape()));
}

/// PyTorch lets a value have further axes of size 1 in front.
Operand without_leading_ones(Operand value, int64_t rank) {
  for (const Tensor* y = value.tensor(); y != nullptr && y->rank() > rank && y->size(0) == 1; y = value.tensor())
    value = y->squeeze(0);
  return value;
}

/// `value`, in the dtype of `joined` and with a slice for each of the indices.
Tensor slices_of(const Operand& value, const Tensor& joined, const Arrangement& arranged) {
  api::Call call("index");
  const Shape picked = arranged.picked_shape(joined.shape());
  const Dims shape(picked.begin(), picked.end());
  const Operand given = without_leading_ones(value, std::ssize(shape));
  call.take(joined);
  if (given.tensor() != nullptr) call.check_expands(*given.tensor(), shape);
  if (given.scalar() != nullptr) call.check_fits(*given.scalar(), joined.dtype());
  Shape flat = joined.shape();
  flat[arranged.first] = arranged.position.numel();
  return call.result(ir::expand(call.value(given, joined.dtype()), shape)).reshape(flat);
}

/// `x` with the slices of `values` written at the vector `position` along an axis, except where that is negative.
Tensor with_slices(const Tensor& x, int64_t axis, const Tensor& position, const Tensor& values) {
  if (values.numel() == 0) return index_add(x, axis, position, values);
  api::Call call("index");
  return call.result(
      ir::scattered(call.value(x), call.value(values), along(call.value(position), x, axis), static_cast<int>(axis)));
}

/// `position` where all indices are in range, and else -1: a bad index writes nothing.
Tensor unless_bad(Tensor position, const Tensor& x, const std::vector<Indexer>& arrays) {
  for (const auto& [axis, index] : arrays) {
    const Tensor wide = index.to(DType::Int64);
    position = where((wide >= -x.size(axis)) & (wide < x.size(axis)), position, -1);
  }
  return position;
}

bool is_one_mask(const std::vector<Indexer>& arrays) {
  return arrays.size() == 1 && arrays[0].index.dtype() == DType::Bool;
}

/// `x` with `value` wherever the mask holds, or with `value` added there.
Tensor filled_where(const Tensor& x, const Indexer& indexer, const Operand& value, bool accumulate) {
  const auto& [axis, mask] = indexer;
  Shape shape = mask.shape();
  if (!std::equal(shape.begin(), shape.end(), x.shape().begin() + axis)) {
    fail<IndexError>("index: the shape of the mask must be that of the axes that it covers");
  }
  // The elements that a mask picks lie along one axis, whose size depends on data, so the value cannot vary along it.
  const int64_t after = x.rank() - axis - mask.rank();
  const Operand given = without_leading_ones(value, after);
  api::Call call("index");
  const api::Window& window = call.take(x).window;
  if (const Tensor* y = given.tensor(); y != nullptr && y->rank() > after)
    call.fail<IndexError>("a mask takes one value for all positions, not ", api::describe(*y), "; use where()");
  if (given.tensor() != nullptr) call.check_expands(*given.tensor(), window.shape);
  if (given.scalar() != nullptr) call.check_fits(*given.scalar(), x.dtype());
  const Tensor fill = call.result(call.value(given, x.dtype()));
  shape.resize(x.rank() - axis, 1);
  return where(mask.reshape(shape), accumulate ? x + fill : fill, x);
}

/// Writes only the elements that the indices name.
void assign_indexed(const Tensor& view, const std::vector<Indexer>& arrays, const Operand& value) {
  api::Call call("index");
  const Tensor::Impl& target = call.take_concrete(view);
  call.check_real(view);
  call.check_writable(view);
  const Arrangement arranged(view, arrays);
  const Tensor joined = arranged.joined(view);
  const Tensor values = slices_of(value, joined, arranged);
  if (values.numel() == 0) return;
  if (joined.impl().base == target.base) {
    joined.assign(with_slices(joined, arranged.first, unless_bad(arranged.position, view, arrays).flatten(), values));
    return;
  }
  // No strides can join the indexed axes, so each element gets a position of its own in all of the memory.
  const Dims all = {target.base->value().size()};
  const Tensor places = call.result(target.window.apply(ir::iota(DType::Int64, all)));
  const Tensor memory = call.view(view, api::Window::row_major(all));
  const Tensor slices = slices_at(arranged.joined(places), arranged.first, arranged.position);
  Shape shape(slices.rank(), 1);
  shape[arranged.first] = -1;
  const Tensor is_bad = unless_bad(arranged.position, view, arrays).reshape(shape) < 0;
  memory.assign(with_slices(memory, 0, where(is_bad, -1, slices).flatten(), values.flatten()));
}

void assign_picked(const Tensor& view, const std::vector<Indexer>& arrays, const Operand& value) {
  if (arrays.empty()) {
    view.assign(without_leading_ones(value, view.rank()));
  } else if (is_one_mask(arrays)) {
    view.assign(filled_where(view, arrays[0], value, /*accumulate=*/false));
  } else {
    assign_indexed(view, arrays, value);
  }
}

/// Takes out the slice at the last unknown integer, writes to that, and puts it back.
void assign_selection(Selection selection, const Operand& value) {
  if (selection.unknown.empty()) return assign_picked(selection.view, selection.arrays, value);
  const Tensor whole = selection.view;
  const int64_t axis = selection.unknown.back().axis;
  const Tensor start = from_front(whole, selection.unknown.back());
  const Tensor slice = whole.index_select(axis, start);
  selection.view = slice.squeeze(axis);
  selection.unknown.pop_back();
  assign_selection(std::move(selection), value);
  assign_at(whole, axis, start, slice);
}

}  // namespace

Tensor subscript(const Tensor& x, const Subscripts& key) {
  auto [view, unknown, arrays] = select_by(x, key);
  for (auto integer = unknown.rbegin(); integer != unknown.rend(); ++integer) {
    view = view.index_select(integer->axis, from_front(view, *integer)).squeeze(integer->axis);
  }
  if (!arrays.empty()) return picked_by(view, arrays);
  if (unknown.empty()) return view;
  // A write to this copy would be lost, where PyTorch's view passes it on.
  const Tensor::Impl& copy = view.impl();
  return api::make_tensor(copy.base->place(), copy.base->value(), copy.dtype, copy.window, /*read_only=*/true);
}

Tensor index_put(const Tensor& x, const std::vector<std::optional<Tensor>>& indices, const Operand& values,
                 bool accumulate) {
  std::vector<Indexer> arrays;
  int64_t axis = 0;
  for (const std::optional<Tensor>& index : indices) {
    if (index) arrays.push_back({axis, *index});
    axis += index ? axes_used_by(*index) : 1;
  }
  if (axis > x.rank()) fail<IndexError>("index_put: ", axis, " indices are too many for a tensor of rank ", x.rank());
  if (arrays.empty()) fail<IndexError>("index_put: give at least one tensor of indices");
  if (is_one_mask(arrays)) return filled_where(x, arrays[0], values, accumulate);
  const Arrangement arranged(x, arrays);
  const Tensor joined = arranged.joined(x);
  const Tensor slices = slices_of(values, joined, arranged);
  const Tensor position = arranged.position.flatten();
  return arranged.parted(accumulate ? index_add(joined, arranged.first, position, slices)
                                    : with_slices(joined, arranged.first, position, slices),
                         x);
}

void assign_subscript(const Tensor& x, const Subscripts& key, const Operand& value) {
  assign_selection(select_by(x, key), value);
}

}  // namespace onepass
