#include <absl/debugging/failure_signal_handler.h>
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/flags/usage_config.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include <cstdio>
#include <future>
#include <map>
#include <mutex>

#include "ops/warning.h"
#include "tests/fuzz/fuzzer.h"
#include "uop/fail.h"

ABSL_FLAG(std::string, device, "sim", "cuda, cpu or sim.");
ABSL_FLAG(uint64_t, first, 0, "The seed of the first program.");
ABSL_FLAG(uint64_t, count, 1000, "How many programs to run.");
ABSL_FLAG(unsigned, jobs, 1, "How many to run at once.");
ABSL_FLAG(int, alternatives, 1, "How many other candidate layouts to pin for each program, at most.");
ABSL_FLAG(int, layouts, 2, "How many random layouts to pin for each program.");
ABSL_FLAG(bool, invariant, false, "Run with batch invariance, and also compare a row's bits between batches.");
ABSL_FLAG(int, shrink, 2000, "How many simpler programs to try after a failure.");
ABSL_FLAG(int, failures, 5, "Stop after this many.");
ABSL_FLAG(absl::Duration, budget, absl::InfiniteDuration(), "Start no program after this long, such as 90s.");
ABSL_FLAG(absl::Duration, timeout, absl::Minutes(10), "Report a program that takes this long as hung, and exit.");
ABSL_FLAG(bool, print, false, "Print the programs instead of running them.");

namespace onepass::fuzz {
namespace {

constexpr const char* kUsage = R"(runs random programs fused, and compares each with an op-by-op evaluation on the host.
A failure is shrunk and printed as C++, whose helpers are in tests/fuzz/inputs.h.

  scripts/fuzz [--device=sim] [--first=0] [--count=1000] [--jobs=1] [flags])";

thread_local uint64_t current_seed = 0;

void name_the_seed(const char* text) {
  if (text == nullptr) absl::FPrintF(stderr, "fuzz: this thread was on seed %d\n", current_seed);
}

class Campaign {
 public:
  /// Whether every program passed.
  bool run() {
    std::vector<std::future<void>> jobs(absl::GetFlag(FLAGS_jobs));
    for (std::future<void>& job : jobs) job = std::async(std::launch::async, [this] { work(); });
    for (std::future<void>& job : jobs) {
      while (job.wait_for(std::chrono::seconds(1)) == std::future_status::timeout) watch();
      job.get();
    }
    print_tally();
    return failures_ == 0;
  }

 private:
  std::optional<uint64_t> next_seed() {
    const std::lock_guard lock(mutex_);
    if (started_ == absl::GetFlag(FLAGS_count) || failures_ >= absl::GetFlag(FLAGS_failures) ||
        absl::Now() - start_ > absl::GetFlag(FLAGS_budget)) {
      return std::nullopt;
    }
    return running_.emplace(absl::GetFlag(FLAGS_first) + started_++, absl::Now()).first->first;
  }

  void work() {
    while (const std::optional<uint64_t> seed = next_seed()) {
      const Outcome outcome = check_program(current_seed = *seed, options_);
      const std::lock_guard lock(mutex_);
      running_.erase(*seed);
      tally_ += outcome.tally;
      if (!outcome.failure.empty()) {
        ++failures_;
        std::puts(outcome.failure.c_str());
      }
      if (tally_.programs % 500 == 0 && started_ < absl::GetFlag(FLAGS_count)) print_tally();
    }
  }

  void watch() {
    const std::lock_guard lock(mutex_);
    for (const auto& [seed, since] : running_) {
      if (absl::Now() - since < absl::GetFlag(FLAGS_timeout)) continue;
      absl::PrintF("seed %d has hung\n", seed);
      print_tally();
      std::_Exit(1);
    }
  }

  void print_tally() const {
    absl::PrintF("%s: %d programs, %d failed; %d runs, %d pins refused; %.1f%% of %d elements sharp; %.0f s\n",
                 options_.device.str(), tally_.programs, failures_, tally_.runs, tally_.refused_pins,
                 100.0 * static_cast<double>(tally_.sharp_elements) / static_cast<double>(tally_.elements),
                 tally_.elements, absl::ToDoubleSeconds(absl::Now() - start_));
  }

  const Options options_ = {Device::parse(absl::GetFlag(FLAGS_device)), absl::GetFlag(FLAGS_alternatives),
                            absl::GetFlag(FLAGS_layouts), absl::GetFlag(FLAGS_shrink), absl::GetFlag(FLAGS_invariant)};
  const absl::Time start_ = absl::Now();
  std::mutex mutex_;
  uint64_t started_ = 0;
  std::map<uint64_t, absl::Time> running_;
  Tally tally_;
  int failures_ = 0;
};

int run() {
  if (absl::GetFlag(FLAGS_jobs) == 0) fail("--jobs is 0; use 1 or more");
  if (!absl::GetFlag(FLAGS_print)) return Campaign().run() ? 0 : 1;
  for (uint64_t i = 0; i < absl::GetFlag(FLAGS_count); ++i) {
    const uint64_t seed = absl::GetFlag(FLAGS_first) + i;
    absl::PrintF("// Seed %d.\n%s\n", seed, print_program(seed));
  }
  return 0;
}

}  // namespace
}  // namespace onepass::fuzz

int main(int argc, char** argv) try {
  absl::SetProgramUsageMessage(onepass::fuzz::kUsage);
  absl::SetFlagsUsageConfig(
      {.contains_help_flags = [](absl::string_view file) { return absl::EndsWith(file, "main.cc"); }});
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  if (arguments.size() > 1) onepass::fail("unexpected argument '", arguments[1], "'; try --help");
  absl::InstallFailureSignalHandler({.writerfn = onepass::fuzz::name_the_seed});
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  onepass::set_warning_handler([](onepass::Warning /*kind*/, const std::string& /*message*/) {});
  return onepass::fuzz::run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "fuzz: %s\n", error.what());
  return 2;
}
