// The benchmark's speed rests on its layouts, so a change to one should be made on purpose and timed on a GPU.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <doctest/doctest.h>

#include <fstream>

#include "bench/kernels.h"

namespace onepass::bench {
namespace {

std::vector<std::string> chosen_layouts() {
  std::vector<Workload> workloads = random_workloads(0);
  for (const char* suite : {"operators", "large", "fused", "rows", "combiners"}) {
    for (Workload& workload : read_workloads(absl::StrCat("bench/workloads/", suite, ".json")))
      workloads.push_back(std::move(workload));
  }
  std::vector<std::string> lines;
  for (const auto& plans : {plans_of(workloads), product_plans([](const std::string&) { return true; })}) {
    for (const auto& [name, plan] : plans) {
      std::string& line = lines.emplace_back(name);
      for (const KernelInfo& kernel : plan.kernels) absl::StrAppend(&line, "  ", kernel.layout.str());
    }
  }
  return lines;
}

TEST_CASE("bench: each workload has its recorded layout") {
  constexpr const char* kRecord = "tests/data/layouts.txt";
  const std::vector<std::string> chosen = chosen_layouts();
  if (std::getenv("ONEPASS_RECORD_LAYOUTS") != nullptr) std::ofstream(kRecord) << absl::StrJoin(chosen, "\n") << "\n";

  std::vector<std::string> recorded;
  std::ifstream file(kRecord);
  for (std::string line; std::getline(file, line);) recorded.push_back(line);
  INFO("to accept a change, run this test with ONEPASS_RECORD_LAYOUTS=1");
  REQUIRE(chosen.size() == recorded.size());
  for (size_t i = 0; i < chosen.size(); ++i) CHECK(chosen[i] == recorded[i]);
}

}  // namespace
}  // namespace onepass::bench
