#include "rewrite/tensor/shortlist.h"

#include <cmath>

#include "rewrite/cost.h"
#include "rewrite/kernel/index.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/segments.h"
#include "rewrite/tensor/selection.h"
#include "uop/combiner.h"

namespace onepass::ir {
namespace {

constexpr int kListedGroupBits = 6;
constexpr int64_t kListedGroup = 1 << kListedGroupBits;

}  // namespace

bool Shortlist::pays(const UOp& keys, int64_t k, const DeviceLimits& limits) {
  constexpr int64_t kLeastShrinking = 8;
  const int64_t length = keys.shape().back();
  return k <= length / kListedGroup / kLeastShrinking && keys.size() >= cost::elements_for_kernel(limits) &&
         position_type(length + 2 * kListedGroup) == DType::Int32;
}

Shortlist::Shortlist(const UOp& keys, int64_t k, const UOp& amount) {
  const int64_t length = keys.shape().back();
  const int64_t rows = keys.size() / length;
  const int64_t count = ceil_div(length, kListedGroup);
  const UOp nothing = constant_like(keys, -INFINITY);
  const UOp groups =
      in_blocks(padded(reshaped(keys, {rows, length}), 1, count * kListedGroup, nothing), 1, kListedGroup);

  // A NaN of either sign counts among the greatest.
  const UOp greatest = without_blocks(composite(Op::Amax, groups, set_of(2), keys.dtype()), 1);
  const UOp maxima = stored(where(is_nan(greatest), constant_like(keys, NAN), greatest));
  const UOp is_listed = ~less(maxima, threshold(maxima, constant(1, DType::Int32), amount, 1));
  const UOp so_far =
      stored(scan_axis(Combiner::of(Op::Add, DType::Int32), {cast(is_listed, DType::Int32)}, set_of(1))[0]);

  // With one place to spare, no reduction of the whole rows fits the kernel that goes through the list.
  const UOp place = positions(2, 1, count + 1);
  groups_ = stored(count_below(so_far, place + constant_like(place, 1), 1));
  const UOp listed = without_blocks(gather(groups, in_blocks(groups_, 1, 1), 1), 1);
  const UOp end = sliced(so_far, 1, count - 1, 1) << kListedGroupBits;
  const arg::Ragged ragged{ceil_pow2(k + 1) * kListedGroup};
  const UOp exists = elementwise(Op::Less, {positions(2, 1, listed.shape()[1]), end}, ragged);
  const int last = static_cast<int>(keys.shape().size()) - 1;
  keys_ = reshaped(where(exists, listed, nothing), resized(keys.shape(), last, listed.shape()[1]));
}

UOp Shortlist::origin(const UOp& position) const {
  const UOp place = reshaped(cast(position, DType::Int32), {position.size(), 1});
  const UOp group = gather(groups_, place >> kListedGroupBits, 1);
  const UOp found = group << kListedGroupBits | (place & constant_like(place, kListedGroup - 1));
  return reshaped(cast(found, position.dtype()), position.shape());
}

}  // namespace onepass::ir
