#include "rewrite/kernel/mask_gathers.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <limits>

#include "rewrite/cost.h"
#include "rewrite/kernel/pairs.h"
#include "uop/build.h"

namespace onepass {
namespace {

using namespace ir;

/// Exactly one term of each row is not all zero bits, so their Or is that element.
UOp picked_by_mask(const UOp& x, const UOp& index, int axis) {
  constexpr std::array kIntegers = {DType::Int8, DType::Int16, DType::Int32, DType::Int64};
  const UOp bits = is_float(x.dtype()) ? bitcast(x, kIntegers.at(std::countr_zero(unsigned(size_of(x.dtype()))))) : x;
  const DType counter = x.shape()[axis] < std::numeric_limits<int32_t>::max() ? DType::Int32 : DType::Int64;
  const UOp is_chosen = equal(iota(counter, reduced_shape(x.shape(), ~set_of(axis))), cast(index, counter));
  const UOp terms = where(is_chosen, bits, constant_like(bits, 0));
  const UOp picked = reduce_axes(Combiner::of(Op::Or, bits.dtype()), {terms}, set_of(axis))[0];
  return is_float(x.dtype()) ? bitcast(picked, x.dtype()) : picked;
}

/// The gather of elementwise work on pairs as that work on gathered operands; null for any other gather.
UOp gather_beneath(const UOp& x, const UOp& index, int axis, const absl::flat_hash_set<UOp>& stored) {
  const auto is_work = [](const UOp& u) { return is_elementwise(u.op()) && !is_rounded_product(u); };
  int visited = 0;
  const auto is_leaf = [&](const UOp& u) { return !is_work(u) || u.shape() != x.shape() || ++visited > cost::kMaxOps; };
  absl::flat_hash_set<UOp> from_pairs;
  for (const UOp& u : toposort({&x, 1}, is_leaf)) {
    const auto has_pairs = [&](const UOp& source) { return from_pairs.contains(source); };
    if (u.shape() == x.shape() && !stored.contains(u) &&
        (is_work(u) ? std::ranges::any_of(u.src(), has_pairs) : pairs_beneath(u).has_value()))
      from_pairs.insert(u);
  }
  if (!from_pairs.contains(x)) return {};

  UOpMap<UOp> picked;
  for (const UOp& u : toposort({&x, 1}, [&](const UOp& v) { return !from_pairs.contains(v) || !is_work(v); })) {
    if (!from_pairs.contains(u)) {
      picked[u] = broadcast_strides(u.shape(), x.shape())[axis] == 0 ? u : gather(expand(u, x.shape()), index, axis);
    } else if (!is_work(u)) {
      picked[u] = picked_by_mask(u, index, axis);
    } else {
      const OriginScope origin(u.origin());
      UOps operands;
      for (const UOp& source : u.src()) operands.push_back(picked.at(source));
      picked[u] = reapply(u, std::move(operands));
    }
  }
  return picked.at(x);
}

}  // namespace

UOps mask_gathers(std::span<const UOp> outputs) {
  // What is stored anyway is cheaper to gather from.
  const std::vector<UOp> results = toposort(outputs, [](const UOp& u) { return !u.is(Op::Assign) && !u.is(Op::View); });
  const absl::flat_hash_set<UOp> stored(results.begin(), results.end());
  return transform(outputs, [&](const UOp& u, UOps src) {
    const int axis = u.is(Op::Gather) ? static_cast<int>(u.arg<arg::Id>().value) : -1;
    const OriginScope origin(u.origin());
    const bool picks_one = axis >= 0 && u.shape()[axis] == 1 && src[0].shape()[axis] > 1;
    const UOp masked = picks_one ? gather_beneath(src[0], expand(src[1], u.shape()), axis, stored) : UOp();
    return masked ? masked : u.with_src(std::move(src));
  });
}

}  // namespace onepass
