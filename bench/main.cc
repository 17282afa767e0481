#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/flags/usage_config.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <cstdio>

#include "bench/accuracy.h"
#include "bench/kernels.h"
#include "bench/overheads.h"
#include "bench/products.h"
#include "bench/supervisor.h"
#include "uop/fail.h"

ABSL_FLAG(std::string, filter, "",
          "Run only the workloads whose names hold all of these words; | gives another choice.");
ABSL_FLAG(unsigned, every, 1, "Of those, run only the first and every Nth after it.");
ABSL_FLAG(std::string, dtype, "", "Give every operator inputs of this dtype, such as float32.");
ABSL_FLAG(uint64_t, seed, 0, "The seed of the suite \"random\".");
ABSL_FLAG(int, repeats, 0, "Check that this many more runs give the same bits, alone and on two streams at once.");
ABSL_FLAG(bool, alternatives, false, "Also pin, check and time the runners-up and a workload's own \"layouts\".");
ABSL_FLAG(bool, overheads, false, "Time the host instead: a warm call, and each workload's first call.");
ABSL_FLAG(bool, accuracy, false, "Print the worst error of each math function instead.");
ABSL_FLAG(bool, products, false, "Check and time matrix products instead, on a GPU beside cuBLAS.");
ABSL_FLAG(bool, kernels, false, "Print each kernel's layout, registers and instructions instead. It needs no GPU.");
ABSL_FLAG(std::string, json, "", "Write the results to this file too, as they come.");
ABSL_FLAG(std::string, export_to, "", "An empty folder in which to leave inputs and sampled results for the peers.");
ABSL_FLAG(unsigned, timeout, 30, "The seconds that one layout of one workload may take; 0 for no limit.");
ABSL_FLAG(std::string, suites, "bench/workloads", "The folder that holds the named suites.");

namespace onepass::bench {
namespace {

constexpr const char* kUsage = R"(checks each workload against float64, then times it on the default device.
Its share is the time of a kernel that only moves the same bytes, over its own time.

  scripts/bench [operators] [large] [fused] [rows] [combiners] [random] [FILE.json ...] [flags]

With no suite or file, it runs the first four. To time other systems too, see scripts/bench --peers --help.)";

bool matches(const std::string& name, const std::string& filter) {
  for (const absl::string_view choice : absl::StrSplit(filter, '|')) {
    const std::vector<std::string> words = absl::StrSplit(choice, ' ');
    if (std::ranges::all_of(words, [&](const std::string& word) { return absl::StrContains(name, word); })) return true;
  }
  return false;
}

std::vector<Workload> load(const std::string& suite) {
  const std::string name = absl::GetFlag(FLAGS_dtype);
  const std::optional<DType> dtype = name.empty() ? std::nullopt : std::optional(parse_dtype(name));
  if (suite == "random") return random_workloads(absl::GetFlag(FLAGS_seed), dtype);
  return read_workloads(suite.ends_with(".json") ? suite : absl::GetFlag(FLAGS_suites) + "/" + suite + ".json", dtype);
}

std::vector<Workload> select(const std::vector<std::string>& suites) {
  const std::string filter = absl::GetFlag(FLAGS_filter);
  const unsigned every = absl::GetFlag(FLAGS_every);
  if (every == 0) fail("--every is 0; use 1 or more");
  std::vector<Workload> workloads;
  unsigned matching = 0;
  for (const std::string& suite : suites) {
    for (Workload& workload : load(suite)) {
      if (matches(workload.name, filter) && matching++ % every == 0) workloads.push_back(std::move(workload));
    }
  }
  if (workloads.empty()) fail("no workload matches '", filter, "'; names look like 'sum bf16[2048,4096] dim=-1'");
  return workloads;
}

int run(std::vector<std::string> suites) {
  if (absl::GetFlag(FLAGS_accuracy)) {
    report_accuracy();
    return 0;
  }
  if (absl::GetFlag(FLAGS_products)) {
    const auto is_wanted = [](const std::string& name) { return matches(name, absl::GetFlag(FLAGS_filter)); };
    if (absl::GetFlag(FLAGS_kernels)) {
      report_kernels(product_plans(is_wanted));
    } else {
      report_products(is_wanted, absl::GetFlag(FLAGS_alternatives));
    }
    return 0;
  }
  if (suites.empty()) suites = {"operators", "large", "fused", "rows"};
  const std::vector<Workload> workloads = select(suites);
  if (absl::GetFlag(FLAGS_kernels)) {
    report_kernels(plans_of(workloads));
    return 0;
  }
  if (absl::GetFlag(FLAGS_overheads)) {
    report_overheads(workloads);
    return 0;
  }
  const Settings settings = {.alternatives = absl::GetFlag(FLAGS_alternatives),
                             .repeats = absl::GetFlag(FLAGS_repeats),
                             .timeout = absl::GetFlag(FLAGS_timeout),
                             .export_folder = absl::GetFlag(FLAGS_export_to)};
  Report report(absl::GetFlag(FLAGS_json));
  supervise(workloads, settings, report);
  report.print_summary();
  return report.failed() ? 1 : 0;
}

}  // namespace
}  // namespace onepass::bench

int main(int argc, char** argv) try {
  absl::SetProgramUsageMessage(onepass::bench::kUsage);
  absl::SetFlagsUsageConfig(
      {.contains_help_flags = [](absl::string_view file) { return absl::EndsWith(file, "main.cc"); }});
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  return onepass::bench::run({arguments.begin() + 1, arguments.end()});
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 2;
}
