#include "bench/report.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "device/files.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

bool has_error(const Timing& timing) { return !timing.error.empty(); }

void print_line(const std::string& label, const std::string& floor, const Timing& timing) {
  constexpr size_t kLongestError = 300;  // The JSON has all of it.
  if (has_error(timing)) {
    const std::string error = absl::StrReplaceAll(timing.error.substr(0, kLongestError), {{"\n", " "}});
    absl::PrintF("%-52s FAILED %s: %s\n", label, timing.layout, error);
  } else {
    absl::PrintF("%-52s %9.2f %9s %4.0f%% %2d %s\n", label, timing.microseconds, floor, 100 * timing.share,
                 timing.kernels, timing.layout);
  }
}

double best_share(const Result& result) {
  double best = result.chosen.share;
  for (const Timing& timing : result.alternatives) best = std::max(best, timing.share);
  return best;
}

void print_suite(const std::string& suite, const std::vector<Result>& results) {
  int timed = 0;
  int failed = 0;
  int repeats = 0;
  double log_shares = 0;
  double log_best_shares = 0;
  const Result* worst = nullptr;
  for (const Result& result : results) {
    if (result.suite != suite) continue;
    if (has_error(result.chosen)) {
      ++failed;
      continue;
    }
    ++timed;
    repeats = result.repeats;
    log_shares += std::log(result.chosen.share);
    log_best_shares += std::log(best_share(result));
    if (worst == nullptr || result.chosen.share < worst->chosen.share) worst = &result;
  }
  absl::PrintF("%s: %d timed, %d failed", suite, timed, failed);
  if (worst != nullptr) {
    absl::PrintF("; geometric mean of share %.1f%%", 100 * std::exp(log_shares / timed));
    if (log_best_shares > log_shares) absl::PrintF(" (best layouts %.1f%%)", 100 * std::exp(log_best_shares / timed));
    absl::PrintF("; least %.0f%%, %s", 100 * worst->chosen.share, worst->name);
    if (repeats > 0) absl::PrintF("; each timed one gave the same bits in %d runs alone and on two streams", repeats);
  }
  absl::PrintF("\n");
}

}  // namespace

void Report::set_device(const std::string& name) {
  if (device_.empty()) absl::PrintF("%-52s %9s %9s %5s %s\n", name, "us", "floor us", "share", "kernels and layouts");
  device_ = name;
  std::fflush(stdout);
}

void Report::add(const Result& result) {
  if (results_.empty() || results_.back().suite != result.suite) absl::PrintF("-- %s\n", result.suite);
  results_.push_back(result);
  print_line(result.name, absl::StrFormat("%.2f", result.floor_microseconds), result.chosen);
  std::vector<Timing>& alternatives = results_.back().alternatives;
  std::ranges::stable_sort(alternatives, std::greater(), &Timing::share);
  for (const Timing& timing : alternatives) print_line("", timing.share > result.chosen.share ? "faster" : "", timing);
  std::fflush(stdout);
  save();
}

void Report::print_summary() const {
  absl::PrintF("\n");
  std::vector<std::string> seen;
  for (const Result& result : results_) {
    if (std::ranges::count(seen, result.suite) == 0) print_suite(seen.emplace_back(result.suite), results_);
  }
}

void Report::save() const {
  if (json_path_.empty()) return;
  const nlohmann::json whole = {{"device", device_}, {"workloads", results_}};
  const std::string draft = json_path_ + ".part";  // Being killed must not leave half a file.
  if (!write_file(draft, whole.dump(1) + "\n") || std::rename(draft.c_str(), json_path_.c_str()) != 0) {
    fail("cannot write ", json_path_);
  }
}

bool Report::failed() const {
  return std::ranges::any_of(results_, [](const Result& result) {
    return has_error(result.chosen) || std::ranges::any_of(result.alternatives, has_error);
  });
}

}  // namespace onepass::bench
