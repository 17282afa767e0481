#include "engine/realize.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "engine/dot.h"
#include "engine/kernel_cache.h"
#include "engine/shared.h"
#include "uop/fail.h"

namespace onepass {

Stats stats() { return {engine::launch_count(), engine::compile_count(), live_bytes(), engine::plan_count()}; }

namespace engine {
namespace {

const std::shared_ptr<Memory>& storage(const UOp& buffer) { return buffer.arg<arg::Storage>().memory; }
size_t bytes_of(const UOp& u) { return u.size() * size_of(u.dtype()); }

bool overlap(const Memory& a, const Memory& b) {
  const auto start = [](const Memory& m) { return reinterpret_cast<uintptr_t>(m.data()); };
  return start(a) < start(b) + b.bytes() && start(b) < start(a) + a.bytes();
}

/// Nodes and the memory that they are to become.
using Results = absl::InlinedVector<std::pair<UOp, std::shared_ptr<Memory>>, 4>;

void commit(const Results& results, bool replace_buffers) {
  // What a node lets go of may own a user's memory, whose deleter must not run under the lock.
  absl::InlinedVector<UOps, 4> released;
  const std::lock_guard lock(shared().graph);
  for (const auto& [node, memory] : results) {
    released.push_back(node.src());
    if (replace_buffers || !node.is(Op::Buffer)) node.become_buffer(memory);
  }
}

/// One run of a plan, holding all that it needs once the graph's lock is released.
class Call {
 public:
  Call(const Capture& capture, std::shared_ptr<Plan> plan) : plan_(std::move(plan)), assigns_(capture.assigns()) {
    for (const UOp* input : capture.inputs()) bindings_.slots.push_back(storage(*input));
    bindings_.scalars.assign(capture.scalars().begin(), capture.scalars().end());
    if (assigns_) find_endangered(capture);
    for (const UOp* output : capture.outputs()) results_.emplace_back(*output, nullptr);
  }

  void run(Runtime& runtime) {
    for (size_t i = 0; i < results_.size(); ++i) {
      auto& [node, memory] = results_[i];
      memory = plan_->overwrites(i) < 0 ? runtime.allocate(bytes_of(node)) : bindings_.slots[plan_->overwrites(i)];
      bindings_.slots.push_back(memory);
    }
    for (const auto& [slot, old_value] : endangered_) {
      std::shared_ptr<Memory>& memory = bindings_.slots[slot];
      memory = snapshot(runtime, *memory);
      if (old_value) results_.emplace_back(old_value, memory);
    }
    plan_->run(bindings_);
    commit(results_, assigns_);
  }

 private:
  /// An input whose bytes are about to change while they are still needed, and so is read from a copy.
  struct Endangered {
    size_t slot;
    UOp old_value;  ///< Its node, if that too must move to the copy.
  };

  /// A copy with the alignment of the original, which the kernels were compiled for.
  static std::shared_ptr<Memory> snapshot(Runtime& runtime, Memory& original) {
    const size_t shift = reinterpret_cast<uintptr_t>(original.data()) % 16;
    std::shared_ptr<Memory> copy = runtime.allocate(original.bytes() + shift);
    if (shift != 0) copy = runtime.borrow(static_cast<std::byte*>(copy->data()) + shift, original.bytes(), copy);
    runtime.copy(*copy, original);
    return copy;
  }

  void find_endangered(const Capture& capture) {
    const std::vector<bool> outlives = capture.outliving_inputs();
    for (size_t slot = 0; slot < outlives.size(); ++slot) {
      bool is_target = false;
      bool needed = false;
      for (size_t output = 0; output < capture.outputs().size(); ++output) {
        const int target = plan_->overwrites(output);
        if (target == static_cast<int>(slot)) {
          is_target = true;
          needed = needed || outlives[slot] || plan_->reads_late(output);
        } else if (target >= 0) {
          needed = needed || overlap(*bindings_.slots[slot], *bindings_.slots[target]);
        }
      }
      if (needed) endangered_.push_back({slot, is_target ? *capture.inputs()[slot] : UOp()});
    }
  }

