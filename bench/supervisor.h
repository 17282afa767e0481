#pragma once

#include "bench/measure.h"
#include "bench/report.h"

namespace onepass::bench {

/// Measures every workload in a child process. If one of them crashes it, takes too long over a
/// step or ruins its CUDA context, that one is reported as failed and a new child carries on with the rest.
void supervise(const std::vector<Workload>& workloads, const Settings& settings, Report& report);

}  // namespace onepass::bench
