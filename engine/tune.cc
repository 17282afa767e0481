#include "engine/tune.h"

#include <algorithm>
#include <cmath>

#include "device/parallel.h"
#include "engine/debug.h"
#include "engine/disk_cache.h"

namespace onepass::engine {
namespace {

constexpr int kTimings = 5;
constexpr int kLaunchesPerTiming = 4;

Compiled compile_in(const std::optional<RegisterLayout>& layout, Kernel kernel, const DeviceLimits& limits) {
  kernel.hint.layout = layout;
  return compile(kernel, limits);
}

/// What a kernel wrote to one of its outputs.
struct Output {
  DType dtype;
  std::vector<std::byte> bytes;

  [[nodiscard]] double operator[](size_t i) const {
    return decode(read_element(&bytes[i * size_of(dtype)], dtype), dtype);
  }

  /// Another layout adds in another order, so floats agree to about half their digits of the output's scale.
  [[nodiscard]] bool agrees_with(const Output& other) const {
    if (bytes == other.bytes) return true;
    if (!is_float(dtype)) return false;
    const size_t count = bytes.size() / size_of(dtype);
    double scale = 0;
    for (size_t i = 0; i < count; ++i)
      scale = std::isfinite((*this)[i]) ? std::max(scale, std::abs((*this)[i])) : scale;
    const double tolerance = scale * (is_float8(dtype)          ? 0x1p-1
                                      : is_half(dtype)          ? 0x1p-6
                                      : dtype == DType::Float32 ? 0x1p-12
                                                                : 0x1p-26);
    for (size_t i = 0; i < count; ++i) {
      const double a = (*this)[i];
      const double b = other[i];
      if (a != b && !(std::isnan(a) && std::isnan(b)) && !(std::abs(a - b) <= tolerance)) return false;
    }
    return true;
  }
};

class Trial {
 public:
  Trial(Runtime& runtime, const Kernel& kernel, const Bindings& bindings)
      : runtime_(runtime), kernel_(kernel), bindings_(bindings) {}

  /// The outputs are cleared first, so that a step gets no credit for what the one before it wrote.
  [[nodiscard]] std::vector<Output> results(const Step& step) const {
    for (const UOp& store : kernel_.stores) runtime_.zero(memory_of(store));
    step.launch(bindings_, step.new_mailbox().get());
    std::vector<Output> outputs;
    for (const UOp& store : kernel_.stores) {
      Output& output =
          outputs.emplace_back(Output{store.src(0).dtype(), std::vector<std::byte>(memory_of(store).bytes())});
      runtime_.download(output.bytes.data(), memory_of(store));
    }
    return outputs;
  }

  [[nodiscard]] double seconds(const Step& step) const {
    const std::shared_ptr<Memory> mailbox = step.new_mailbox();
    double best = INFINITY;
    for (int timing = 0; timing < kTimings; ++timing) {
      best = std::min(best, runtime_.time([&] {
        for (int i = 0; i < kLaunchesPerTiming; ++i) step.launch(bindings_, mailbox.get());
      }));
    }
    return best / kLaunchesPerTiming;
  }

 private:
  [[nodiscard]] Memory& memory_of(const UOp& store) const { return *bindings_.slots[global_of(store).slot]; }

  Runtime& runtime_;
  const Kernel& kernel_;
  const Bindings& bindings_;
};

}  // namespace

Step tune(Runtime& runtime, const Kernel& kernel, const Bindings& bindings) {
  const DeviceLimits& limits = runtime.limits();  // They follow this thread's stream, which the workers do not have.
  const KernelInfo usual = compile_in(std::nullopt, kernel, limits).info;
  std::vector<RegisterLayout> layouts = usual.alternatives;
  layouts.insert(layouts.begin(), usual.layout);
  const auto step_in = [&](const RegisterLayout& layout) { return Step(runtime, compile_in(layout, kernel, limits)); };
  const auto announce = [&](const RegisterLayout& winner) {
    if (debug_level() >= 3) debug_print("onepass: tuned ", usual.name, " to ", winner.str(), "\n");
  };

  const std::string key = absl::StrCat("tuned\n", runtime.name(), " with ", limits.multiprocessors, "\n",
                                       runtime.target(), "\n", usual.rows, " x ", usual.length, "\n", usual.source);
  const std::optional<std::string> stored = load_entry(key);
  for (const RegisterLayout& layout : layouts) {
    if (layout.str() != stored) continue;
    announce(layout);
    return step_in(layout);
  }

  std::vector<std::optional<Step>> steps(layouts.size());
  parallel_each(layouts.size(), [&](size_t i) { steps[i] = step_in(layouts[i]); });
  const Trial trial(runtime, kernel, bindings);
  std::vector<std::pair<double, size_t>> ranking;
  for (size_t i = 0; i < steps.size(); ++i) {
    ranking.emplace_back(trial.seconds(*steps[i]), i);
    if (debug_level() >= 3)
      debug_print("onepass: tuning ", usual.name, ": ", ranking.back().first * 1e6, " us with ", layouts[i].str(),
                  "\n");
  }
  std::sort(ranking.begin(), ranking.end());
  const std::vector<Output> expected = trial.results(*steps[0]);
  const auto is_right = [&](const std::pair<double, size_t>& entry) {
    const std::vector<Output> outputs = trial.results(*steps[entry.second]);
    return entry.second == 0 || std::equal(expected.begin(), expected.end(), outputs.begin(),
                                           [](const Output& a, const Output& b) { return a.agrees_with(b); });
  };
  const size_t winner = std::find_if(ranking.begin(), ranking.end(), is_right)->second;
  store_entry(key, layouts[winner].str());
  announce(layouts[winner]);
  return std::move(*steps[winner]);
}

}  // namespace onepass::engine
