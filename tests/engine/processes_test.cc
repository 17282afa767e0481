// What shows only in a process of its own: the disk cache, stored tuning choices, and DEBUG.

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <iostream>
#include <set>

#include "tests/support/plans.h"
#include "tests/support/rerun.h"

namespace onepass::testing {
namespace {

struct PrivateCache {
  TemporaryFolder folder;
  ScopedVariable variable{"ONEPASS_CACHE_DIR", folder.path().c_str()};
};

/// What follows `prefix` on each line of `text` that starts with it.
std::vector<std::string> lines_after(const std::string& text, const std::string& prefix) {
  std::vector<std::string> rests;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(prefix)) rests.push_back(line.substr(prefix.size()));
  }
  return rests;
}

/// A softmax of rows, then a sum of columns.
void run_two_kernels(Device device, double scale) {
  const Tensor x = to_tensor(random_array({240, 40}, 1), DType::Float32, device);
  const Values sums = sum(softmax(x * scale, 1), 0).to_vector<double>();
  Array scaled = to_array(x);
  for (double& value : scaled.values) value *= scale;
  CHECK(close(sums, reference("sum", reference("softmax", scaled, {1})[0], {0})[0].values, {1e-5}));
}

DEVICE_TEST("realize: a repeat compiles nothing, and neither does a second process") {
  if (is_rerun()) {
    run_two_kernels(device, 0.5);
    const Stats first = stats();
    run_two_kernels(device, 0.5);
    run_two_kernels(device, 0.25);
    CHECK(stats().compiles == first.compiles);
    CHECK(stats().launches == 3 * first.launches);
    std::cerr << first.compiles << " compiles";
    return;
  }
  const PrivateCache cache;
  const ScopedVariable quiet("DEBUG", nullptr);
  CHECK(rerun() == "2 compiles");
  if (device != kSim) CHECK(rerun() == "0 compiles");  // The simulator has no binaries to store.
}

DEVICE_TEST("DEBUG: each level adds to the one before") {
  if (is_rerun()) return run_two_kernels(device, 0.5);

  const auto at_level = [](const char* level) {
    const ScopedVariable debug("DEBUG", level);
    return rerun();
  };
  for (const char* silent : {"0", "yes"}) CHECK(at_level(silent) == "");

  const std::vector<std::pair<int, std::string>> first_shown = {
      {1, "(mul, softmax"}, {1, "sum"},   {2, " us, "},        {2, " GB/s"},      {3, "with layout ["},
      {3, "not fused: "},   {4, "void "}, {5, "--- captured"}, {5, "--- merged"}, {5, "--- lowered"}};
  for (int level = 1; level <= 5; ++level) {
    const std::string text = at_level(std::to_string(level).c_str());
    for (const std::pair<int, std::string>& shown : first_shown) {
      INFO("'", shown.second, "' at level ", level, " in ", text.substr(0, 500));
      CHECK(contains(text, shown.second) == (level >= shown.first));
    }
    if (level <= 2) CHECK(occurrences(text, "\n") == 2);
  }
}

DEVICE_TEST("tune: a runner-up that needs another schedule is passed over") {
  // Whatever a CPU's vectors hold, one of these has a row in one tile, and a runner-up with half of that tile.
  for (const int64_t columns : {12, 24, 48}) {
    const Tensor a = to_tensor(random_array({9, 1, 16}, 1), DType::Float32, device);
    const Tensor b = to_tensor(random_array({1, columns, 16}, 2), DType::Float32, device);
    const auto best = [&] { return argmax(sum(a * b, 2), 1); };
    CHECK(tune(best()).to_vector<int64_t>() == best().to_vector<int64_t>());
  }
}

DEVICE_TEST("tune: the fastest candidate is kept, and a second process neither times nor compiles") {
  const Tensor x = to_tensor(random_array({12, 1024}, 2), DType::Float32, device);
  if (is_rerun()) {
    const ops::SumFwdOp tuned({.dim = 1, .tune = true});
    const Array expected = reference("sum", to_array(x), {1})[0];
    CHECK(matches(tuned(x), expected, {1e-5, 1e-4}));
    const Stats first = stats();
    CHECK(matches(tuned(x), expected, {1e-5, 1e-4}));
    CHECK(stats().launches == first.launches + 1);
    std::cerr << "launches " << first.launches << "\ncompiles " << first.compiles << '\n';
    return;
  }
  const KernelInfo usual = explain(sum(x, 1)).kernels.at(0);
  std::set<std::string> candidates = {usual.layout.str()};
  for (const RegisterLayout& layout : usual.alternatives) candidates.insert(layout.str());
  REQUIRE(candidates.size() > 1);

  const PrivateCache cache;
  const ScopedVariable debug("DEBUG", "3");
  const std::string first = rerun();
  INFO(first);
  std::map<std::string, double> times;
  for (const std::string& line : lines_after(first, "onepass: tuning sum_kernel: ")) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, " us with ");
    REQUIRE(absl::SimpleAtod(parts.first, &times[parts.second]));
  }
  const std::vector<std::string> winner = lines_after(first, "onepass: tuned sum_kernel to ");
  REQUIRE(winner.size() == 1);
  CHECK(times.size() == candidates.size());
  CHECK(times.at(winner[0]) > 0);
  for (const std::string& layout : candidates) CHECK(times.at(layout) >= times.at(winner[0]));
  CHECK(std::stoul(lines_after(first, "launches ").at(0)) > candidates.size());

  const std::string second = rerun();
  INFO(second);
  CHECK(lines_after(second, "onepass: tuned sum_kernel to ") == winner);
  CHECK_FALSE(contains(second, "tuning"));
  CHECK(contains(second, "launches 1\n"));
  if (device != kSim) CHECK(contains(second, "compiles 0\n"));
  CHECK(explain(sum(x, 1)).kernels.at(0).layout == usual.layout);
}

}  // namespace
}  // namespace onepass::testing
