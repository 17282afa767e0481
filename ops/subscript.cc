#include "ops/subscript.h"

#include <algorithm>
#include <numeric>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/internal/call.h"
#include "ops/internal/checked_index.h"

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

/// The indexed axes become one: where they are if they are neighbours, else in front.
Tensor picked_by(const Tensor& x, const std::vector<Indexer>& arrays) {
  const Tensor position = joint_positions(x, arrays);
  Shape axes;
  for (const Indexer& array : arrays) axes.push_back(array.axis);
  const int64_t count = std::ssize(axes);
  const int64_t first = axes.back() - axes.front() + 1 == count ? axes.front() : 0;
  Shape order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis) != 0; });
  order.insert(order.begin() + first, axes.begin(), axes.end());
  const Tensor picked = x.permute(order).flatten(first, first + count - 1).index_select(first, position.flatten());

  Shape shape = picked.shape();
  shape.insert(shape.erase(shape.begin() + first), position.shape().begin(), position.shape().end());
  return picked.reshape(shape);
}

/// Writes to `view`, or where the one mask among `arrays` holds.
void assign_masked(const Tensor& view, const std::vector<Indexer>& arrays, Operand value) {
  if (!arrays.empty()) {
    const auto& [axis, mask] = arrays[0];
    if (arrays.size() > 1 || mask.dtype() != DType::Bool) {
      fail<IndexError>("index: cannot assign through a tensor of indices; use slices, or one mask");
    }
    Shape shape = mask.shape();
    if (!std::equal(shape.begin(), shape.end(), view.shape().begin() + axis)) {
      fail<IndexError>("index: the shape of the mask must be that of the axes that it covers");
    }
    shape.resize(view.rank() - axis, 1);
    value = masked_fill(view, mask.reshape(shape), value);
  }
  // PyTorch lets the value have further axes of size 1 in front.
  for (const Tensor* y = value.tensor(); y != nullptr && y->rank() > view.rank() && y->size(0) == 1;
       y = value.tensor()) {
    value = y->squeeze(0);
  }
  view.assign(value);
}

/// Takes out the slice at the last unknown integer, writes to that, and puts it back.
void assign_selection(Selection selection, const Operand& value) {
  if (selection.unknown.empty()) return assign_masked(selection.view, selection.arrays, value);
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

void assign_subscript(const Tensor& x, const Subscripts& key, const Operand& value) {
  assign_selection(select_by(x, key), value);
}

}  // namespace onepass
