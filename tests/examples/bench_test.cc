#include <doctest/doctest.h>

#include <atomic>
#include <cmath>
#include <set>

#include "bench/compare.h"
#include "bench/workload.h"
#include "tests/support/devices.h"

namespace onepass::bench {
namespace {

DEVICE_TEST("the custom reductions match float64, each in one kernel") {
  for (const char* name :
       {"top2", "masked_mean", "linear_recurrence", "logsumexp_combine", "logsumexp_summarise", "logsumexp_fastmath"}) {
    INFO(std::string(name));
    const fused::Problem problem = custom_problem(name, {5, 1003}, DType::BFloat16);
    const fused::Trial trial = fused::Trial::of(problem, device);
    const Tensors results = problem.run(trial.inputs);
    CHECK(explain(results).kernels.size() == 1);
    realize(results);
    CHECK(trial.checker.mismatch(results) == "");
  }
}

TEST_CASE("bench: the random suite follows its seed, and keeps to its sizes") {
  const std::vector<Workload> workloads = random_workloads(0);
  std::set<std::string> names;
  std::set<size_t> ranks;
  for (const Workload& workload : workloads) {
    names.insert(workload.name);
    ranks.insert(workload.problem.inputs[0].shape.size());
    const int64_t bytes = workload.problem.inputs[0].bytes();
    CHECK((64 << 20 <= bytes && bytes <= 256 << 20));
  }
  CHECK(names.size() == 200);
  CHECK(ranks == std::set<size_t>{1, 2, 3, 4, 5});
  CHECK(random_workloads(0).back().name == workloads.back().name);
  CHECK(random_workloads(1).back().name != workloads.back().name);
}

TEST_CASE("bench: results agree despite a rounding, but not with a stray element, a NaN or a bias") {
  const auto ones_but = [](int changed, float value) {
    std::vector<float> values(1000, 1);
    std::fill_n(values.begin(), changed, value);
    return Tensors{tensor(values, DType::BFloat16, Device::cpu())};
  };
  const Tensors trusted = ones_but(0, 0);
  CHECK(agree(ones_but(1, 1 + 0x1p-7), trusted));
  CHECK_FALSE(agree(ones_but(1, 1 + 0x1p-6), trusted));
  CHECK_FALSE(agree(ones_but(1, NAN), trusted));
  CHECK_FALSE(agree(ones_but(100, 1 + 0x1p-7), trusted));
}

DEVICE_TEST("bench: one run whose bits differ is noticed, alone or beside another") {
  const Tensors first = {zeros({100}, DType::Float32, device).realize()};
  const auto check_with_odd_run = [&](int odd) {
    std::atomic<int> runs = 0;
    check_repeatable([&] { return Tensors{first[0] * (++runs == odd ? -1.0 : 1.0)}; }, first, 3);
  };
  CHECK_NOTHROW(check_with_odd_run(0));
  CHECK_THROWS_WITH(check_with_odd_run(2), "the bits changed in 1 of 3 runs");
  CHECK_THROWS_WITH(check_with_odd_run(9), "the bits changed in 1 of 6 runs on two streams");
}

}  // namespace
}  // namespace onepass::bench
