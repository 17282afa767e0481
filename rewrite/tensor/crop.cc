// Bounds inference: each node's readers say which box of it they need, from the outputs back. The graph is then built
// again over those boxes.

#include "rewrite/tensor/crop.h"

#include <algorithm>
#include <numeric>

#include "uop/build.h"
#include "uop/walk.h"

namespace onepass {
namespace {

/// first, first + step, ..., last. The step of a single coordinate is 0.
struct Slice {
  int64_t first;
  int64_t last;
  int64_t step;

  static Slice whole(int64_t size) { return {0, size - 1, size == 1 ? 0 : 1}; }
  [[nodiscard]] int64_t count() const { return steps_in(last - first) + 1; }
  [[nodiscard]] int64_t steps_in(int64_t distance) const { return step == 0 ? 0 : distance / step; }
  [[nodiscard]] Slice hull(const Slice& other) const {
    return {std::min(first, other.first), std::max(last, other.last),
            std::gcd(std::gcd(step, other.step), first - other.first)};
  }
};
using Box = absl::InlinedVector<Slice, 4>;

Box whole(const Dims& shape) {
  Box box;
  for (const int64_t size : shape) box.push_back(Slice::whole(size));
  return box;
}

Dims shape_of(const Box& box) {
  Dims shape;
  for (const Slice& slice : box) shape.push_back(slice.count());
  return shape;
}

/// A view in coordinates: where it begins in its source, and along which of the source's axes each of its own moves.
struct Walk {
  struct Axis {
    int64_t count;
    size_t along = 0;
    int64_t step = 0;
  };
  Dims start;
  absl::InlinedVector<Axis, 4> axes;

  static Walk over(const Box& box) {
    Walk walk;
    for (const Slice& slice : box) {
      walk.axes.push_back({slice.count(), walk.start.size(), slice.step});
      walk.start.push_back(slice.first);
    }
    return walk;
  }

  /// Empty if an axis of the view runs over several of the source's.
  static std::optional<Walk> of_view(const Dims& shape, const arg::Strides& view, const Dims& source) {
    const Dims unit = ir::contiguous_strides(source);
    Walk walk;
    for (size_t axis = 0; axis < source.size(); ++axis) walk.start.push_back(view.offset / unit[axis] % source[axis]);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Axis& own = walk.axes.emplace_back(Axis{shape[axis]});
      if (shape[axis] == 1 || view.strides[axis] == 0) continue;
      while (view.strides[axis] % unit[own.along] != 0) ++own.along;
      own.step = view.strides[axis] / unit[own.along];
    }
    const auto is_inside = [](const Slice& reach, int64_t size) { return reach.first >= 0 && reach.last < size; };
    return std::ranges::equal(walk.bounds(), source, is_inside) ? std::optional(walk) : std::nullopt;
  }

  [[nodiscard]] Box bounds() const {
    Box box;
    for (const int64_t first : start) box.push_back({first, first, 0});
    for (const auto& [count, along, step] : axes) {
      if (step == 0) continue;
      (step < 0 ? box[along].first : box[along].last) += step * (count - 1);
      box[along].step = std::gcd(box[along].step, step);
    }
    return box;
  }

