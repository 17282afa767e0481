#pragma once

#include "tests/support/tensors.h"

namespace onepass::testing {

/// Whether `function` gives `count` items of `x` the same bits by themselves as it does among all. The items lie along
/// `axis` of its argument and of its result.
template <class Function>
Verdict same_bits_alone(Function function, const Tensor& x, int64_t axis, int64_t first, int64_t count = 1) {
  const BatchInvariant guard;
  const Tensor all = function(x).realize();
  return holds(function(x.narrow(axis, first, count)), all.narrow(axis, first, count).to_vector<double>());
}

}  // namespace onepass::testing
