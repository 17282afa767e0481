#include "bench/kernels.h"

#include <absl/strings/str_format.h>
#include <elf.h>

#include <regex>

#include "bench/multiplications.h"
#include "device/cuda/nvrtc.h"
#include "device/parallel.h"

namespace onepass::bench {
namespace {

/// Its memory is never touched.
Tensor placeholder(const Shape& shape, DType dtype) {
  alignas(16) static const std::byte kNowhere{};
  return from_blob(&kNowhere, shape, dtype, Device::sim());
}

int64_t instruction_count(const std::string& cubin) {
  constexpr int64_t kInstructionBytes = 16;
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(cubin.data());
  int64_t bytes = 0;
  for (const Elf64_Shdr& section :
       std::span(reinterpret_cast<const Elf64_Shdr*>(&cubin[header->e_shoff]), header->e_shnum))
    bytes += (section.sh_flags & SHF_EXECINSTR) != 0 ? static_cast<int64_t>(section.sh_size) : 0;
  return bytes / kInstructionBytes;
}

std::string resources_of(const KernelInfo& kernel) {
  std::string log;
  const std::string cubin = cuda::compile_cubin(kernel.source, 90, &log);
  const auto figure = [&](const char* pattern) {
    std::smatch found;
    return std::regex_search(log, found, std::regex(pattern)) ? found.str(1) : "?";
  };
  return absl::StrCat(figure(R"(Used (\d+) registers)"), "\t", figure(R"((\d+) bytes spill stores)"), "\t",
                      instruction_count(cubin));
}

}  // namespace

std::vector<NamedPlan> plans_of(const std::vector<Workload>& workloads) {
  std::vector<NamedPlan> plans;
  for (const Workload& workload : workloads) {
    Tensors inputs;
    for (const fused::Input& input : workload.problem.inputs) inputs.push_back(placeholder(input.shape, input.dtype));
    plans.push_back({absl::StrCat(workload.suite, ": ", workload.name), explain(workload.problem.run(inputs))});
  }
  return plans;
}

std::vector<NamedPlan> product_plans(absl::FunctionRef<bool(const std::string& name)> is_wanted) {
  std::vector<NamedPlan> plans;
  for (const Multiplication& m : kMultiplications) {
    if (!is_wanted(m.name())) continue;
    const Tensor right = m.transposed ? placeholder({m.columns, m.depth}, m.dtype).transpose(0, 1)
                                      : placeholder({m.depth, m.columns}, m.dtype);
    plans.push_back({"products: " + m.name(), explain(matmul(placeholder({m.rows, m.depth}, m.dtype), right))});
  }
  return plans;
}

void report_kernels(const std::vector<NamedPlan>& plans) {
  std::vector<std::string> lines(plans.size());
  parallel_each(plans.size(), [&](size_t i) {
    for (int number = 0; const KernelInfo& kernel : plans[i].plan.kernels) {
      absl::StrAppend(&lines[i], plans[i].name, " #", ++number, "\t", kernel.layout.str(), "\t", resources_of(kernel),
                      "\n");
    }
  });
  for (const std::string& line : lines) absl::PrintF("%s", line);
}

}  // namespace onepass::bench
