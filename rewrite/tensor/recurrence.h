#pragma once

#include "uop/build.h"
#include "uop/combiner.h"

namespace onepass::combiners {

/// Scanned over (a, b), its second member is h[i] = a[i] * h[i - 1] + b[i]. Nothing passes a zero, not even a NaN.
/// That scan is differentiated as if it had no such care for zeros.
inline CombinerPtr recurrence(DType dtype) {
  using namespace ir;
  const UOp zero = constant(0, dtype);
  return Combiner::make("recurrence", {constant(1, dtype), zero}, [&](const UOps& l, const UOps& r) {
    const UOp stops = equal(r[0], zero);
    return UOps{where(stops | equal(l[0], zero), zero, l[0] * r[0]), where(stops, r[1], l[1] * r[0] + r[1])};
  });
}

/// The same for a vector h of `size`, with no care for zeros: the members are the matrix a, row by row, and then b.
inline CombinerPtr affine_maps(DType dtype, size_t size) {
  using namespace ir;
  const size_t b = size * size;
  UOps identity(b + size, constant(0, dtype));
  for (size_t i = 0; i < size; ++i) identity[i * size + i] = constant(1, dtype);
  return Combiner::make("affine_maps", identity, [&](const UOps& l, const UOps& r) {
    const auto row_times = [&](size_t row, size_t first, size_t step) {
      UOp sum = r[row * size] * l[first];
      for (size_t k = 1; k < size; ++k) sum = mulacc(r[row * size + k], l[first + k * step], sum);
      return sum;
    };
    UOps composed;
    for (size_t i = 0; i < b; ++i) composed.push_back(row_times(i / size, i % size, size));
    for (size_t i = 0; i < size; ++i) composed.push_back(row_times(i, b, 1) + r[b + i]);
    return composed;
  });
}

}  // namespace onepass::combiners
