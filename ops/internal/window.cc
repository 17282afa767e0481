#include "ops/internal/window.h"

#include <algorithm>

namespace onepass::api {

bool Window::is_contiguous() const {
  int64_t expected = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return size() == 0;
    expected *= shape[axis];
  }
  return true;
}

bool Window::may_overlap() const {
  if (size() == 0) return false;
  absl::InlinedVector<std::pair<int64_t, int64_t>, 4> steps;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) steps.emplace_back(std::abs(strides[axis]), shape[axis]);
  }
  std::sort(steps.begin(), steps.end());
  // Each axis must step over all that the finer ones reach.
  int64_t reach = 0;
  for (const auto& [stride, extent] : steps) {
    if (stride <= reach) return true;
    reach += stride * (extent - 1);
  }
  return false;
}

// From the last axis on, each new axis is cut from a run of evenly spaced elements. The run takes in the next old axis
// when it is too short, which is possible if it has been used up or if that axis continues it.
std::optional<Window> Window::reshaped(const Dims& to) const {
  if (is_contiguous()) return Window{to, ir::contiguous_strides(to), offset};
  Window result{to, Dims(to.size()), offset};
  size_t old_axis = shape.size();
  int64_t run = 1;
  int64_t stride = 1;
  for (size_t axis = to.size(); axis-- > 0;) {
    while (run % to[axis] != 0) {
      if (shape[--old_axis] == 1) continue;
      if (run == 1) stride = strides[old_axis];
      if (strides[old_axis] != stride * run) return std::nullopt;
      run *= shape[old_axis];
    }
    result.strides[axis] = stride;
    stride *= to[axis];
    run /= to[axis];
  }
  return result;
}

Window Window::expanded(const Dims& to) const {
  Window result{to, Dims(to.size(), 0), offset};
  const size_t added = to.size() - shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == to[added + axis]) result.strides[added + axis] = strides[axis];
  }
  return result;
}

Window Window::sliced(int axis, int64_t start, int64_t length, int64_t step) const {
  Window result = *this;
  result.shape[axis] = length;
  if (length > 0) result.offset += start * strides[axis];
  if (length > 1) result.strides[axis] *= step;
  return result;
}

Window Window::flipped(AxisSet axes) const {
  Window result = *this;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (has_axis(axes, axis)) result = result.sliced(axis, shape[axis] - 1, shape[axis], -1);
  }
  return result;
}

Window Window::without(AxisSet axes) const {
  Window result{.offset = offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (has_axis(axes, axis)) continue;
    result.shape.push_back(shape[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

Window Window::parts() const {
  Window result{shape, strides, 2 * offset};
  for (int64_t& stride : result.strides) stride *= 2;
  result.shape.push_back(2);
  result.strides.push_back(1);
  return result;
}

UOp Window::apply(const UOp& value) const {
  return shape == value.shape() && offset == 0 && is_contiguous() ? value : ir::view(value, shape, {strides, offset});
}

}  // namespace onepass::api
