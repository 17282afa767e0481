#include "rewrite/tensor/overwrite.h"

#include "rewrite/tensor/scatter.h"
#include "uop/build.h"

namespace onepass::ir {

UOp overwritten(const UOp& assign) {
  const UOp& old = assign.src(0);
  const UOp& elements = assign.src(1);
  arg::Strides window = assign.arg<arg::Strides>();
  UOp distance;
  if (assign.src().size() > 2) {
    distance = assign.src(2) * constant_like(assign.src(2), static_cast<double>(-window.strides.back()));
    window.strides.pop_back();
  }
  const auto in_place = [&](const UOp& u) {
    const UOp placed = scatter(u, old.shape(), window);
    return distance ? ahead(placed, distance) : placed;
  };
  return where(in_place(expand(boolean(true), elements.shape())), in_place(elements), old);
}

}  // namespace onepass::ir