  std::shared_ptr<Plan> plan_;
  bool assigns_;
  Bindings bindings_;
  Results results_;
  std::vector<Endangered> endangered_;
};

/// Runs the graph and returns nothing, or returns the copies from other devices that it is waiting for.
UOps try_realize(std::span<const UOp> roots, Device device) {
  thread_local Capture capture;
  Runtime& runtime = runtime_of(device);
  Shared& state = shared();
  for (bool alone = false;;) {
    std::shared_lock reading(state.memory, std::defer_lock);
    std::unique_lock writing(state.memory, std::defer_lock);
    alone ? writing.lock() : reading.lock();
    std::unique_lock graph(state.graph);
    capture.run(roots, device);
    if (!capture.stand_ins().empty()) {
      fail("a tensor that depends on the arguments of a traced function has no value, so it cannot be realized, read, ",
           "moved to another device or assigned to in part; return it instead, and use where() in place of a branch");
    }
    if (!capture.copies().empty() || capture.outputs().empty()) {
      UOps copies;
      for (const UOp* copy : capture.copies()) copies.push_back(*copy);
      return copies;
    }
    if (capture.assigns() && !std::exchange(alone, true)) continue;

    const Digest key = capture.key();
    if (std::shared_ptr<Plan> plan = state.plans.find(key)) {
      Call call(capture, std::move(plan));
      graph.unlock();
      call.run(runtime);
      return {};
    }
    // Other threads go on while this one compiles, and may realize parts of its graph: so it captures again afterwards.
    const Sharing sharing;
    const Template pattern = capture.to_template();
    graph.unlock();
    alone ? writing.unlock() : reading.unlock();
    auto plan = std::make_shared<Plan>(runtime, pattern);
    graph.lock();
    state.plans.insert(key, std::move(plan));
  }
}

struct Job {
  UOps roots;
  Device device;
};

/// What a Copy waits for; nothing once it has been carried out.
std::optional<Job> source_of(const UOp& copy) {
  const std::lock_guard lock(shared().graph);
  return copy.is(Op::Copy) ? std::optional(Job{copy.src(), copy.arg<Device>()}) : std::nullopt;
}

void transfer(const UOp& copy, const Job& source, Device to) {
  const std::shared_lock reading(shared().memory);
  const std::shared_ptr<Memory> from = memory_of(source.roots[0]);
  const std::shared_ptr<Memory> memory = runtime_of(to).allocate(from->bytes());
  const bool from_host = source.device == Device::cpu();
  const std::shared_ptr<Memory> host = from_host             ? from
                                       : to == Device::cpu() ? memory
                                                             : runtime_of(Device::cpu()).allocate(from->bytes());
  if (!from_host) runtime_of(source.device).download(host->data(), *from);
  synchronize(source.device);
  if (host != memory) runtime_of(to).upload(*memory, host->data());
  commit({{copy, memory}}, false);
}

}  // namespace

void realize(std::span<const UOp> roots, Device device) {
  UOps copies = try_realize(roots, device);
  if (copies.empty()) return;
  // A stack rather than recursion: a graph may go back and forth between devices any number of times.
  std::vector<Job> jobs = {{{roots.begin(), roots.end()}, device}};
  while (!jobs.empty()) {
    const Job job = jobs.back();
    copies = try_realize(job.roots, job.device);
    if (copies.empty()) jobs.pop_back();
    for (const UOp& copy : copies) {
      const std::optional<Job> source = source_of(copy);
      if (source && memory_of(source->roots[0])) {
        transfer(copy, *source, job.device);
      } else if (source) {
        jobs.push_back(*source);
      }
    }
  }
}

Explanation explain(std::span<const UOp> roots, Device device) {
  std::vector<std::pair<Template, Device>> graphs;
  const Sharing sharing;
  {
    const std::lock_guard lock(shared().graph);
    std::vector<Job> jobs = {{{roots.begin(), roots.end()}, device}};
    absl::flat_hash_set<UOp> seen;
    for (size_t i = 0; i < jobs.size(); ++i) {
      const Job job = jobs[i];
      Capture capture;
      capture.run(job.roots, job.device);
      graphs.emplace_back(capture.to_template(), job.device);
      for (const UOp* copy : capture.copies()) {
        if (seen.insert(*copy).second) jobs.push_back({copy->src(), copy->arg<Device>()});
      }
    }
  }
  Explanation explanation;
  Drawing drawing;
  for (auto graph = graphs.rbegin(); graph != graphs.rend(); ++graph) {
    drawing.begin_plan();
    for (const Kernel& kernel : schedule(graph->first).kernels) {
      const KernelInfo& info =
          explanation.kernels.emplace_back(compile(kernel, runtime_of(graph->second).limits()).info);
      drawing.add(kernel, absl::StrCat(info.name, "\n", info.layout.str()));
    }
  }
  explanation.dot = drawing.str();
  return explanation;
}

std::shared_ptr<Memory> memory_of(const UOp& u) {
  const std::lock_guard lock(shared().graph);
  return u.is(Op::Buffer) ? storage(u) : nullptr;
}

void download(void* to, const UOp& u, Device device) {
  const std::shared_lock reading(shared().memory);
  runtime_of(device).download(to, *memory_of(u));
}

void report(arg::Fault fault, Device device) {
  switch (fault) {
    case arg::Fault::None: return;
    case arg::Fault::IndexOutOfRange:
      fail("assign_at, gather or index_select: an index was out of range in work on ", device.str(),
           "; it must be at least 0, and what it names must end within its axis");
    case arg::Fault::DivisionByZero:
      fail("integer division or remainder: a divisor was zero in work on ", device.str());
  }
}

void synchronize(Device device) { report(runtime_of(device).synchronize(), device); }

}  // namespace engine
}  // namespace onepass
