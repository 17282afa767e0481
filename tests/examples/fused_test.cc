#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "bench/workload.h"
#include "examples/fused/catalog.h"
#include "tests/support/devices.h"

namespace onepass {
namespace {

void check_programs(Device device, int64_t rows, int64_t columns) {
  for (const fused::Example& example : fused::catalog(rows, columns)) {
    INFO(example.name, " on ", rows, " rows of ", columns);
    const fused::Trial trial = fused::Trial::of(example.problem, device);
    const Tensors results = example.problem.run(trial.inputs);
    realize(results);
    CHECK(trial.checker.mismatch(results) == "");
  }
}

DEVICE_TEST("fused programs match float64") {
  check_programs(device, 19, 1003);
  if (device == Device::cpu()) return;  // Each new shape could cost a dozen runs of the C compiler.
  check_programs(device, 19, 64);
  if (device == Device::sim()) return;
  check_programs(device, 300, 4096);
  check_programs(device, 4, 128256);
}

TEST_CASE("fused programs are one kernel and one read at their real sizes") {
  const std::vector<bench::Workload> workloads = bench::read_workloads(ONEPASS_WORKLOADS "/fused.json");
  CHECK(workloads.size() == 14);
  for (const bench::Workload& workload : workloads) {
    INFO(workload.name);
    Tensors inputs;
    int64_t total = 0;
    int64_t large = 0;
    for (const fused::Input& input : workload.problem.inputs) {
      const std::shared_ptr<void> untouched(std::malloc(input.bytes()), std::free);
      inputs.push_back(from_blob(untouched.get(), input.shape, input.dtype, Device::sim(), {.owner = untouched}));
      total += input.bytes();
      large += input.shape == inputs[0].shape() ? input.bytes() : 0;
    }
    const Explanation plan = explain(workload.problem.run(inputs));
    int64_t bytes_read = 0;
    for (const KernelInfo& kernel : plan.kernels) bytes_read += kernel.bytes_read;

    const int passes = workload.name.starts_with("standardize_columns") ? 2 : 1;
    CHECK(plan.kernels.size() <= passes);
    CHECK(bytes_read >= large);
    CHECK(bytes_read <= passes * total + large / 100);  // Values per row may be read on top.
  }
}

TEST_CASE("the checker finds one wrong element, in a row that is a column") {
  const fused::Problem problem = bench::operator_problem("cumsum", {3, 5}, DType::Float32, 0, false);
  const std::vector<float> input = {1, 2, 3, 4, 5, 10, 20, 30, 40, 50, 100, 200, 300, 400, 500};
  const std::vector<float> right = {1, 2, 3, 4, 5, 11, 22, 33, 44, 55, 111, 222, 333, 444, 555};
  const fused::Checker checker(problem, {reinterpret_cast<const std::byte*>(input.data())}, 15);
  const auto mismatch = [&](const std::vector<float>& values, DType dtype = DType::Float32) {
    return checker.mismatch({tensor(values, dtype, Device::cpu())});
  };
  CHECK(mismatch(right) == "");
  CHECK(mismatch(right, DType::BFloat16) == "");
  CHECK(mismatch({1, 2, 3}) == "result 0 has 3 elements, not 15");
  for (const float wrong : {44.01F, NAN, INFINITY}) {
    std::vector<float> values = right;
    values[8] = wrong;
    CHECK(mismatch(values).starts_with("result 0, row 3, element 1 is"));
  }
}

}  // namespace
}  // namespace onepass
