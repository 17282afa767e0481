#pragma once

#include "uop/build.h"
#include "uop/combiner.h"

namespace onepass::combiners {

/// Scanned over (a, b), its second member is h[i] = a[i] * h[i - 1] + b[i]. That scan has a derivative.
inline CombinerPtr recurrence(DType dtype) {
  using namespace ir;
  return Combiner::make("recurrence", {constant(1, dtype), constant(0, dtype)}, [](const UOps& l, const UOps& r) {
    return UOps{l[0] * r[0], l[1] * r[0] + r[1]};
  });
}

}  // namespace onepass::combiners
