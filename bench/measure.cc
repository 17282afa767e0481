#include "bench/measure.h"

#include <absl/strings/str_join.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <set>

#include "bench/inputs.h"
#include "bench/stopwatch.h"
#include "engine/kernel_cache.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

/// How many elements of a workload's input the rows that are checked add up to.
constexpr int64_t kCheckedElements = int64_t{1} << 20;

/// The layout to pin, or none for the compiler's choice.
using Choice = std::optional<RegisterLayout>;

Tensors build(const Workload& workload, const Tensors& inputs, const Choice& choice) {
  Tensors results = workload.problem.run(inputs);
  if (choice) std::ranges::transform(results, results.begin(), [&](const Tensor& x) { return pin(x, *choice); });
  return results;
}

/// The runners-up for the last kernel, which is the one that a pinned result decides, and the workload's own layouts.
std::vector<RegisterLayout> other_layouts(const Workload& workload, const Tensors& inputs) {
  const Explanation plan = explain(build(workload, inputs, std::nullopt));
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
  Bench(const std::vector<Workload>& workloads, bool alternatives, Progress& progress)
      : workloads_(workloads), alternatives_(alternatives), progress_(progress) {}

  void run(const std::vector<size_t>& indices) {
    if (device_.kind == Device::Kind::Sim)
      fail("the simulator's times mean nothing; set ONEPASS_DEVICE to cuda or cpu");
    progress_.found_device(runtime_of(device_).name());
    for (const size_t index : indices) pool_.reserve(workloads_[index].problem);
    compile_ahead(indices);
    Stopwatch stopwatch(device_);
    for (const size_t index : indices) {
      progress_.finish(index, measure(index, stopwatch));
      if (!error_of([&] { runtime_of(device_).synchronize(); }).empty()) return;
    }
  }

 private:
  /// Fills the disk cache on all cores. Errors are left for `measure` to meet again and report.
  void compile_ahead(const std::vector<size_t>& indices) {
    std::set<std::string> sources;
    for (const std::string& source : Stopwatch::sources(device_)) sources.insert(source);
    for (const size_t index : indices) {
      const Workload& workload = workloads_[index];
      error_of([&] {
        const Tensors inputs = pool_.inputs_for(workload.problem).tensors;
        const auto collect = [&](const Choice& choice) {
          const std::string doing = choice ? "planning " + choice->str() : "planning";
          progress_.begin_step(index, {.suite = workload.suite, .name = workload.name, .chosen = {.error = doing}});
          for (const KernelInfo& kernel : explain(build(workload, inputs, choice)).kernels)
            sources.insert(kernel.source);
        };
        collect(std::nullopt);
        if (!alternatives_) return;
        for (const RegisterLayout& layout : other_layouts(workload, inputs)) error_of([&] { collect(layout); });
      });
      progress_.end_step();
    }
    tbb::parallel_for_each(sources, [&](const std::string& source) {
      error_of([&] { engine::find_binary(runtime_of(device_), source); });
    });
  }

  Result measure(size_t index, Stopwatch& stopwatch) {
    const Workload& workload = workloads_[index];
    Result result = {workload.suite, workload.name};
    const std::string error = error_of([&] {
      const InputPool::Inputs inputs = pool_.inputs_for(workload.problem);
      for (const Tensor& x : inputs.tensors) result.bytes_read += x.numel() * size_of(x.dtype());
      for (const Tensor& y : workload.problem.run(inputs.tensors))
        result.bytes_written += y.numel() * size_of(y.dtype());
      result.floor_microseconds = 1e6 * stopwatch.floor(result.bytes_read, result.bytes_written);
      const fused::Checker checker(workload.problem, inputs.on_host, kCheckedElements);

      const auto time = [&](const Choice& choice, Timing& timing) {
        timing = {.layout = choice ? choice->str() : "", .error = "running"};
        progress_.begin_step(index, result);
        timing.error = error_of([&] {
          check(build(workload, inputs.tensors, choice), checker, timing);
          timing.microseconds = 1e6 * stopwatch.seconds([&] { realize(build(workload, inputs.tensors, choice)); });
          timing.share = result.floor_microseconds / timing.microseconds;
        });
      };
      time(std::nullopt, result.chosen);
      if (!alternatives_ || result.chosen.kernels == 0) return;
      for (const RegisterLayout& layout : other_layouts(workload, inputs.tensors)) {
        time(layout, result.alternatives.emplace_back());
      }
    });
    if (!error.empty()) result.chosen.error = error;
    return result;
  }

  /// Realizes `results`, noting their kernels in `timing`. Throws if they are wrong.
  static void check(const Tensors& results, const fused::Checker& checker, Timing& timing) {
    const Explanation plan = explain(results);
    timing.kernels = static_cast<int>(plan.kernels.size());
    timing.layout = absl::StrJoin(plan.kernels, " then ",
                                  [](std::string* out, const KernelInfo& kernel) { *out += kernel.layout.str(); });
    realize(results);
    if (const std::string mismatch = checker.mismatch(results); !mismatch.empty()) fail("wrong: ", mismatch);
  }

  const std::vector<Workload>& workloads_;
  bool alternatives_;
  Progress& progress_;
  Device device_ = default_device();
  InputPool pool_{device_};
};

}  // namespace

void measure(const std::vector<Workload>& workloads, const std::vector<size_t>& indices, bool alternatives,
             Progress& progress) {
  Bench(workloads, alternatives, progress).run(indices);
}

}  // namespace onepass::bench
