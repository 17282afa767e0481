#include "bench/measure.h"

#include <absl/strings/str_join.h>
#include <oneapi/tbb/concurrent_set.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <deque>
#include <future>

#include "bench/compare.h"
#include "bench/export.h"
#include "bench/inputs.h"
#include "bench/stopwatch.h"
#include "engine/kernel_cache.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

/// How many elements of the input the rows that are checked add up to: a million, or fewer if the rows are short.
int64_t checked_elements(const fused::Problem& problem) {
  const Shape& shape = problem.inputs[0].shape;
  int64_t length = 1;
  for (const int64_t axis : problem.axes) length *= shape[axis < 0 ? axis + std::ssize(shape) : axis];
  return std::min<int64_t>(1 << 20, 8192 * length);
}

/// One way of running a workload.
struct Candidate {
  std::optional<RegisterLayout> pinned;  ///< None for the compiler's choice.
  Timing planned;                        ///< Its kernels, or why there are none.
};

Tensors build(const Workload& workload, const Tensors& inputs, const Candidate& candidate) {
  Tensors results = workload.problem.run(inputs);
  if (!candidate.pinned) return results;
  for (Tensor& result : results) result = pin(result, *candidate.pinned);
  return results;
}

/// The runners-up for the last kernel, which is the one that a pinned result decides, and the workload's own layouts.
std::vector<RegisterLayout> other_layouts(const Workload& workload, const Explanation& plan) {
  if (plan.kernels.empty()) return {};
  std::vector<RegisterLayout> layouts = plan.kernels.back().alternatives;
  for (const RegisterLayout& layout : workload.layouts) {
    if (layout != plan.kernels.back().layout && std::ranges::count(layouts, layout) == 0) layouts.push_back(layout);
  }
  return layouts;
}

/// The message of what `step` throws, or "".
std::string error_of(absl::FunctionRef<void()> step) {
  try {
    step();
    return "";
  } catch (const std::exception& error) {
    return error.what();
  }
}

class Bench {
 public:
  Bench(const std::vector<Workload>& workloads, const Settings& settings, Progress& progress)
      : workloads_(workloads), settings_(settings), progress_(progress) {}

  void run(const std::vector<size_t>& indices) {
    if (device_.kind == Device::Kind::Sim) {
      fail("the simulator's times mean nothing; set ONEPASS_DEVICE to cuda or cpu");
    }
    progress_.found_device(runtime_of(device_).name());
    for (const size_t index : indices) pool_.reserve(workloads_[index].problem);
    std::deque<Job> jobs;
    for (const size_t index : indices) plan(jobs.emplace_back(Job{index, pool_.inputs_for(workloads_[index].problem)}));
    compile_ahead();

    Stopwatch stopwatch(device_);
    // The reference for one long row can take seconds. A GPU's times do not suffer if the host works on those to come.
    const size_t ahead = device_.kind == Device::Kind::Cuda ? tbb::info::default_concurrency() / 2 : 0;
    for (; !jobs.empty(); jobs.pop_front()) {
      for (size_t i = 0; i <= ahead && i < jobs.size(); ++i) start_reference(jobs[i]);
      progress_.finish(jobs[0].index, measure(jobs[0], stopwatch));
      if (!error_of([&] { runtime_of(device_).synchronize(); }).empty()) return;
    }
  }

 private:
  struct Job {
    size_t index;
    InputPool::Inputs inputs;
    Candidate chosen;
    std::vector<Candidate> alternatives;
    std::future<fused::Checker> checker;
  };

  /// The plan for `results`, whose sources it notes.
  Explanation collect(const Tensors& results) {
    Explanation plan = explain(results);
    for (const KernelInfo& kernel : plan.kernels) sources_.insert(kernel.source);
    return plan;
  }

  Explanation plan(const Job& job, Candidate& candidate) {
    Explanation plan;
    Timing& timing = candidate.planned;
    timing.error = error_of([&] { plan = collect(build(workloads_[job.index], job.inputs.tensors, candidate)); });
    timing.kernels = static_cast<int>(plan.kernels.size());
    timing.layout = absl::StrJoin(plan.kernels, " then ",
                                  [](std::string* out, const KernelInfo& kernel) { *out += kernel.layout.str(); });
    if (plan.kernels.empty() && candidate.pinned) timing.layout = candidate.pinned->str();
    return plan;
  }

