#include "ops/trace/overwrite.h"

#include "rewrite/tensor/scatter.h"

namespace onepass::api {

UOp overwritten(const UOp& old, const Window& window, const UOp& elements, const UOp& start, int64_t step) {
  using ir::operator*;
  const auto in_place = [&](const UOp& u) {
    const UOp placed = ir::scatter(u, old.shape(), {window.strides, window.offset});
    return start ? ir::ahead(placed, start * ir::constant_like(start, static_cast<double>(-step))) : placed;
  };
  return ir::where(in_place(ir::expand(ir::boolean(true), window.shape)), in_place(elements), old);
}

}  // namespace onepass::api
