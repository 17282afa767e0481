#include "rewrite/product/strip.h"

#include "rewrite/lower/addresses.h"
#include "rewrite/lower/lanes.h"

namespace onepass {

using namespace ir;
using Role = arg::Var::Role;

// Blocks go down a band of a few rows of tiles before they go across. Those that run together then cover a squarish
// patch, and find most of their factors in the cache.
BlockTile::BlockTile(const Product& product, const RegisterLayout& layout) : product(product), layout(layout) {
  constexpr int64_t kBand = 8;
  const int64_t down = layout.extent(kLeft, Level::Grid);
  const int64_t across = layout.extent(kRight, Level::Grid);
  const UOp block = special(arg::Special::Block);
  const UOp per_matrix = ir::size(Role::Blocks, down * across);
  const UOp per_band = ir::size(Role::Count, kBand * across);
  batch = product.batch == 1 ? index(0) : block / per_matrix;
  const UOp tile = product.batch == 1 ? block : block % per_matrix;
  const UOp top = times(tile / per_band, kBand);
  const UOp height = max(min(ir::size(Role::Extent, down) - top, index(kBand)), index(1));
  // The bound changes nothing, but shows that the column fits a narrow index.
  const UOp column = min(tile % per_band / height, per_band / index(kBand));
  corner_ = {times(top + tile % per_band % height, extent(kLeft)), times(column, extent(kRight))};
}

UOp BlockTile::size(int axis) const {
  constexpr std::array kRoles = {Role::Rows, Role::Columns, Role::Length};
  return ir::size(kRoles.at(axis), product.sizes[axis]);
}

UOp BlockTile::trips() const { return ir::size(Role::Trips, layout.extent(kDepth, Level::Loop)); }

UOp BlockTile::origin(int axis, const UOp& trip) const {
  return axis == kDepth ? times(trip, extent(kDepth)) : corner_.at(axis);
}

Strip::Strip(const BlockTile& tile, const UOp& trip, const TilePoint& first, int along, int lanes, UOp wanted)
    : product_(tile.product), vectors_{kProductAxes[along], lanes}, mask_(std::move(wanted)) {
  axes_[static_cast<size_t>(AxisKind::Batch)] = tile.batch;
  for (const int axis : {kLeft, kRight, kDepth}) {
    if (!first[axis]) continue;
    const UOp& at = axes_[static_cast<size_t>(kProductAxes[axis])] = plus(tile.origin(axis, trip), first[axis]);
    const int64_t size = product_.sizes[axis];
    if (size % tile.extent(axis) != 0) {
      mask_ = both(mask_, less(axis == along && size % lanes != 0 ? ramp(at, lanes) : at, tile.size(axis)));
    }
  }
}

UOp Strip::factor(int side) {
  const UOp& u = product_.factors[side].value;
  const UOp v = value(u);
  const bool zeroed = is_constant(mask_, 1) || (u.is(Op::Load) && v.size() >= mask_.size());
  return widen(zeroed ? v : where(mask_, v, constant_like(v, 0)), vectors_.lanes);
}

UOps Strip::finish(const UOp& sums) {
  values_.emplace(product_.sum, sums);
  return each(product_.stores, [&](const UOp& store) { return access(store, value(store.src(2))); });
}

// The recursion is as deep as a kernel, which `fuse` keeps small.
UOp Strip::value(const UOp& u) {
  if (const auto found = values_.find(u); found != values_.end()) return found->second;
  UOp v = compute(u);
  return values_[u] = std::move(v);
}

UOp Strip::compute(const UOp& u) {
  switch (u.op()) {
    case Op::Const:
    case Op::DefineVar: return u;
    case Op::Affine: return address(u, vectors_.lanes);
    case Op::Clamp: return lower_clamp(u, value(u.src(0)));
    case Op::Load: return access(u);
    case Op::Check:
      checks.push_back(lower_check(u, both(mask_, ~value(u.src(1))), value(u.src(0))));
      return value(u.src(0));
    default: return reapply(u, each(u.src(), [&](const UOp& source) { return value(source); }));
  }
}

UOp Strip::address(const UOp& at, int lanes) {
  const std::optional<int64_t> step = product_.survey.lane_step(at, vectors_);
  if (lanes > 1 && step) return *step == 0 ? address(at, 1) : ramp(address(at, 1), lanes, stride(*step));
  return lower_index(at, [&](const UOp& base) {
    if (base.is(Op::Clamp)) return value(base);
    const AxisKind axis = base.arg<arg::Coordinate>().kind;
    return ramp(axes_[static_cast<size_t>(axis)], axis == vectors_.axis ? lanes : 1);
  });
}

UOp Strip::access(const UOp& u, const UOp& data) {
  const bool contiguous = product_.survey.lane_step(u.src(1), vectors_) == 1;
  const UOp at = address(u.src(1), contiguous ? 1 : vectors_.lanes);
  const int64_t lanes = contiguous ? vectors_.lanes : at.size();
  const arg::Access pieces{contiguous ? product_.survey.aligned_lanes(u, vectors_) : 1};
  // The first lane of a vector is masked only if they all are.
  const UOp gate = lanes == 1 ? lane(mask_, 0) : mask_;
  if (data) return {Op::Store, DType::Void, {}, {u.src(0), at, widen(data, lanes), gate}, pieces};
  UOp loaded(Op::Load, u.dtype(), lanes_shape(lanes), {u.src(0), at, gate}, pieces);
  if (product_.survey.graph.pass(u) == 0) loads.push_back(loaded);
  return loaded;
}

}  // namespace onepass
