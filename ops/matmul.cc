#include "ops/matmul.h"

#include <algorithm>

#include "ops/internal/call.h"

namespace onepass {

using api::describe;

namespace {

/// `window` with axes of size 1 in front, up to `rank`.
api::Window with_rank(api::Window window, size_t rank) {
  window.strides.insert(window.strides.begin(), rank - window.shape.size(), 0);
  window.shape.insert(window.shape.begin(), rank - window.shape.size(), 1);
  return window;
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  api::Call call("matmul");
  api::Window left = call.take_concrete(a).window;
  api::Window right = call.take_concrete(b).window;
  const auto refuse = [&](const auto&... why) {
    call.fail("cannot multiply ", describe(a), " by ", describe(b), ": ", why...);
  };
  if (a.rank() == 0 || b.rank() == 0) refuse("each needs at least one axis; use * for a number");
  if (a.dtype() != b.dtype())
    call.fail<DTypeError>("cannot multiply ", describe(a), " by ", describe(b),
                          ": their dtypes differ; cast one with to(dtype)");
  if (a.dtype() == DType::Bool) refuse("cast them to a number type first");

  if (b.rank() == 1) right = {{right.shape[0], 1}, {right.strides[0], 0}, right.offset};
  const size_t rank = std::max(left.shape.size(), right.shape.size());
  left = with_rank(left, rank);
  right = with_rank(right, rank);
  const int64_t depth = left.shape[rank - 1];
  if (depth != right.shape[rank - 2])
    refuse("the rows of the first have ", depth, " elements, and the columns of the second ", right.shape[rank - 2]);
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    if (left.shape[axis] == right.shape[axis] || left.shape[axis] == 1 || right.shape[axis] == 1) continue;
    refuse("on axis -", rank - axis, " the sizes are ", left.shape[axis], " and ", right.shape[axis],
           "; they must match, or one must be 1");
  }
  if (rank >= kMaxRank) refuse("the limit of their rank is ", kMaxRank - 1);

  UOp result = ir::matmul(call.value(a, left), call.value(b, right));
  Dims shape = result.shape();
  shape.push_back(depth);
  call.check_shape(shape, a.dtype());
  shape.resize(b.rank() == 1 ? rank - 1 : rank);
  if (a.rank() == 1) shape.erase(shape.begin() + static_cast<ptrdiff_t>(rank) - 2);
  return call.result(std::move(result), shape, a.dtype());
}

Tensor Tensor::matmul(const Tensor& other) const { return onepass::matmul(*this, other); }

}  // namespace onepass