  void plan(Job& job) {
    const Workload& workload = workloads_[job.index];
    progress_.begin_step(job.index, {.suite = workload.suite, .name = workload.name, .chosen = {.error = "planning"}});
    const Explanation chosen = plan(job, job.chosen);
    if (settings_.alternatives) {
      for (const RegisterLayout& layout : other_layouts(workload, chosen)) job.alternatives.push_back({layout});
      tbb::parallel_for_each(job.alternatives, [&](Candidate& candidate) { plan(job, candidate); });
    }
    error_of([&] {
      const Tensors results = workload.problem.run(job.inputs.tensors);
      for (const Tensors& graph : comparisons(results, settings_.alternatives, settings_.repeats > 0)) collect(graph);
    });
    progress_.end_step();
  }

  /// Fills the disk cache on all cores. Errors are left for `measure` to meet again and report.
  void compile_ahead() {
    std::vector<std::string> sources = Stopwatch::sources(device_);
    sources.insert(sources.end(), sources_.begin(), sources_.end());
    tbb::parallel_for_each(sources, [&](const std::string& source) {
      error_of([&] { engine::find_binary(runtime_of(device_), source); });
    });
  }

  void start_reference(Job& job) const {
    if (job.checker.valid()) return;
    job.checker = std::async(std::launch::async, [&] {
      const fused::Problem& problem = workloads_[job.index].problem;
      return fused::Checker(problem, job.inputs.on_host, checked_elements(problem));
    });
  }

  Result measure(Job& job, Stopwatch& stopwatch) {
    const Workload& workload = workloads_[job.index];
    const Tensors& inputs = job.inputs.tensors;
    Result result = {.suite = workload.suite, .name = workload.name, .chosen = job.chosen.planned};
    if (!result.chosen.error.empty()) return result;
    const std::string error = error_of([&] {
      const fused::Checker checker = job.checker.get();
      for (const Tensor& x : inputs) result.bytes_read += bytes_of(x);
      for (const Tensor& y : workload.problem.run(inputs)) result.bytes_written += bytes_of(y);
      result.floor_microseconds = 1e6 * stopwatch.floor(result.bytes_read, result.bytes_written);

      const auto step = [&](Timing& timing, const char* doing, absl::FunctionRef<void()> body) {
        if (!timing.error.empty()) return;
        timing.error = doing;
        progress_.begin_step(job.index, result);
        timing.error = error_of(body);
      };
      Tensors trusted;  // The first results that matched float64.
      const auto time = [&](const Candidate& candidate, Timing& timing) {
        step(timing, "running", [&] {
          check(build(workload, inputs, candidate), checker, trusted);
          timing.microseconds = 1e6 * stopwatch.seconds([&] { realize(build(workload, inputs, candidate)); });
          timing.share = result.floor_microseconds / timing.microseconds;
        });
      };
      time(job.chosen, result.chosen);
      if (!settings_.export_folder.empty() && !trusted.empty()) {
        export_workload(settings_.export_folder, workload, job.inputs, trusted);
      }
      if (settings_.repeats > 0) {
        step(result.chosen, "repeating", [&] {
          check_repeatable([&] { return workload.problem.run(inputs); }, trusted, settings_.repeats);
          result.repeats = settings_.repeats;
        });
      }
      for (const Candidate& other : job.alternatives) time(other, result.alternatives.emplace_back(other.planned));
    });
    if (!error.empty()) result.chosen.error = error;
    return result;
  }

  /// Realizes `results`, and throws if they are wrong. Float64 decides, unless they agree with some that it has passed.
  void check(const Tensors& results, const fused::Checker& checker, Tensors& trusted) const {
    // They may be given the memory of the last results, which would hide an element that is never written.
    Runtime& runtime = runtime_of(device_);
    std::vector<std::shared_ptr<Memory>> recycled;
    for (const Tensor& y : results) runtime.zero(*recycled.emplace_back(runtime.allocate(bytes_of(y))));
    recycled.clear();

    realize(results);
    if (!trusted.empty() && agree(results, trusted)) return;
    if (const std::string mismatch = checker.mismatch(results); !mismatch.empty()) fail("wrong: ", mismatch);
    if (trusted.empty()) trusted = results;
  }

  static int64_t bytes_of(const Tensor& x) { return x.numel() * size_of(x.dtype()); }

  const std::vector<Workload>& workloads_;
  const Settings& settings_;
  Progress& progress_;
  Device device_ = default_device();
  InputPool pool_{device_};
  tbb::concurrent_set<std::string> sources_;
};

}  // namespace

void measure(const std::vector<Workload>& workloads, const std::vector<size_t>& indices, const Settings& settings,
             Progress& progress) {
  Bench(workloads, settings, progress).run(indices);
}

}  // namespace onepass::bench
