#pragma once

#include "uop/build.h"
#include "uop/combiner.h"

namespace onepass::combiners {

/// Scanned over (a, b), its second member is h[i] = a[i] * h[i - 1] + b[i]. Nothing passes a zero, not even a NaN.
/// That scan has a derivative.
inline CombinerPtr recurrence(DType dtype) {
  using namespace ir;
  const UOp zero = constant(0, dtype);
  return Combiner::make("recurrence", {constant(1, dtype), zero}, [&](const UOps& l, const UOps& r) {
    const UOp stops = equal(r[0], zero);
    return UOps{where(stops | equal(l[0], zero), zero, l[0] * r[0]), where(stops, r[1], l[1] * r[0] + r[1])};
  });
}

}  // namespace onepass::combiners
