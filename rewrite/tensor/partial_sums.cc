#include "rewrite/tensor/partial_sums.h"

#include <algorithm>
#include <set>

#include "rewrite/tensor/scatter.h"
#include "uop/build.h"

namespace onepass {
namespace partial_sums {
namespace {

/// With fewer terms in each, the partial sums would cost about as much to store as the elements do to read.
constexpr int64_t kFewestTerms = 64;

/// Whether a Sum runs along the axis that has a step of `stride` elements in it.
bool runs_along(const UOp& sum, int64_t stride) {
  const Dims strides = ir::contiguous_strides(sum.src(0).shape());
  const auto* axis = std::ranges::find_if(strides, [&](int64_t own) { return own <= stride; });
  return has_axis(sum.arg<arg::Composite>().axes, axis - strides.begin());
}

/// A shape with an axis boundary wherever one of the sums has one; empty if there is none.
Dims common_shape(const UOps& sums) {
  std::set<int64_t, std::greater<>> strides;
  for (const UOp& sum : sums) {
    for (const int64_t stride : ir::contiguous_strides(sum.src(0).shape())) strides.insert(stride);
  }
  Dims shape;
  for (int64_t outer = sums[0].src(0).size(); const int64_t stride : strides) {
    if (outer % stride != 0) return {};
    if (outer > stride) shape.push_back(std::exchange(outer, stride) / stride);
  }
  return std::ssize(shape) <= kMaxRank ? shape : Dims();
}

AxisSet axes_in(const Dims& shape, const UOp& sum) {
  AxisSet axes = 0;
  for (size_t axis = 0; const int64_t stride : ir::contiguous_strides(shape))
    axes |= AxisSet{runs_along(sum, stride)} << axis++;
  return axes;
}

}  // namespace
}  // namespace partial_sums

void begin_with_common_axes(const UOps& sums) {
  using namespace partial_sums;
  const Dims shape = common_shape(sums);
  AxisSet common = ~AxisSet{0};
  for (const UOp& sum : sums) common &= axes_in(shape, sum);
  const auto has_no_others = [&](const UOp& sum) { return axes_in(shape, sum) == common; };
  if (ir::reduced_size(shape, common) < kFewestTerms || std::ranges::all_of(sums, has_no_others)) return;
  for (const UOp& sum : sums) {
    const UOp total = ir::summed(ir::summed(ir::reshaped(sum.src(0), shape), common), axes_in(shape, sum) & ~common);
    sum.respell(ir::view(total, sum.shape(), {ir::contiguous_strides(sum.shape())}));
  }
}

}  // namespace onepass
