#include "rewrite/tensor/rising_scans.h"

#include <bit>

#include "rewrite/layout/selection_layouts.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/selection.h"
#include "uop/walk.h"

namespace onepass {
namespace {

/// The same as `count`, if that is count(cumsum(softmax(logits)) < amount) or the like with <=; else null.
/// `is_shared` tells the nodes that something else reads too.
UOp as_search(const UOp& count, absl::FunctionRef<bool(const UOp&)> is_shared, const DeviceLimits& limits) {
  using namespace ir;
  if ((!count.is(Op::CountNonzero) && !count.is(Op::Sum)) || !is_integer(count.dtype())) return {};
  const AxisSet along = count.arg<arg::Composite>().axes;
  const UOp& test = count.src(0).is(Op::Cast) && !is_shared(count.src(0)) ? count.src(0).src(0) : count.src(0);
  if (!std::has_single_bit(along) || (!test.is(Op::Less) && !test.is(Op::LessEqual)) || is_shared(test)) return {};
  const auto is_step = [&](const UOp& u, Op op) {
    return u.is(op) && !is_shared(u) && u.arg<arg::Composite>().axes == along && u.dtype() == DType::Float32 &&
           u.shape() == test.shape();
  };
  const UOp& sums = test.src(0);
  if (!is_step(sums, Op::Cumsum) || !is_step(sums.src(0), Op::Softmax)) return {};

  const int axis = std::countr_zero(along);
  const UOp& amount = test.src(1);
  const bool is_last = product(std::span(test.shape()).subspan(axis + 1)) == 1;
  if (!is_last || broadcast_strides(amount.shape(), test.shape())[axis] != 0 ||
      !search_pays(count.size(), test.shape()[axis], limits))
    return {};
  const UOp logits = cast(sums.src(0).src(0), DType::Float32);
  return cast(softmax_position(logits, amount, axis, /*past_ties=*/test.is(Op::LessEqual)), count.dtype());
}

}  // namespace

UOps search_rising_scans(std::span<const UOp> outputs, const DeviceLimits& limits) {
  UOpMap<int> readers;
  for (const UOp& output : outputs) ++readers[output];
  for (const UOp& u : toposort(outputs)) {
    if (u.is(Op::Pin)) return {outputs.begin(), outputs.end()};  // A search could not have the user's layout.
    for (const UOp& source : u.src()) ++readers[source];
  }
  UOpMap<int> readers_of_new;
  return transform(outputs, [&](const UOp& old, UOps src) {
    const OriginScope origin(old.origin());
    const UOp same = old.with_src(std::move(src));
    const UOp search = as_search(
        same, [&](const UOp& u) { return readers_of_new.at(u) > 1; }, limits);
    readers_of_new[search ? search : same] += readers.at(old);
    return search ? search : same;
  });
}

}  // namespace onepass
