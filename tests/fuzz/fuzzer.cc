#include "tests/fuzz/fuzzer.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "device/runtime.h"
#include "tests/fuzz/batches.h"
#include "tests/fuzz/builder.h"

namespace onepass::fuzz {
namespace {

Recipe new_recipe(std::mt19937_64& random) {
  const uint64_t most = random() % 8 != 0 ? 7 : random() % 8 != 0 ? 24 : 80;
  Recipe recipe(2 + random() % most);
  for (int64_t id = 0; Move & move : recipe) move.id = id++;
  return recipe;
}

struct Machine {
  Device device;
  std::string text;
};

#define SIMULATOR(...) \
  Machine { add_simulator({__VA_ARGS__}), "add_simulator({" #__VA_ARGS__ "})" }

const std::vector<Machine>& small_simulators() {
  static const std::vector<Machine> all = {
      SIMULATOR(.multiprocessors = 1, .threads_per_block = 32, .threads_per_multiprocessor = 32,
                .blocks_per_cluster = 1),
      SIMULATOR(.multiprocessors = 1, .threads_per_block = 64, .threads_per_multiprocessor = 128,
                .blocks_per_cluster = 2),
      SIMULATOR(.multiprocessors = 12, .threads_per_block = 32, .threads_per_multiprocessor = 64,
                .blocks_per_cluster = 1),
      SIMULATOR(.multiprocessors = 16, .threads_per_block = 64, .threads_per_multiprocessor = 256,
                .blocks_per_cluster = 4),
      SIMULATOR(.multiprocessors = 1, .shared_bytes_on_request = 72 * 1024, .blocks_per_cluster = 2),
  };
  return all;
}

/// One way to run a program.
struct Trial {
  Machine machine;
  std::optional<RegisterLayout> layout = std::nullopt;  ///< Pinned on every output.
};

RegisterLayout random_layout(std::mt19937_64& random, bool gpu) {
  Move move;
  Choices choose(move, &random);
  RegisterLayout layout = {{}, {}};
  const auto set = [&](int axis, Level level, int64_t extent) { layout = layout.with(axis, level, extent); };
  set(choose.chance(70) ? 1 : 0, Level::Vector, choose.one_of({1, 2, 4, 4, 8, 16}));
  if (choose.chance(10)) set(0, Level::Vector, choose.one_of({2, 4, 8}));
  set(0, Level::Register, choose.one_of({1, 1, 1, 2, 3}));
  set(1, Level::Register, choose.one_of({1, 1, 2, 3, 4}));
  if (choose.chance(30)) set(1, Level::Grid, choose.one_of({2, 3, 5, 40}));
  if (!gpu) return layout;
  const int64_t lanes = choose.one_of({1, 2, 4, 8, 16, 32, 32});
  set(0, Level::Lane, kWarpLanes / lanes);
  set(1, Level::Lane, lanes);
  set(0, Level::Warp, choose.one_of({1, 1, 1, 2, 3}));
  set(1, Level::Warp, choose.one_of({1, 1, 2, 3, 5}));
  if (layout.extent(1, Level::Grid) == 1 && choose.chance(40)) set(1, Level::Cluster, choose.one_of({2, 3, 4, 8}));
  return layout;
}

bool is_computed(const Step& step) { return step.output && !step.lends_memory; }

std::string text_of(const Steps& steps, const Trial& trial) {
  std::string text = absl::StrCat("const Device device = ", trial.machine.text, ";\n");
  if (trial.layout)
    absl::StrAppend(&text, "const auto layout = RegisterLayout::parse(\"", trial.layout->str(), "\");\n");
  std::vector<std::string> outputs;
  std::string endings;
  for (size_t i = 0; i < steps.size(); ++i) {
    absl::StrAppend(&text, "Tensor t", i, " = ", steps[i].text, ";\n");
    if (is_computed(steps[i])) outputs.push_back(absl::StrCat("t", i));
    if (!steps[i].output) absl::StrAppend(&endings, "t", i, " = {}; ");
    if (is_computed(steps[i]) && trial.layout) absl::StrAppend(&endings, "t", i, " = pin(t", i, ", layout); ");
  }
  return absl::StrCat(text, endings, "\nrealize(", absl::StrJoin(outputs, ", "), ");\n");
}

std::string difference(const Tensor& actual, const Array& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return absl::StrCat("is ", name_of(actual.dtype()), "[", absl::StrJoin(actual.shape(), ", "), "], not ",
                        name_of(expected.dtype()), "[", absl::StrJoin(expected.shape(), ", "), "]");
  }
  const auto widened = [](const auto& values) { return std::vector<Real>(values.begin(), values.end()); };
  const std::vector<Real> values =
      is_float(actual.dtype()) ? widened(actual.to_vector<double>()) : widened(actual.to_vector<int64_t>());
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (expected[i].contains(values[i])) continue;
    return absl::StrCat("has ", Cell::of(values[i]).str(), " as element ", i, ", which should be ", expected[i].str());
  }
  return "";
}

struct Run {
  std::string failure;
  bool refused = false;
  std::vector<RegisterLayout> alternatives;
};

Run run(const Steps& steps, const Trial& trial, bool wants_alternatives = false) {
  Run result;
  try {
    Tensors tensors;
    for (const Step& step : steps) tensors.push_back(step.run(tensors, trial.machine.device));
    // With the other handles gone, an assign finds out that nothing needs the old values.
    Tensors outputs;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (!steps[i].output) tensors[i] = {};
      if (is_computed(steps[i]) && trial.layout) tensors[i] = pin(tensors[i], *trial.layout);
      if (is_computed(steps[i])) outputs.push_back(tensors[i]);
    }
    for (const KernelInfo& kernel : (wants_alternatives ? explain(outputs) : Explanation()).kernels) {
      result.alternatives.insert(result.alternatives.end(), kernel.alternatives.begin(), kernel.alternatives.end());
    }
    realize(outputs);
    for (size_t i = 0; i < steps.size() && result.failure.empty(); ++i) {
      const std::string wrong = steps[i].output ? difference(tensors[i], *steps[i].output) : "";
      if (!wrong.empty()) result.failure = absl::StrCat("t", i, " ", wrong);
    }
  } catch (const std::exception& error) {
    result.refused = trial.layout && absl::StartsWith(error.what(), "pin: the layout");
    if (!result.refused) result.failure = absl::StrCat("it throws: ", error.what());
  }
  return result;
}

