#include "rewrite/tensor/fit_selections.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "rewrite/layout/selection_layouts.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/radix_sort.h"
#include "rewrite/tensor/selection.h"
#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {
namespace {

using namespace ir;

/// Sorts along the middle one of three axes.
class SortFitter {
 public:
  SortFitter(int64_t count, bool descending, const DeviceLimits& limits)
      : count_(count), descending_(descending), limits_(limits) {}

  [[nodiscard]] Ranking operator()(const UOp& x) const {
    if (const int64_t longest = piece_length(x)) return in_pieces(x, longest);
    return fits(x, x.shape()[1]) ? sorted(x, 1, count_, descending_) : in_passes(x);
  }

  [[nodiscard]] bool leaves_whole(const UOp& x) const { return piece_length(x) == 0 && fits(x, x.shape()[1]); }

 private:
  [[nodiscard]] bool fits(const UOp& x, int64_t length) const {
    return plan_sort(length, count_, x.dtype(), limits_).has_value();
  }

  /// The most elements in a piece of a row; 0 unless rows are better cut.
  [[nodiscard]] int64_t piece_length(const UOp& x) const {
    constexpr int64_t kLeastShrinking = 4;
    constexpr int64_t kFewestPieces = 8;  // That pay for a second kernel, where one could do.
    const int64_t shortest = std::max<int64_t>(limits_.gpu ? 4096 : 65536, kLeastShrinking * count_);
    const int64_t length = x.shape()[1];
    int64_t piece = ceil_pow2(std::max(x.size() / limits_.multiprocessors, shortest));
    if (fits(x, length) && piece * kFewestPieces > ceil_pow2(length)) return 0;
    while (piece >= kLeastShrinking * count_ && (piece >= length || !fits(x, piece))) piece /= 2;
    return piece >= kLeastShrinking * count_ ? piece : 0;
  }

  /// The top of a row is the top of the tops of its pieces. What is left over after the last piece lengthens them all;
  /// in the others it is masked, and comes too late to win a tie.
  [[nodiscard]] Ranking in_pieces(const UOp& x, int64_t longest) const {
    constexpr int64_t kAlignment = 8;
    const auto [outer, length, inner] = std::tuple(x.shape()[0], x.shape()[1], x.shape()[2]);
    int64_t step = longest / 2;
    for (int64_t other = step; other <= longest; other += kAlignment) {
      if (length % other <= std::min(length % step, longest - other)) step = other;
    }
    const int64_t pieces = length / step;
    const int64_t reach = step + length % step;
    UOp cut = view(x, {outer, pieces, reach, inner}, {{length * inner, step * inner, inner, 1}});
    const UOp piece = iota(position_type(length), {pieces, 1, 1});
    if (reach > step) {
      const UOp within = iota(DType::Int32, {reach, 1});
      const UOp last = descending_           ? literal(lowest_of(x.dtype()), x.dtype())
                       : is_float(x.dtype()) ? constant_like(x, NAN)
                                             : literal(highest_of(x.dtype()), x.dtype());
      cut = where(less(within, size_like(within, step)) | equal(piece, size_like(piece, pieces - 1)), cut, last);
    }
    const Ranking tops = sorted(cut, 2, count_, descending_);
    const Dims joined = {outer, pieces * count_, inner};
    const UOp positions = cast(tops.positions, piece.dtype()) + piece * size_like(piece, step);
    const Ranking top = (*this)(reshaped(tops.values, joined));
    return {top.values, gather(reshaped(positions, joined), top.positions, 1)};
  }

  [[nodiscard]] Ranking in_passes(const UOp& x) const {
    const UOp rows = as_rows(x, 1);
    // Flipping the sign bit gives unsigned order, and flipping the others instead gives its reverse.
    const DType stored = signed_of_size(size_of(x.dtype()));
    const UOp ranks = rank_of(rows);
    const UOp flip = literal(descending_ ? highest_of(stored) : lowest_of(stored), ranks.dtype());
    const auto [keys, positions] = radix_sort(ranks ^ flip, 8 * size_of(stored), limits_);
    UOp values = from_rank(cast(cast(keys ^ flip, stored), ranks.dtype()), x.dtype());
    if (is_float(x.dtype())) {  // Only a zero has to be looked up, for its sign.
      const UOp is_zero = equal(values, constant_like(values, 0));
      values = where(is_zero, gather(rows, where(is_zero, positions, constant_like(positions, 0)), 1), values);
    }
    const auto first = [&](const UOp& all) { return from_rows(sliced(all, 1, 0, count_), x.shape(), 1); };
    return {first(values), first(positions)};
  }

  int64_t count_;
  bool descending_;
  const DeviceLimits& limits_;
};

UOp fitted_sort(const UOp& sort, const DeviceLimits& limits) {
  const auto& along = sort.arg<arg::Reduction>();
  const int axis = std::countr_zero(along.axes);
  const std::span<const int64_t> shape = sort.src(0).shape();
  if (sort.size() == 0 || (shape[axis] == 1 && along.value_index == 1))
    return expand(constant_like(sort, 0), sort.shape());
  if (shape[axis] == 1) return sort.src(0);
  const UOp x = reshaped(sort.src(0), {product(shape.first(axis)), shape[axis], product(shape.subspan(axis + 1))});
  const SortFitter fitter(sort.shape()[axis], is_descending(sort), limits);
  if (fitter.leaves_whole(x)) return sort;
  const auto [values, positions] = fitter(x);
  return reshaped(along.value_index == 0 ? values : cast(positions, sort.dtype()), sort.shape());
}

UOp fitted_threshold(const UOp& search) {
  const UOp& weights = search.src(0);
  const AxisSet axis = search.arg<arg::Reduction>().axes;
  const int64_t length = reduced_size(weights.shape(), axis);
  if (search.src().size() > 2) return length == 1 ? search.src(2) : search;
  if (length == 1) return expand(constant_like(search, 0), search.shape());
  if (length > kLongestScannedSearch) return search;
  // A short row is scanned whole.
  const CombinerPtr sum = Combiner::of(Op::Add, weights.dtype());
  const UOp wanted = amount_within(search.src(1), reduce_axes(sum, {weights}, axis)[0]);
  const UOp falls_short = less(scan_axis(sum, {weights}, axis)[0], wanted);
  return reduce_axes(Combiner::of(Op::Add, search.dtype()), {cast(falls_short, search.dtype())}, axis)[0];
}

}  // namespace

UOps fit_selections(std::span<const UOp> outputs, const DeviceLimits& limits) {
  return transform(outputs, [&](const UOp& old, UOps src) {
    const OriginScope origin(old.origin());
    const UOp u = old.with_src(std::move(src));
    return u.is(Op::Sort) ? fitted_sort(u, limits) : u.is(Op::Threshold) ? fitted_threshold(u) : u;
  });
}

}  // namespace onepass
