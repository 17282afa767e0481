#pragma once

#include <onepass/onepass.h>

#include <functional>

/// Compares results with each other where they lie, which is far quicker than fetching them.
namespace onepass::bench {

/// Whether `results` are as close to `trusted` as another order of evaluation leaves them: each float within an ulp and
/// a little, with no bias overall, and everything else equal. False need not mean wrong.
bool agree(const Tensors& results, const Tensors& trusted);

/// Throws unless `run` gives the bits of `first` each of `repeats` times, and then as often on each of two threads at
/// once, with a stream each.
void check_repeatable(const std::function<Tensors()>& run, const Tensors& first, int repeats);

/// What those two realize on results that are like `results`, for compiling ahead.
std::vector<Tensors> comparisons(const Tensors& results, bool for_agree, bool for_repeats);

}  // namespace onepass::bench
