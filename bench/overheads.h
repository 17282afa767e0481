#pragma once

#include "bench/workload.h"

namespace onepass::bench {

/// Prints what the host pays on the default device: for a warm call, beside a bare launch; and for the first call of
/// each workload, with an empty disk cache and then, in a new process, with the cache that this left.
/// A call lasts until `realize` returns, which on the CPU is after the kernel has run.
void report_overheads(const std::vector<Workload>& workloads);

}  // namespace onepass::bench
