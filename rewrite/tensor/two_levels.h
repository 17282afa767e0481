#pragma once

#include "uop/limits.h"
#include "uop/uop.h"

/// A long scan or reduction as one within blocks and one across them. The blocks follow from its length alone, and give
/// a GPU enough work however few rows there are.
namespace onepass {

/// Reduce-then-scan for a ScanAxis: each block is scanned by itself, after the total of the blocks before it.
UOp scan_in_blocks(const UOp& u, int64_t block);
/// The same for each large scan down a few columns, unless a layout is pinned. A GPU's blocks would otherwise all read
/// each other's totals of every column, on every trip, which takes longer than reading the input twice.
UOps shorten_column_scans(const UOps& outputs, const DeviceLimits& limits);

/// For a ReduceAxis along one axis, with a combiner that commutes. Its elements are dealt out to 32 columns, so that a
/// warp reads neighbours in memory even if there are few results.
UOp reduce_in_columns(const UOp& u);

}  // namespace onepass