  /// The same elements of `part`, which holds only the box `held` of the source.
  [[nodiscard]] UOp read(const UOp& part, const Box& held) const {
    const Dims unit = ir::contiguous_strides(part.shape());
    Dims shape;
    arg::Strides view;
    for (size_t axis = 0; axis < held.size(); ++axis)
      view.offset += held[axis].steps_in(start[axis] - held[axis].first) * unit[axis];
    for (const auto& [count, along, step] : axes) {
      shape.push_back(count);
      view.strides.push_back(step == 0 ? 0 : held[along].steps_in(step) * unit[along]);
    }
    const bool is_all =
        shape == part.shape() && view.offset == 0 && view.strides == ir::broadcast_strides(shape, shape);
    return is_all ? part : ir::view(part, shape, view);
  }
};

/// The box of `u` that is computed when `wanted` is read. Cropping that spoils the alignment of rows has to save half.
Box computed_part(const UOp& u, Box wanted) {
  if (u.is(Op::ScanAxis)) {
    const int axis = std::countr_zero(u.arg<arg::Reduction>().axes);
    wanted[axis] = Slice::whole(u.shape()[axis]);
  }
  if (u.is(Op::Sort)) {  // The first of a sort are a top-k.
    Slice& ranks = wanted[std::countr_zero(u.arg<arg::Reduction>().axes)];
    ranks = Slice::whole(ranks.last + 1);
  }
  const bool can = is_elementwise(u.op()) || (u.op() >= Op::View && u.op() <= Op::Threshold);
  constexpr int64_t kVector = 16;
  const auto last = std::find_if(u.shape().rbegin(), u.shape().rend(), [](int64_t size) { return size > 1; });
  if (!can || last == u.shape().rend()) return whole(u.shape());
  const Slice& row = wanted.rbegin()[last - u.shape().rbegin()];
  const bool stays_aligned =
      row.count() == *last || (row.step == 1 && row.first % kVector == 0 && row.count() % kVector == 0);
  return stays_aligned || 2 * product(shape_of(wanted)) <= u.size() ? wanted : whole(u.shape());
}

/// The strides of a box of a View.
arg::Strides strides_of(const UOp& view, const Box& box) {
  arg::Strides part = view.arg<arg::Strides>();
  for (size_t axis = 0; axis < box.size(); ++axis) {
    part.offset += box[axis].first * part.strides[axis];
    part.strides[axis] *= box[axis].step;
  }
  return part;
}

/// How the box of `u` reads one of its sources; empty if it needs all of it.
std::optional<Walk> reading(const UOp& u, const Box& box, size_t source) {
  const Dims& shape = u.src(source).shape();
  if (u.size() == 0 || u.src(source).size() == 0) return std::nullopt;
  if (u.is(Op::View)) return Walk::of_view(shape_of(box), strides_of(u, box), shape);
  if (shape_of(box) == u.shape()) return std::nullopt;
  Box read(box.end() - std::ssize(shape), box.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_gathered = u.is(Op::Gather) && source == 0 && u.arg<arg::Id>().value == static_cast<int64_t>(axis);
    const bool is_sorted = u.is(Op::Sort) && has_axis(u.arg<arg::Reduction>().axes, axis);
    if (is_gathered || is_sorted || shape[axis] != u.shape().end()[axis - shape.size()])
      read[axis] = Slice::whole(shape[axis]);
  }
  return Walk::over(read);
}

}  // namespace

UOps crop(std::span<const UOp> outputs) {
  const std::vector<UOp> nodes = toposort(outputs);
  UOpMap<Box> boxes;
  const auto want = [&](const UOp& u, const Box& box) {
    Box& all = boxes.try_emplace(u, box).first->second;
    std::ranges::transform(all, box, all.begin(), &Slice::hull);
  };
  for (const UOp& output : outputs) want(output, whole(output.shape()));
  bool crops = false;
  for (auto u = nodes.rbegin(); u != nodes.rend(); ++u) {
    const Box& box = boxes.at(*u) = u->size() == 0 ? whole(u->shape()) : computed_part(*u, boxes.at(*u));
    crops = crops || shape_of(box) != u->shape();
    for (size_t i = 0; i < u->src().size(); ++i) {
      const std::optional<Walk> walk = reading(*u, box, i);
      want(u->src(i), walk ? walk->bounds() : whole(u->src(i).shape()));
    }
  }
  if (!crops) return {outputs.begin(), outputs.end()};

  return transform(outputs, [&](const UOp& u, UOps parts) {
    const OriginScope origin(u.origin());
    const Box& box = boxes.at(u);
    for (size_t i = 0; i < parts.size(); ++i) {
      const std::optional<Walk> walk = reading(u, box, i);
      if (u.is(Op::View))
        return walk ? walk->read(parts[0], boxes.at(u.src(0))) : ir::view(parts[0], shape_of(box), strides_of(u, box));
      if (walk) parts[i] = walk->read(parts[i], boxes.at(u.src(i)));
    }
    return UOp(u.op(), u.dtype(), shape_of(box), std::move(parts), u.arg());
  });
}

}  // namespace onepass
