// A thread reduces a short segment by itself. A long one is cut into pieces at the multiples of a width: the pieces are
// reduced in the same way, and a segmented scan adds them up. Where no segment is long, those two steps read nothing.

#include "rewrite/tensor/segments.h"

#include <bit>

#include "rewrite/kernel/index.h"
#include "rewrite/keyed_cost.h"
#include "rewrite/tensor/along.h"

namespace onepass::ir {
namespace {

/// Some runs of positions: `length` from `first` on, and at most `width`.
struct Runs {
  UOp first;
  UOp length;
  int64_t width;
  int64_t usual_length;
};

UOps reduce_runs(const Combiner& combiner, const UOps& sources, const Segments& segments, const Runs& runs) {
  const int axis = segments.axis;
  const UOp step = cast(positions(runs.first.shape().size() + 1, axis + 1, runs.width), runs.first.dtype());
  const UOp exists = elementwise(Op::Less, {step, in_blocks(runs.length, axis, 1)}, arg::Ragged{runs.usual_length});
  // What a thread loads past the end of its run is always the same element, and so comes from the cache.
  UOp element = without_blocks(where(exists, in_blocks(runs.first, axis, 1) + step, constant_like(step, 0)), axis);
  if (segments.order) element = gather(segments.order, element, axis);
  UOps terms;
  for (const UOp& source : sources) {
    const UOp gathered = in_blocks(gather(source, element, axis), axis, runs.width);
    terms.push_back(where(exists, gathered, combiner.identity[terms.size()]));
  }
  const std::optional<Op> op = combiner.single_op();
  const CombinerPtr in_order = op ? Combiner::of(*op, terms[0].dtype()) : combiner.in_order();
  UOps states = reduce_axes(in_order, terms, set_of(axis + 1));
  for (UOp& member : states) member = without_blocks(member, axis);
  return states;
}

/// At each multiple of `width` that lies in a longer segment: that segment's state up to the next multiple.
UOps reduce_long_segments(const Combiner& combiner, const UOps& sources, const Segments& segments, int64_t width) {
  const auto& [axis, offsets, order, numbers] = segments;
  const int64_t pieces = ceil_div(sources[0].shape()[axis], width);
  const UOp step = size_like(offsets, width);
  const UOp mark = cast(positions(offsets.shape().size(), axis, pieces), offsets.dtype()) * step;
  const UOp next = numbers ? sliced(numbers, axis, 0, pieces, width) + constant_like(numbers, 1)
                           : count_below(offsets, mark + constant_like(mark, 1), axis);
  // Before the first offset and past the last, both of these are the same.
  const UOp begin = gather(offsets, next - constant_like(next, 1), axis);
  const UOp end = gather(offsets, next, axis);

  // A segment's first piece also takes what lies before its mark.
  const UOp is_first = less(mark - begin, step);
  const UOp first = where(is_first, begin, mark);
  const UOp length = where(less(step, end - begin), min(end, mark + step) - first, constant_like(mark, 0));
  UOps states = reduce_runs(combiner, sources, segments, {first, length, 2 * width, width});
  states.insert(states.begin(), expand(is_first, states[0].shape()));
  states = scan_axis(segmented(combiner), states, set_of(axis));
  states.erase(states.begin());
  return states;
}

}  // namespace

// A binary search. It may step past the end, where a Gather clamps.
UOp count_below(const UOp& sorted, const UOp& wanted, int axis) {
  const int64_t count = sorted.shape()[axis];
  Dims shape = wanted.shape();
  for (int other = 0; other < std::ssize(shape); ++other)
    shape[other] = other == axis ? shape[other] : std::max(shape[other], sorted.shape()[other]);
  const UOp table = expand(sorted, resized(shape, axis, count));
  UOp last = expand(constant(-1, position_type(count)), shape);
  for (int64_t step = floor_pow2(count); step > 0; step /= 2) {
    const UOp next = last + constant_like(last, static_cast<double>(step));
    last = where(less(gather(table, next, axis), wanted), next, last);
  }
  return min(last + constant_like(last, 1), size_like(last, count));
}

CombinerPtr segmented(const Combiner& combiner) {
  UOps identity = combiner.identity;
  identity.insert(identity.begin(), boolean(false));
  return Combiner::make("segmented_" + combiner.name, identity, [&](const UOps& a, const UOps& b) {
    UOps state = {a[0] | b[0]};
    for (const UOp& merged : combiner({a.begin() + 1, a.end()}, {b.begin() + 1, b.end()}))
      state.push_back(where(b[0], b[state.size()], merged));
    return state;
  });
}

UOps reduce_segments(const Combiner& combiner, const UOps& sources, const Segments& segments) {
  const auto& [axis, offsets, order, numbers] = segments;
  const int64_t elements = sources[0].shape()[axis];
  const int64_t count = offsets.shape()[axis] - 1;
  const int64_t width = std::min(cost::longest_run(sources[0].size()), ceil_pow2(elements));
  const int64_t usual_length = ceil_pow2(std::min(ceil_div(elements, count), width));
  const UOp first = sliced(offsets, axis, 0, count);
  const UOp end = sliced(offsets, axis, 1, count);
  if (elements <= width) return reduce_runs(combiner, sources, segments, {first, end - first, width, usual_length});

  const UOp zero = constant_like(end, 0);
  const UOp is_long = less(size_like(end, width), end - first);
  const UOp last_piece = shift_right(end - constant_like(end, 1), std::countr_zero(static_cast<uint64_t>(width)));
  UOps states =
      reduce_runs(combiner, sources, segments, {first, where(is_long, zero, end - first), width, usual_length});
  for (size_t i = 0; const UOp& totals : reduce_long_segments(combiner, sources, segments, width)) {
    states[i] = where(is_long, gather(totals, where(is_long, last_piece, zero), axis), states[i]);
    ++i;
  }
  return states;
}

}  // namespace onepass::ir
