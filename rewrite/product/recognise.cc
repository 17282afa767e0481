#include "rewrite/product/recognise.h"

#include <algorithm>

#include "rewrite/kernel/index.h"
#include "rewrite/rules.h"
#include "uop/build.h"
#include "uop/combiner.h"

namespace onepass {
namespace {

using ir::is_widening;

/// The axes of `terms` along which one of its factors stays the same.
AxisSet broadcast_axes(const UOp& terms, int side) {
  UOp x = terms.src(side);
  while (x.is(Op::Cast)) x = UOp(x.src(0));
  const Dims strides = ir::broadcast_strides(x.shape(), terms.shape());
  const size_t added = strides.size() - x.shape().size();
  AxisSet axes = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 0 || (x.is(Op::View) && x.arg<arg::Strides>().strides[axis - added] == 0))
      axes |= AxisSet{1} << axis;
  }
  return axes;
}

/// An axis that neither factor moves along counts among the rows, unless there would be no columns without it.
ProductSizes sizes_of(const UOp& sum) {
  const UOp& terms = sum.src(0);
  const AxisSet summed = sum.arg<arg::Reduction>().axes;
  const AxisSet left = broadcast_axes(terms, kLeft) & ~summed;
  const AxisSet right = broadcast_axes(terms, kRight) & ~summed;
  const auto size = [&](AxisSet axes) { return ir::reduced_size(terms.shape(), axes); };
  const AxisSet columns = size(left & ~right) > 1 ? left & ~right : left;
  return {size(right & ~columns), size(columns), size(summed)};
}

/// A product's sum over `count` runs of `length` along one summed axis, from `first` on. Each run is summed by itself.
UOp sum_in_runs(const UOp& sum, size_t axis, int64_t first, int64_t count, int64_t length) {
  const UOp& terms = sum.src(0);
  Dims shape = terms.shape();
  shape[axis] = length;
  shape.insert(shape.begin(), count);
  UOps factors;
  for (const int side : {kLeft, kRight}) {
    const UOp& factor = terms.src(side);
    const UOp& x = is_widening(factor) ? factor.src(0) : factor;
    Dims strides = ir::broadcast_strides(x.shape(), terms.shape());
    const AxisSet constant = broadcast_axes(terms, side);
    for (size_t i = 0; i < strides.size(); ++i) strides[i] = has_axis(constant, i) ? 0 : strides[i];
    const int64_t step = strides[axis];
    strides.insert(strides.begin(), length * step);
    factors.push_back(ir::cast(ir::view(x, shape, {strides, first * step}), factor.dtype()));
  }
  const auto& [add, summed, member, exclusive] = sum.arg<arg::Reduction>();
  const UOps of_runs = ir::reduce_axes(add, {ir::elementwise(Op::Mul, factors)}, summed << 1);
  const UOp total = ir::reduce_axes(add, of_runs, 1)[0];
  return ir::reshaped(total, sum.shape());
}

/// A tile adds its terms one after another. A long chain of them loses accuracy, and with few tiles most of the machine
/// would be idle meanwhile.
UOp cut_into_runs(const Match& m) {
  constexpr int64_t kFewResults = 1 << 16;
  constexpr int64_t kEnoughPartialSums = 1 << 21;
  constexpr int64_t kShortestRun = 2048;
  constexpr int64_t kLongestRun = 16384;
  const UOp& sum = m.root();
  const Dims summed = ir::reduced_shape(sum.src(0).shape(), ~sum.arg<arg::Reduction>().axes);
  const int64_t depth = product(summed);
  const int64_t to_fill = sum.size() > kFewResults ? kLongestRun : depth / (kEnoughPartialSums / sum.size());
  const int64_t run = ceil_pow2(std::clamp(to_fill, kShortestRun, kLongestRun));
  if (depth < 4 * run || summed.size() == kMaxRank) return {};

  const size_t axis = std::ranges::max_element(summed) - summed.begin();
  const int64_t length = floor_pow2(run / (depth / summed[axis]));
  const int64_t rest = summed[axis] % length;
  const UOp whole_runs = sum_in_runs(sum, axis, 0, summed[axis] / length, length);
  return rest == 0 ? whole_runs
                   : ir::elementwise(Op::Add, {whole_runs, sum_in_runs(sum, axis, summed[axis] - rest, 1, rest)});
}

}  // namespace

const RuleSet& product_rules() {
  static const auto* const rules =
      new RuleSet{{"cut_into_runs", Pat::of(Op::ReduceAxis, is_matrix_product), cut_into_runs}};
  return *rules;
}

bool is_worth_tiling(const ProductSizes& sizes) {
  const auto [narrow, wide] = std::minmax(sizes[kLeft], sizes[kRight]);
  return narrow >= 2 && wide >= 16 && sizes[kDepth] >= 16;
}

bool sums_products(const UOp& u) {
  return u.arg<arg::Reduction>().combiner->single_op() == Op::Add && u.src(0).is(Op::Mul) && size_of(u.dtype()) >= 4;
}

bool is_matrix_product(const UOp& u) {
  return u.is(Op::ReduceAxis) && u.size() > 0 && sums_products(u) && is_worth_tiling(sizes_of(u));
}

UOp product_behind(const UOp& u) {
  const bool rounds = u.is(Op::Cast) && !is_widening(u) && u.src(0).is(Op::View) && u.size() == u.src(0).src(0).size();
  const UOp& sum = rounds ? u.src(0).src(0) : u;
  return is_matrix_product(sum) ? sum : UOp();
}

bool is_much_repeated_factor(const UOp& u, const UOp& product) {
  constexpr int64_t kSeveralTiles = 512;
  for (const int side : {kLeft, kRight}) {
    UOp factor = product.src(0).src(side);
    while (factor.is(Op::View) || is_widening(factor)) factor = UOp(factor.src(0));
    if (factor == u && sizes_of(product)[1 - side] >= kSeveralTiles) return true;
  }
  return false;
}

}  // namespace onepass
