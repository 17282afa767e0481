#pragma once

#include "bench/inputs.h"
#include "bench/workload.h"

namespace onepass::bench {

/// Leaves in `folder` what another system needs in order to run `workload` and check its answers: the pool's arrays,
/// and a line in workloads.jsonl that says where the inputs lie in those and holds a sample of each of `results`.
void export_workload(const std::string& folder, const Workload& workload, const InputPool::Inputs& inputs,
                     const Tensors& results);

}  // namespace onepass::bench
