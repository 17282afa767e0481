#include "engine/graphs.h"

#include "device/cuda.h"

namespace onepass::engine {

/// The graph's operands are the slots of `Bindings`, its scalars and its records, then the arena and the mailboxes.
struct Graphs::Instance {
  void build(const Plan& plan, const Bindings& bindings) {
    const int scalars = static_cast<int>(bindings.slots.size());
    const int records = scalars + static_cast<int>(bindings.scalars.size());
    const int temporaries = records + static_cast<int>(bindings.records.size());
    size_t mailbox_bytes = 0;
    const auto place = [&](const Step::Source& source) -> GraphLaunch::Argument {
      const int number = static_cast<int>(source.value);
      switch (source.kind) {
        case Step::Source::Kind::Slot:
          if (number < scalars) return {number};
          return {temporaries, plan.offset_of_temporary(number - scalars)};
        case Step::Source::Kind::Scalar: return {scalars + number};
        case Step::Source::Kind::Record: return {records + number};
        case Step::Source::Kind::Mailbox: return {temporaries + 1, mailbox_bytes};
        default: return {-1, source.value};
      }
    };
    std::vector<GraphLaunch> launches;
    for (size_t i = 0; i < plan.size(); ++i) {
      const Step& step = plan.step(i);
      GraphLaunch& launch = launches.emplace_back(GraphLaunch{step.executable(), step.blocks()});
      for (const Step::Source& source : step.sources()) launch.arguments.push_back(place(source));
      mailbox_bytes += step.mailbox_bytes();
    }
    mailboxes = plan.runtime().allocate(mailbox_bytes);
    plan.runtime().zero(*mailboxes);
    graph = plan.runtime().join(launches);
  }

  void launch(const Plan& plan, const Bindings& bindings) {
    const std::lock_guard lock(mutex);
    if (graph == nullptr) build(plan, bindings);
    const size_t bytes = plan.arena_bytes();
    if (bindings.workspace == nullptr && arena == nullptr) arena = plan.runtime().allocate(bytes);
    const std::shared_ptr<Memory> workspace =
        bindings.workspace != nullptr ? plan.runtime().borrow_unchecked(bindings.workspace, bytes) : arena;
    operands.clear();
    for (Memory* slot : bindings.slots) operands.push_back({slot, 0, std::ssize(operands) >= plan.inputs()});
    for (const Bits scalar : bindings.scalars) operands.push_back({nullptr, scalar});
    for (Memory* record : bindings.records) operands.push_back({record, 0, false});
    operands.insert(operands.end(), {{workspace.get()}, {mailboxes.get()}});
    graph->launch(operands);
    count_launches(static_cast<int64_t>(plan.size()));
  }

  std::mutex mutex;
  std::unique_ptr<LaunchGraph> graph;
  std::shared_ptr<Memory> arena;
  std::shared_ptr<Memory> mailboxes;
  std::vector<Argument> operands;
};

void Graphs::launch(const Plan& plan, const Bindings& bindings) {
  const std::pair key(&plan, current_stream(plan.device()));
  std::optional<std::shared_ptr<Instance>> evicted;
  std::unique_lock lock(mutex_);
  if (instances_.find(key) == nullptr) evicted = instances_.insert(key, std::make_shared<Instance>());
  const std::shared_ptr<Instance> instance = *instances_.find(key);
  lock.unlock();
  instance->launch(plan, bindings);
}

}  // namespace onepass::engine
