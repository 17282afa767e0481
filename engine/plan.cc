#include "engine/plan.h"

#include <algorithm>
#include <map>

#include "device/parallel.h"
#include "engine/debug.h"
#include "engine/shared.h"
#include "engine/tune.h"

namespace onepass::engine {
namespace {

std::atomic<int64_t> plans_made = 0;

/// The parts of a workspace are aligned as a GPU's allocations are.
size_t padded(size_t bytes) { return (bytes + 255) / 256 * 256; }

std::vector<UOp> accesses(const Kernel& kernel) {
  std::vector<UOp> nodes = toposort(kernel.stores);
  std::erase_if(nodes, [](const UOp& u) { return !is_access(u); });
  return nodes;
}

}  // namespace

Plan::Plan(const Template& graph)
    : device_(graph.device),
      runtime_(runtime_of(device_)),
      graph_(graph),
      overwrites_(graph.overwrites),
      records_(graph.records) {
  const Schedule kernels = schedule(graph, runtime_.limits());
  for (int& slot : overwrites_) {
    while (slot >= graph.inputs) slot = graph.overwrites[slot - graph.inputs];
  }
  share_scratch(kernels, graph.inputs + static_cast<int>(overwrites_.size()));

  std::vector<Compiled> compiled;
  stages_ = std::vector<Stage>(kernels.kernels.size());
  for (const Kernel& kernel : kernels.kernels) {
    if (kernel.hint.tune && !kernel.hint.layout) stages_[compiled.size()].untuned = kernel;
    debug_planned(compiled.emplace_back(compile(kernel, runtime_.limits())).info);
  }
  parallel_each(compiled.size(), [&](size_t i) { stages_[i].step.emplace(runtime_, std::move(compiled[i])); });
  ++plans_made;
}

Plan& Plan::variant_for(const DeviceLimits& limits) {
  const std::lock_guard lock(variants_mutex_);
  std::unique_ptr<Plan>& plan = variants_[&limits];
  if (plan != nullptr) return *plan;
  const Sharing sharing;
  Template graph = graph_;
  const UOps outputs = transform(graph.outputs, [](const UOp& u, UOps src) { return u.with_src(std::move(src)); });
  graph.outputs.assign(outputs.begin(), outputs.end());
  plan = std::make_unique<Plan>(graph);
  return *plan;
}

void Plan::share_scratch(const Schedule& schedule, int first_temporary) {
  // From the last kernel back, a temporary comes alive at its last read and is free again before it is written.
  constexpr size_t kNone = ~size_t{0};
  scratch_of_.assign(schedule.temporaries.size(), kNone);
  std::multimap<int64_t, size_t> free;
  for (auto kernel = schedule.kernels.rbegin(); kernel != schedule.kernels.rend(); ++kernel) {
    for (const UOp& access : accesses(*kernel)) {
      const int temporary = global_of(access).slot - first_temporary;
      if (temporary < 0 || scratch_of_[temporary] != kNone) continue;
      if (const auto fit = free.lower_bound(schedule.temporaries[temporary]); fit != free.end()) {
        scratch_of_[temporary] = free.extract(fit).mapped();
      } else {
        scratch_of_[temporary] = scratch_bytes_.size();
        scratch_bytes_.push_back(schedule.temporaries[temporary]);
      }
    }
    for (const UOp& store : kernel->stores) {
      const int temporary = global_of(store).slot - first_temporary;
      if (temporary >= 0) free.emplace(scratch_bytes_[scratch_of_[temporary]], scratch_of_[temporary]);
    }
  }
}

int64_t Plan::workspace_bytes() const {
  size_t total = 0;
  for (const int64_t bytes : scratch_bytes_) total += padded(bytes);
  for (const Stage& stage : stages_) total += padded(stage.mailbox_bytes());
  return static_cast<int64_t>(total);
}

void Plan::run(Bindings& bindings) {
  if (const DeviceLimits& limits = runtime_.limits(); &limits != &limits_) {
    Plan& variant = variant_for(limits);
    if (variant.workspace_bytes() > workspace_bytes()) bindings.workspace = nullptr;
    return variant.run(bindings);
  }
  if (!records_.empty() && bindings.records.empty()) bindings.records.assign(records_.size(), &thread_record(device_));
  for (size_t output = bindings.slots.size() - graph_.inputs; output < overwrites_.size(); ++output)
    bindings.slots.push_back(bindings.slots[overwrites_[output]]);
  std::byte* unused = bindings.workspace;
  const auto allocate = [&](size_t bytes) {
    if (unused == nullptr) return runtime_.allocate(bytes);
    return runtime_.borrow_unchecked(std::exchange(unused, unused + padded(bytes)), bytes);
  };
  absl::InlinedVector<std::shared_ptr<Memory>, 4> scratch;
  for (const int64_t bytes : scratch_bytes_) scratch.push_back(allocate(bytes));
  for (const size_t shared : scratch_of_) bindings.slots.push_back(scratch[shared]);
  absl::InlinedVector<std::shared_ptr<Memory>, 4> mailboxes;
  for (const Stage& stage : stages_)
    mailboxes.push_back(stage.mailbox_bytes() == 0 ? nullptr : allocate(stage.mailbox_bytes()));

  for (size_t i = 0; i < stages_.size(); ++i) {
    Stage& stage = stages_[i];
    if (stage.untuned) {
      std::call_once(stage.tuning, [&] { stage.step = tune(runtime_, *stage.untuned, bindings); });
      mailboxes[i] = stage.step->new_mailbox();
    }
    const auto launch = [&] { stage.step->launch(bindings, mailboxes[i].get()); };
    if (debug_level() >= 2) {
      debug_launched(stage.step->info(), runtime_.time(launch));
      continue;
    }
    launch();
    if (debug_level() == 1) debug_launched(stage.step->info(), 0);
  }
}

std::shared_ptr<Plan> plan_for(const Capture& capture, std::unique_lock<std::mutex>& graph,
                               absl::FunctionRef<void()> before_compiling) {
  const Digest key = capture.key();
  if (std::shared_ptr<Plan> plan = shared().plans.find(key)) return plan;
  const Sharing sharing;
  const Template pattern = capture.to_template();
  graph.unlock();
  before_compiling();
  auto plan = std::make_shared<Plan>(pattern);
  const std::lock_guard lock(shared().graph);
  shared().plans.insert(key, plan);
  return plan;
}

int64_t plan_count() { return plans_made; }

}  // namespace onepass::engine
