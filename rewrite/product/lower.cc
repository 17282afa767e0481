#include "rewrite/product/lower.h"

namespace onepass {

Lowered lower(const Product& product, const RegisterLayout& layout, const DeviceLimits& limits) {
  const BlockTile tile(product, layout);
  Lowered lowered = limits.gpu ? lower_for_gpu(tile, limits) : lower_for_cpu(tile);
  lowered.blocks = tile_count(product, layout);
  for (const UOp& u : product.survey.graph.nodes()) {
    if (!is_access(u)) continue;
    const Index at(u.src(1));
    const int64_t elements = at.is_regular() ? std::min(at.span(), u.src(0).size()) : u.src(0).size();
    (u.is(Op::Load) ? lowered.bytes_read : lowered.bytes_written) += elements * element_bytes(u);
  }
  return legalize(std::move(lowered));
}

}  // namespace onepass
