#include "rewrite/product/recognise.h"

#include <algorithm>

#include "uop/build.h"
#include "uop/combiner.h"

namespace onepass {
namespace {

bool is_widening(const UOp& u) { return u.is(Op::Cast) && size_of(u.dtype()) > size_of(u.src(0).dtype()); }

/// The axes of `shape` along which an operand of an elementwise op stays the same.
AxisSet broadcast_axes(UOp x, const Dims& shape) {
  while (x.is(Op::Cast)) x = UOp(x.src(0));
  AxisSet axes = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const size_t own = axis + x.shape().size() - shape.size();
    const bool moves =
        own < x.shape().size() && x.shape()[own] > 1 && !(x.is(Op::View) && x.arg<arg::Strides>().strides[own] == 0);
    if (!moves) axes |= AxisSet{1} << axis;
  }
  return axes;
}

ProductSizes sizes_of(const UOp& sum) {
  const UOp& terms = sum.src(0);
  const AxisSet summed = sum.arg<arg::Reduction>().axes;
  const AxisSet left = broadcast_axes(terms.src(kLeft), terms.shape());
  const AxisSet right = broadcast_axes(terms.src(kRight), terms.shape());
  const auto size = [&](AxisSet axes) { return ir::reduced_size(terms.shape(), axes); };
  return {size(right & ~summed), size(left & ~right & ~summed), size(summed)};
}

}  // namespace

bool is_worth_tiling(const ProductSizes& sizes) {
  const auto [narrow, wide] = std::minmax(sizes[kLeft], sizes[kRight]);
  return narrow >= 2 && wide >= 16 && sizes[kDepth] >= 16;
}

bool sums_products(const UOp& u) {
  return u.arg<arg::Reduction>().combiner->single_op() == Op::Add && u.src(0).is(Op::Mul) && size_of(u.dtype()) >= 4;
}

bool is_matrix_product(const UOp& u) {
  return u.is(Op::ReduceAxis) && sums_products(u) && is_worth_tiling(sizes_of(u));
}

UOp product_behind(const UOp& u) {
  const bool rounds = u.is(Op::Cast) && !is_widening(u) && u.src(0).is(Op::View) && u.size() == u.src(0).src(0).size();
  const UOp& sum = rounds ? u.src(0).src(0) : u;
  return is_matrix_product(sum) ? sum : UOp();
}

bool is_much_repeated_factor(const UOp& u, const UOp& product) {
  constexpr int64_t kManyRepeats = 512;
  for (const int side : {kLeft, kRight}) {
    UOp factor = product.src(0).src(side);
    while (factor.is(Op::View) || is_widening(factor)) factor = UOp(factor.src(0));
    if (factor == u && sizes_of(product)[1 - side] >= kManyRepeats) return true;
  }
  return false;
}

}  // namespace onepass
