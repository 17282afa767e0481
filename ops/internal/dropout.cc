#include "ops/internal/dropout.h"

#include <cmath>

#include "ops/internal/checked_index.h"

namespace onepass::api {

// Four neighbours share a draw of 64 bits, which a vector computes once.
Tensor dropout_mask(const Tensor& seed, const Shape& shape, double keep) {
  using namespace ir;
  constexpr int64_t kNeighbours = 4;
  Call call("dropout");
  const Dims dims(shape.begin(), shape.end());
  call.check_shape(dims, DType::Bool);
  const UOp key = call.value(seed, DType::Int64);
  const int64_t size = product(dims);
  const Dims groups = {(size + kNeighbours - 1) / kNeighbours, kNeighbours};
  const UOp counter = ir::expand(iota(DType::Int64, {groups[0], 1}), groups);
  const UOp place = iota(DType::Int32, {kNeighbours});
  const auto half = [&](int bit, const UOp& word, int bits) {
    const UOp upper = elementwise(Op::Shr, {word, constant_like(word, bits)});
    return ir::where(cast(place & constant_like(place, bit), DType::Bool), cast(upper, DType::Int32),
                     cast(word, DType::Int32));
  };
  const UOp draw = elementwise(Op::Threefry, {counter, key});
  const UOp field = half(1, half(2, draw, 32), 16) & constant(0xffff, DType::Int32);
  const UOp kept = less(field, integer(std::lround(std::ldexp(keep, 16)), DType::Int32));
  return call.result(ir::view(kept, dims, {contiguous_strides(dims)}));
}

}  // namespace onepass::api
