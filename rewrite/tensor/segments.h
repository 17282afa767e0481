#pragma once

#include "uop/combiner.h"

namespace onepass::ir {

/// Runs of elements along one axis. Its tensors have the rank of the elements, and broadcast along the other axes.
struct Segments {
  int axis;
  /// Segment i is the positions from `offsets[i]` up to `offsets[i + 1]`. They never fall, and lie in [0, length].
  UOp offsets;
  UOp order;    ///< The element at each position; null if they are in order already.
  UOp numbers;  ///< The segment of each position; null if it must be searched for.
};

/// For each of `wanted`, how many of `sorted` are less. The two broadcast along the other axes.
UOp count_below(const UOp& sorted, const UOp& wanted, int axis);

/// The combiner of (starts, state...), whose scan begins anew wherever `starts` holds.
CombinerPtr segmented(const Combiner& combiner);

/// Each segment's state, merged in order. The work is linear, and no thread has much of it, however long a segment is.
UOps reduce_segments(const Combiner& combiner, const UOps& sources, const Segments& segments);

}  // namespace onepass::ir
