#pragma once

#include "rewrite/pattern.h"
#include "uop/combiner.h"

namespace onepass {

/// Tensor graphs: composites become primitives, and reductions over no elements or one disappear.
const RuleSet& expand_rules();
/// One of those: each result of a Matmul becomes a sum over a new last axis.
UOp expand_product(const UOp& u, Grouping grouping);
/// Tensor graphs: a reduction for all pairs is not repeated along an axis that nothing beneath it has.
const RuleSet& pair_rules();
/// Any graph: algebra that changes no bit of any result.
const RuleSet& simplify_rules();
/// Summands: algebra over the real numbers, which brings them to the form that merging takes.
const RuleSet& normal_form_rules();
/// Kernel graphs: a reduction that waits for another becomes one that need not.
const RuleSet& merge_rules();
/// Kernel graphs: comparisons of positions take the form that `gate_loads` reasons with.
const RuleSet& range_rules();
/// Programs: what no device has an instruction for becomes what it has.
const RuleSet& legalize_rules();
/// Programs with a 32-bit index: division by a size becomes a multiplication.
const RuleSet& division_rules();

}  // namespace onepass
