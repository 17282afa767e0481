// Runs each program of programs.h on the default device, shows what it fused into, and checks it against float64.

#include <cstdio>

#include "examples/fused/catalog.h"

int main() try {
  const onepass::Device device = onepass::default_device();
  const bool simulated = device.kind == onepass::Device::Kind::Sim;
  const int64_t rows = simulated ? 16 : 256;
  const int64_t columns = 4096;
  std::printf("%ld rows of %ld on %s\n\n", rows, columns, device.str().c_str());
  std::printf("%-20s %7s %9s %10s  %s\n", "program", "kernels", "KiB read", "of inputs", "against float64");

  bool all_right = true;
  for (const auto& [name, problem] : fused::catalog(rows, columns)) {
    const fused::Trial trial = fused::Trial::of(problem, device);
    const onepass::Tensors results = problem.run(trial.inputs);
    const onepass::Explanation plan = explain(results);
    realize(results);

    int64_t bytes_read = 0;
    int64_t input_bytes = 0;
    for (const onepass::KernelInfo& kernel : plan.kernels) bytes_read += kernel.bytes_read;
    for (const fused::Input& input : problem.inputs) input_bytes += input.bytes();
    const std::string mismatch = trial.checker.mismatch(results);
    all_right = all_right && mismatch.empty();
    std::printf("%-20s %7zu %9ld %10ld  %s\n", name.c_str(), plan.kernels.size(), bytes_read / 1024, input_bytes / 1024,
                mismatch.empty() ? "right" : mismatch.c_str());
  }
  return all_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