/// Simplifies a failing program and its layout for as long as it keeps failing.
class Shrinker {
 public:
  Shrinker(Recipe recipe, Trial trial, std::string failure, int attempts)
      : recipe_(std::move(recipe)), trial_(std::move(trial)), failure_(std::move(failure)), attempts_(attempts) {
    for (bool progress = true; progress;) {
      progress = drop_moves();
      progress |= simplify_layout();
      progress |= lower_numbers();
    }
  }

  std::string report() { return absl::StrCat(text_of(Builder::build(recipe_), trial_), "// ", failure_, "\n"); }

 private:
  bool adopt(Recipe recipe, const Trial& trial) {
    if (attempts_-- <= 0) return false;
    std::string failure = run(Builder::build(recipe), trial).failure;
    if (failure.empty()) return false;
    std::tie(recipe_, trial_, failure_) = std::tuple(std::move(recipe), trial, std::move(failure));
    return true;
  }

  bool drop_moves() {
    const size_t before = recipe_.size();
    for (size_t i = before; i-- > 1;) {
      Recipe shorter = recipe_;
      shorter.erase(shorter.begin() + static_cast<ptrdiff_t>(i));
      adopt(std::move(shorter), trial_);
    }
    return recipe_.size() < before;
  }

  bool simplify_layout() {
    if (!trial_.layout) return false;
    bool progress = adopt(recipe_, {trial_.machine});
    for (int digit = 0; digit < 2 * kLevelCount && trial_.layout; ++digit) {
      const auto level = static_cast<Level>(digit / 2);
      if (trial_.layout->extent(digit % 2, level) == 1) continue;
      progress |= adopt(recipe_, {trial_.machine, trial_.layout->with(digit % 2, level, 1)});
    }
    return progress;
  }

  bool lower_numbers() {
    bool progress = false;
    for (size_t move = 0; move < recipe_.size(); ++move) {
      for (size_t i = 0; i < recipe_[move].numbers.size(); ++i) {
        const int64_t number = recipe_[move].numbers[i];
        for (int64_t drop = number; drop > 0; drop /= 2) {
          Recipe simpler = recipe_;
          simpler[move].numbers[i] = number - drop;
          if (!adopt(std::move(simpler), trial_)) continue;
          progress = true;
          break;
        }
      }
    }
    return progress;
  }

  Recipe recipe_;
  Trial trial_;
  std::string failure_;
  int attempts_;
};

Machine machine_of(Device device) { return {device, absl::StrCat("Device::parse(\"", device.str(), "\")")}; }

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  programs += other.programs;
  runs += other.runs;
  refused_pins += other.refused_pins;
  elements += other.elements;
  sharp_elements += other.sharp_elements;
  return *this;
}

Outcome check_program(uint64_t seed, const Options& options) {
  std::optional<BatchInvariant> guard;
  if (options.is_batch_invariant) guard.emplace();
  std::mt19937_64 random(seed);
  Recipe recipe = new_recipe(random);
  const Steps steps = Builder::build(recipe, &random);
  Outcome outcome{.tally = {.programs = 1}};
  for (const Step& step : steps) {
    for (int64_t i = 0; is_computed(step) && i < step.output->size(); ++i) {
      ++outcome.tally.elements;
      outcome.tally.sharp_elements += (*step.output)[i].is_sharp() ? 1 : 0;
    }
  }

  const Machine machine = machine_of(options.device);
  std::vector<Trial> trials = {{machine}};
  if (options.device == Device::sim()) trials.push_back({small_simulators()[seed % small_simulators().size()]});
  const size_t machines = trials.size();
  const bool gpu = runtime_of(options.device).limits().gpu;
  for (int i = 0; i < options.random_layouts && !guard; ++i) trials.push_back({machine, random_layout(random, gpu)});
  for (size_t i = 0; i < trials.size(); ++i) {
    Run result = run(steps, trials[i], i == 0 && options.alternatives > 0 && !guard);
    ++(result.refused ? outcome.tally.refused_pins : outcome.tally.runs);
    if (!result.failure.empty()) {
      outcome.failure = absl::StrCat("// Seed ", seed, ", shrunk.\n",
                                     Shrinker(recipe, trials[i], result.failure, options.shrink_attempts).report());
      break;
    }
    std::vector<RegisterLayout>& others = result.alternatives;
    for (int taken = 0; taken < options.alternatives && !others.empty(); ++taken) {
      trials.push_back({machine, others[random() % others.size()]});
      std::erase(others, *trials.back().layout);
    }
  }
  for (size_t i = 0; options.is_batch_invariant && outcome.failure.empty() && i < machines; ++i) {
    if (const std::string failure = check_batches(seed, trials[i].machine.device); !failure.empty())
      outcome.failure = absl::StrCat("// Seed ", seed, ", in batches.\n", failure);
  }
  return outcome;
}

std::string print_program(uint64_t seed) {
  std::mt19937_64 random(seed);
  Recipe recipe = new_recipe(random);
  return text_of(Builder::build(recipe, &random), {machine_of(Device::sim())});
}

}  // namespace onepass::fuzz
