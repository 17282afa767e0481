#pragma once

#include <vector>

#include "tests/fuzz/cell.h"

/// The operators on one slice, with room for any order of evaluation. `t` is the dtype that they accumulate in.
namespace onepass::fuzz::folds {

using Slice = std::vector<Cell>;

/// Below this, an exponential is 0 however it is computed.
constexpr Real kVanishingExponent = -1e4;

Cell sum(const Slice& x, DType t);
Cell prod(const Slice& x, DType t);
Cell mean(const Slice& x, DType t);
Cell amax(const Slice& x, DType t);
Cell amin(const Slice& x, DType t);
Cell argmax(const Slice& x, DType t);
Cell argmin(const Slice& x, DType t);
Cell var(const Slice& x, DType t, int64_t correction);
Cell logsumexp(const Slice& x, DType t);
Cell l1_norm(const Slice& x, DType t);
Cell l2_norm(const Slice& x, DType t);
Cell inf_norm(const Slice& x, DType t);
Cell count_nonzero(const Slice& x, DType t);
Cell all(const Slice& x, DType t);
Cell any(const Slice& x, DType t);

/// exp(rate * (x - amax(x))), as accurately as a sum of it must see it.
Slice weights(const Slice& x, DType t, Real rate = 1);
Slice softmax(const Slice& x, DType t);
Slice log_softmax(const Slice& x, DType t);
Slice cumsum(const Slice& x, DType t);
Slice cumprod(const Slice& x, DType t);

}  // namespace onepass::fuzz::folds
