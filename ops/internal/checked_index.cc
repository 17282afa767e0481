#include "ops/internal/checked_index.h"

namespace onepass::api {

void check_index_type(const Call& call, DType dtype) {
  if (dtype != DType::Int64 && dtype != DType::Int32)
    call.fail<DTypeError>("the index is ", name_of(dtype), "; it must be int64 or int32");
}

UOp checked_index(const UOp& index, const UOp& first, const UOp& last, int64_t size, arg::Fault fault) {
  using namespace ir;
  const UOp in_range = less_equal(first, index) & less_equal(index, last);
  return elementwise(Op::Check, {index, in_range, integer(size, DType::Int64)}, fault);
}

UOp checked_index(const Call& call, const UOp& index, int axis, int64_t size, arg::Fault fault) {
  if (size == 0) call.fail<IndexError>("axis ", axis, " of the input is empty, so every index is out of range");
  const UOp last = integer(std::min(size - 1, static_cast<int64_t>(highest_of(index.dtype()))), index.dtype());
  return checked_index(index, ir::constant_like(index, 0), last, size, fault);
}

Window with_an_axis(const Window& window) { return window.shape.empty() ? Window{{1}, {1}, window.offset} : window; }

Window without_repeats(Window index, int axis) {
  for (int other = 0; other < std::ssize(index.shape); ++other) {
    if (other != axis && index.strides[other] == 0) index.shape[other] = 1;
  }
  return index;
}

UOp filled(const Dims& shape, const UOp& fill, const UOps& sources) {
  UOp proxy = fill;
  for (const UOp& x : sources) {
    if (x.requires_grad()) proxy = ir::operator+(proxy, UOp(Op::Floor, fill.dtype(), shape, {x}));
  }
  UOp result = ir::view(fill, shape, {Dims(shape.size(), 0)});
  if (proxy.requires_grad()) result.differentiate_as(proxy);
  return result;
}

}  // namespace onepass::api
