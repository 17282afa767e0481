#include "ops/selection.h"

#include <cmath>

#include "ops/internal/call.h"
#include "ops/internal/checked_index.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/selection.h"
#include "uop/combiner.h"

namespace onepass {

using api::describe;
using namespace ir;

namespace {

/// A call that picks elements along one axis. A 0-d tensor acts as one element.
class Picker : public api::Call {
 public:
  Picker(const char* name, const Tensor& x, int64_t dim) : Call(name), x_(x), input_(value(x)), axis_(axis(x, dim)) {
    if (x.rank() == 0) input_ = reshaped(input_, {1});
    keys_ = cast(input_, x.dtype() == DType::Bool ? DType::UInt8 : is_float8(x.dtype()) ? DType::BFloat16 : x.dtype());
  }

  [[nodiscard]] int64_t length() const { return input_.shape()[axis_]; }

  void check_count(int64_t k, int64_t least) const {
    if (k < least || k > length()) {
      fail("k is ", k, ", and must be from ", least, " to ", length(), ", the size of axis ", axis_, " of ",
           describe(x_));
    }
  }
  void check_not_empty() const {
    if (length() == 0)
      fail<IndexError>("axis ", axis_, " of ", describe(x_), " is empty, so there is no element to pick");
  }

  [[nodiscard]] std::pair<Tensor, Tensor> first(int64_t count, bool descending) const {
    const auto [values, positions] = sorted(keys_, axis_, count, descending);
    const UOp picked = cast(values, x_.dtype());
    if (picked.requires_grad())
      picked.differentiate_as({Op::Sort, picked.dtype(), picked.shape(), {input_, positions}, arg::Id{axis_}});
    const Dims shape = x_.rank() == 0 && count == 1 ? Dims{} : picked.shape();
    return {result(picked, shape, x_.dtype()), result(cast(positions, DType::Int64), shape, DType::Int64)};
  }

  /// The element that so many come before; or the first NaN, if there is one and it `prefers_nan`.
  [[nodiscard]] std::pair<Tensor, Tensor> ranked(int64_t rank, bool prefers_nan, bool keepdim) const {
    constexpr int64_t kLongestSorted = 2048;
    constexpr int64_t kMostSorted = 64;
    prefers_nan = prefers_nan && is_float(keys_.dtype());
    const auto wanted = [&](const UOp& elements) {
      UOp given = api::integer(rank, counter());
      if (!prefers_nan) return given;
      const UOp nans = count(is_nan(elements));
      return where(equal(nans, constant_like(nans, 0)), given, api::integer(length(), counter()) - nans);
    };
    UOp position;
    if (const int64_t needed = prefers_nan ? length() : rank + 1; length() <= kLongestSorted || needed <= kMostSorted) {
      const auto [values, positions] = sorted(keys_, axis_, needed, false);
      const UOp is_wanted = equal(iota(counter(), reduced_shape(values.shape(), ~axes())), wanted(values));
      position = total(where(is_wanted, positions, constant_like(positions, 0)));
    } else {
      // The complement of a rank turns the least into the greatest.
      const UOp ranks = cast(~rank_of(keys_), signed_of_size(size_of(keys_.dtype())));
      const UOp amount = wanted(keys_) + constant(1, counter());
      const UOp found = threshold(ranks, constant(1, counter()), amount, axis_);
      position = position_reaching(cast(equal(ranks, found), counter()), amount - count(less(found, ranks)), axis_);
    }
    const bool keeps = keepdim && x_.rank() > 0;
    return {reduced_result(ir::gather(input_, position, axis_), axes(), keeps),
            reduced_result(cast(position, DType::Int64), axes(), keeps)};
  }

  /// `picked`, an element of the input, with its gradient shared among its equals.
  [[nodiscard]] Tensor shared_by_equals(const Tensor& picked) {
    const UOp found = value(picked);
    const UOp element = api::copy_of(found);
    if (!element.requires_grad()) return picked;
    const UOp is_equal = equal(input_, found) | (is_nan(input_) & is_nan(found));
    const UOp wide = cast(input_, compute_type(input_.dtype()));
    const UOp sum = composite(Op::Sum, where(is_equal, wide, constant_like(wide, 0)), axes(), wide.dtype());
    element.differentiate_as(reshaped(cast(sum / cast(count(is_equal), wide.dtype()), element.dtype()), {}));
    return result(element);
  }

 private:
  [[nodiscard]] AxisSet axes() const { return api::axis_bit(axis_); }
  [[nodiscard]] DType counter() const { return position_type(length()); }
  [[nodiscard]] UOp total(const UOp& x) const { return reduce_axes(Combiner::of(Op::Add, x.dtype()), {x}, axes())[0]; }
  [[nodiscard]] UOp count(const UOp& flags) const { return total(cast(flags, counter())); }

  const Tensor& x_;
  UOp input_;
  int axis_;
  UOp keys_;  // The input, in a dtype that has an order of its bits.
};

}  // namespace

std::pair<Tensor, Tensor> sort(const Tensor& x, int64_t dim, bool descending) {
  const Picker call("sort", x, dim);
  return call.first(call.length(), descending);
}

Tensor argsort(const Tensor& x, int64_t dim, bool descending) {
  const Picker call("argsort", x, dim);
  return call.first(call.length(), descending).second;
}

std::pair<Tensor, Tensor> topk(const Tensor& x, int64_t k, int64_t dim, bool largest) {
  const Picker call("topk", x, dim);
  call.check_count(k, 0);
  return call.first(k, largest);
}

std::pair<Tensor, Tensor> kthvalue(const Tensor& x, int64_t k, int64_t dim, bool keepdim) {
  const Picker call("kthvalue", x, dim);
  call.check_not_empty();
  call.check_count(k, 1);
  return call.ranked(k - 1, false, keepdim);
}

std::pair<Tensor, Tensor> median(const Tensor& x, int64_t dim, bool keepdim) {
  const Picker call("median", x, dim);
  call.check_not_empty();
  return call.ranked((call.length() - 1) / 2, true, keepdim);
}

Tensor median(const Tensor& x) {
  api::Call("median").take(x);
  const Tensor flat = x.flatten();
  Picker call("median", flat, 0);
  if (call.length() > 0) return call.shared_by_equals(call.ranked((call.length() - 1) / 2, true, false).first);
  if (!is_float(x.dtype())) call.check_not_empty();
  return flat.mean();
}

}  // namespace onepass
