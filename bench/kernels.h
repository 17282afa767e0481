#pragma once

#include <absl/functional/function_ref.h>

#include "bench/workload.h"

/// What the compiler makes of the workloads for an H100, without running them.
namespace onepass::bench {

struct NamedPlan {
  std::string name;
  Explanation plan;
};

std::vector<NamedPlan> plans_of(const std::vector<Workload>& workloads);
std::vector<NamedPlan> product_plans(absl::FunctionRef<bool(const std::string& name)> is_wanted);

/// Prints a line for each kernel, with tabs between its workload, layout, registers, spilled bytes and instructions.
void report_kernels(const std::vector<NamedPlan>& plans);

}  // namespace onepass::bench
