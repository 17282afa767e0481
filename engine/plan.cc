#include "engine/plan.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>

#include "device/parallel.h"
#include "engine/debug.h"
#include "engine/graphs.h"
#include "engine/shared.h"
#include "engine/tune.h"

namespace onepass::engine {
namespace {

std::atomic<int64_t> plans_made = 0;

/// The parts of a workspace are aligned as a GPU's allocations are.
size_t padded(size_t bytes) { return (bytes + 255) / 256 * 256; }

}  // namespace

Plan::Plan(const Template& graph) : device_(graph.device), runtime_(runtime_of(device_)), graph_(graph) {
  const Schedule kernels = schedule(graph, limits_);
  Launches launches = compile(graph, kernels, runtime_);
  share_scratch(launches.all, kernels);
  // Nsight ties a range to the launches that are made within it.
  const auto has_range = [](const Compiled& launch) { return is_profiled() && !launch.info.scope.empty(); };
  forms_graph_ = launches.form_graph && debug_level() == 0 && std::ranges::none_of(launches.all, has_range);

  for (const Compiled& launch : launches.all) debug_planned(launch.info);
  stages_ = std::vector<Stage>(launches.all.size());
  parallel_each(stages_.size(), [&](size_t i) {
    stages_[i].untuned = launches.all[i].untuned;
    stages_[i].step.emplace(runtime_, std::move(launches.all[i]));
  });
  workspace_bytes_ = arena_bytes_;
  for (const Stage& stage : stages_) workspace_bytes_ += padded(stage.mailbox_bytes());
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

void Plan::share_scratch(const std::vector<Compiled>& launches, const Schedule& schedule) {
  // From the last launch back, a temporary comes alive at its last read and is free again before its first write.
  constexpr size_t kNone = ~size_t{0};
  scratch_of_.assign(schedule.temporaries.size(), kNone);
  std::multimap<int64_t, size_t> free;
  const auto need = [&](int slot) {
    const int temporary = slot - schedule.first_temporary;
    if (temporary < 0 || scratch_of_[temporary] != kNone) return;
    const int64_t bytes = schedule.temporaries[temporary];
    if (const auto fit = free.lower_bound(bytes); fit != free.end()) {
      scratch_of_[temporary] = free.extract(fit).mapped();
    } else {
      scratch_of_[temporary] = scratch_.size();
      scratch_.push_back({bytes, std::exchange(arena_bytes_, arena_bytes_ + padded(bytes))});
    }
  };
  absl::flat_hash_map<int, int> writes_left;
  for (const Compiled& launch : launches) {
    for (const int slot : launch.writes) ++writes_left[slot];
  }
  for (auto launch = launches.rbegin(); launch != launches.rend(); ++launch) {
    std::ranges::for_each(launch->reads, need);
    std::ranges::for_each(launch->writes, need);
    for (const int slot : launch->writes) {
      const int temporary = slot - schedule.first_temporary;
      if (temporary >= 0 && --writes_left[slot] == 0)
        free.emplace(scratch_[scratch_of_[temporary]].bytes, scratch_of_[temporary]);
    }
  }
}

void Plan::run(Bindings& bindings) {
  if (const DeviceLimits& limits = runtime_.limits(); &limits != &limits_) {
    Plan& variant = variant_for(limits);
    if (variant.workspace_bytes() > workspace_bytes()) bindings.workspace = nullptr;
    return variant.run(bindings);
  }
  if (!records().empty() && bindings.records.empty())
    bindings.records.assign(records().size(), &thread_record(device_));
  for (size_t output = bindings.slots.size() - graph_.inputs; output < graph_.outputs.size(); ++output)
    bindings.slots.push_back(bindings.slots[overwrites(output)]);
  if (forms_graph_ && bindings.graphs != nullptr && !runtime_.is_capturing())
    return bindings.graphs->launch(*this, bindings);

  std::byte* unused = bindings.workspace;
  const auto allocate = [&](size_t bytes) {
    if (unused == nullptr) return runtime_.allocate(bytes);
    return runtime_.borrow_unchecked(std::exchange(unused, unused + padded(bytes)), bytes);
  };
  absl::InlinedVector<std::shared_ptr<Memory>, 4> scratch;
  for (const Scratch& part : scratch_) scratch.push_back(allocate(part.bytes));
  for (const size_t shared : scratch_of_) bindings.slots.push_back(scratch[shared].get());
  absl::InlinedVector<std::shared_ptr<Memory>, 4> mailboxes;
  for (const Stage& stage : stages_)
    mailboxes.push_back(stage.mailbox_bytes() == 0 ? nullptr : allocate(stage.mailbox_bytes()));

  for (size_t i = 0; i < stages_.size(); ++i) {
    Stage& stage = stages_[i];
    if (stage.untuned) {
      std::call_once(stage.tuning, [&] { stage.step = tune(runtime_, *stage.untuned, bindings); });
      mailboxes[i] = stage.step->new_mailbox();
    }
    launch_observed(stage.step->info(), runtime_, [&] { stage.step->launch(bindings, mailboxes[i].get()); });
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
