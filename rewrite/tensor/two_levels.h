#pragma once

#include "uop/uop.h"

/// A long scan or reduction as one within blocks and one across them. The blocks follow from its length alone, and give
/// a GPU enough work however few rows there are.
namespace onepass {

/// Reduce-then-scan for a ScanAxis: each block is scanned by itself, after the total of the blocks before it.
UOp scan_in_blocks(const UOp& u);

/// For a ReduceAxis along one axis, with a combiner that commutes. Its elements are dealt out to 32 columns, so that a
/// warp reads neighbours in memory even if there are few results.
UOp reduce_in_columns(const UOp& u);

}  // namespace onepass
