#pragma once

#include "bench/report.h"
#include "bench/workload.h"

namespace onepass::bench {

/// Measures every workload in a child process. If one of them crashes it, takes more than `timeout` seconds over a
/// step or ruins its CUDA context, that one is reported as failed and a new child carries on with the rest.
void supervise(const std::vector<Workload>& workloads, bool alternatives, unsigned timeout, Report& report);

}  // namespace onepass::bench
