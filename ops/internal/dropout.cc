#include "ops/internal/dropout.h"

#include <cmath>

#include "ops/internal/checked_index.h"

namespace onepass::api {

// Eight neighbours share two draws of 64 bits. Their counters are the same across a vector, which so computes them
// once.
Tensor dropout_mask(const Tensor& seed, const Shape& shape, double keep) {
  using namespace ir;
  constexpr int64_t kNeighbours = 8;
  Call call("dropout");
  const Dims dims(shape.begin(), shape.end());
  call.check_shape(dims, DType::Bool);
  const UOp key = call.value(seed, DType::Int64);
  const int64_t size = product(dims);
  const Dims groups = {(size + kNeighbours - 1) / kNeighbours, kNeighbours};
  const UOp counter = ir::expand(iota(DType::Int64, {groups[0], 1}), groups);
  const UOp place = iota(DType::Int32, {kNeighbours});
  const auto either = [&](int bit, const UOp& a, const UOp& b) {
    return ir::where(cast(place & constant_like(place, bit), DType::Bool), a, b);
  };
  const auto half = [&](int bit, const UOp& word, DType dtype, int bits) {
    return either(bit, cast(elementwise(Op::Shr, {word, constant_like(word, bits)}), dtype), cast(word, dtype));
  };
  const UOp draw = either(4, elementwise(Op::Threefry, {~counter, key}), elementwise(Op::Threefry, {counter, key}));
  const UOp field = half(1, half(2, draw, DType::Int32, 32), DType::Int32, 16) & constant(0xffff, DType::Int32);
  const UOp kept = less(field, integer(std::lround(std::ldexp(keep, 16)), DType::Int32));
  return call.result(ir::view(kept, dims, {contiguous_strides(dims)}));
}

}  // namespace onepass::api
