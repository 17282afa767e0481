#include "engine/realize.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "engine/dot.h"
#include "engine/kernel_cache.h"
#include "engine/old_values.h"
#include "engine/shared.h"
#include "uop/build.h"
#include "uop/fail.h"
#include "uop/float_mode.h"
#include "uop/notes.h"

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

/// Nodes and the buffers that they are to become.
using Results = absl::InlinedVector<std::pair<UOp, arg::Storage>, 4>;

void commit(const Results& results, bool replace_buffers) {
  // What a node lets go of may own a user's memory, whose deleter must not run under the lock.
  absl::InlinedVector<UOps, 4> released;
  const std::lock_guard lock(shared().graph);
  for (const auto& [node, buffer] : results) {
    released.push_back(node.src());
    if (replace_buffers || !node.is(Op::Buffer)) node.become_buffer(buffer);
  }
}

/// A copy with the alignment of the original, which the kernels were compiled for.
std::shared_ptr<Memory> snapshot(Runtime& runtime, Memory& original) {
  const size_t shift = reinterpret_cast<uintptr_t>(original.data()) % 16;
  std::shared_ptr<Memory> copy = runtime.allocate(original.bytes() + shift);
  if (shift != 0) copy = runtime.borrow(static_cast<std::byte*>(copy->data()) + shift, original.bytes(), copy);
  runtime.copy(*copy, original);
  return copy;
}

/// One run of a plan, holding all that it needs once the graph's lock is released.
class Call {
 public:
  Call(const Capture& capture, std::shared_ptr<Plan> plan, Device device)
      : plan_(std::move(plan)), assigns_(capture.assigns()) {
    for (const UOp* input : capture.inputs()) inputs_.push_back(storage(*input));
    bindings_.scalars.assign(capture.scalars().begin(), capture.scalars().end());
    if (assigns_) find_endangered(capture);
    for (const UOp* output : capture.outputs()) results_.emplace_back(*output, arg::Storage());
    if (capture.may_fault()) taint_results(capture, device);
  }

  void run(Runtime& runtime) {
    for (size_t i = 0; i < results_.size(); ++i) {
      const UOp& node = results_[i].first;
      std::shared_ptr<Memory>& memory = results_[i].second.memory;
      memory = plan_->overwrites(i) < 0 ? runtime.allocate(bytes_of(node)) : inputs_[plan_->overwrites(i)];
    }
    const size_t outputs = results_.size();
    for (const auto& [slot, old_value, taint] : endangered_) {
      std::shared_ptr<Memory>& memory = inputs_[slot];
      memory = snapshot(runtime, *memory);
      if (old_value) results_.emplace_back(old_value, arg::Storage{memory, taint});
    }
    for (const auto& memory : inputs_) bindings_.slots.push_back(memory.get());
    for (size_t i = 0; i < outputs; ++i) bindings_.slots.push_back(results_[i].second.memory.get());
    for (const auto& record : records_) bindings_.records.push_back(&record->open());
    plan_->run(bindings_);
    for (const auto& record : records_) launched(record);
    // On a device that has finished by now, a clean result keeps no taint.
    for (auto& [node, buffer] : results_) buffer.taint = pruned(buffer.taint);
    commit(results_, assigns_);
  }

  void tell_owners() const {
    for (const auto& [node, buffer] : results_) {
      if (buffer.memory->after_write) buffer.memory->after_write();
    }
  }

 private:
  /// An input whose bytes are about to change while they are still needed, and so is read from a copy.
  struct Endangered {
    size_t slot;
    UOp old_value;  ///< Its node, if that too must move to the copy.
    TaintPtr taint;
  };

  void taint_results(const Capture& capture, Device device) {
    std::vector<TaintPtr> checks;
    for (const size_t record : plan_->records()) {
      if (record == records_.size()) records_.push_back(std::make_shared<FaultRecord>(device));
      checks.push_back(std::make_shared<Taint>(Taint{{records_[record]}}));
    }
    std::vector<TaintPtr> taints = capture.output_taints(checks);
    for (size_t i = 0; i < taints.size(); ++i) results_[i].second.taint = std::move(taints[i]);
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
          needed = needed || outlives[slot];
        } else if (target >= 0) {
          needed = needed || overlap(*inputs_[slot], *inputs_[target]);
        }
      }
      const UOp& input = *capture.inputs()[slot];
      if (needed) endangered_.push_back({slot, is_target ? input : UOp(), input.arg<arg::Storage>().taint});
    }
  }

  std::shared_ptr<Plan> plan_;
  bool assigns_;
  absl::InlinedVector<std::shared_ptr<Memory>, 6> inputs_;
  Bindings bindings_;
  Results results_;
  FaultRecords records_;
  std::vector<Endangered> endangered_;
};

/// The watched targets of Assigns whose old elements will still be needed afterwards.
UOps targets_with_readers(const Capture& capture) {
  absl::flat_hash_set<const void*> watched;
  for (const UOp* output : capture.outputs()) {
    if (output->is(Op::Assign) && output->src(0).is_watched()) watched.insert(output->src(0).identity());
  }
  UOps targets;
  const std::vector<bool> outlives = watched.empty() ? std::vector<bool>() : capture.outliving_inputs();
  for (size_t slot = 0; slot < outlives.size(); ++slot) {
    const UOp& input = *capture.inputs()[slot];
    if (outlives[slot] && watched.contains(input.identity())) targets.push_back(input);
  }
  return targets;
}

/// A CUDA graph would repeat, at every replay, a write that was meant to happen once before it.
void check_written_for_capture(const Capture& capture) {
  for (const UOp* output : capture.outputs()) {
    if (output->is(Op::Assign) && !output->notes().is_for_capture) {
      fail(
          "an assign that was written before this CUDA graph's capture began is still pending, and every replay would ",
          "repeat it; realize that tensor before the capture");
    }
  }
}

/// The outputs that will keep a tape.
UOps differentiable_outputs(const Capture& capture) {
  UOps outputs;
  for (const UOp* output : capture.outputs()) {
    if (output->has_tape()) outputs.push_back(*output);
  }
  return outputs;
}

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
      fail("a tensor that depends on the arguments of a traced function has no value, so it cannot be realized, read ",
           "or moved to another device; return it instead, and use where() in place of a branch");
    }
    if (!capture.copies().empty() || capture.outputs().empty()) {
      UOps copies;
      for (const UOp* copy : capture.copies()) copies.push_back(*copy);
      return copies;
    }
    if (capture.assigns() && !std::exchange(alone, true)) continue;

    if (capture.assigns() && runtime.is_capturing()) check_written_for_capture(capture);

    const auto unlock_memory = [&] { alone ? writing.unlock() : reading.unlock(); };
    if (const UOps targets = capture.assigns() ? targets_with_readers(capture) : UOps(); !targets.empty()) {
      graph.unlock();
      unlock_memory();
      for (const UOp& target : targets) compute_readers(target, device);
      continue;
    }

    std::shared_ptr<Plan> plan = plan_for(capture, graph, unlock_memory);
    // Other threads went on while this one compiled, and may have realized parts of its graph.
    if (!graph.owns_lock()) continue;
    Call call(capture, std::move(plan), device);
    const UOps with_tapes = capture.reads_shared() ? differentiable_outputs(capture) : UOps();
    graph.unlock();
    call.run(runtime);
    unlock_memory();
    call.tell_owners();
    if (!with_tapes.empty()) save_shared_inputs(with_tapes, device);
    return {};
  }
}

TaintPtr taint_of(const UOp& u) {
  const std::lock_guard lock(shared().graph);
  return u.is(Op::Buffer) ? u.arg<arg::Storage>().taint : nullptr;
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
  if (host != memory) runtime_of(to).upload(*memory, host->data());
  commit({{copy, {memory, pruned(taint_of(source.roots[0]))}}}, false);
}

}  // namespace

void realize(std::span<const UOp> roots, Device device) {
  const DefaultFloatMode mode;  // For folding constants, and for the simulator.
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
  const DefaultFloatMode mode;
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
    Runtime& runtime = runtime_of(graph->second);
    const Schedule plan = schedule(graph->first, runtime.limits());
    for (const int64_t bytes : plan.temporaries) explanation.temporary_bytes += bytes;
    for (const Compiled& launch : compile(graph->first, plan, runtime).all) {
      explanation.kernels.push_back(launch.info);
      for (const Compiled& kernel : launch.members.empty() ? std::span(&launch, 1) : launch.members)
        drawing.add(plan.kernels[kernel.number], absl::StrCat(kernel.info.name, "\n", kernel.info.layout.str()));
    }
  }
  explanation.dot = drawing.str();
  return explanation;
}

std::shared_ptr<Memory> memory_of(const UOp& u) {
  const std::lock_guard lock(shared().graph);
  return u.is(Op::Buffer) ? storage(u) : nullptr;
}

arg::Storage storage_of(const UOp& u) {
  const std::lock_guard lock(shared().graph);
  return u.is(Op::Buffer) ? u.arg<arg::Storage>() : arg::Storage();
}

void set_taint(const UOp& u, TaintPtr taint) {
  arg::Storage old;  // Dropping a record may run a user's deleter, which must not happen under the lock.
  const std::lock_guard lock(shared().graph);
  if (!u.is(Op::Buffer)) return;
  old = u.arg<arg::Storage>();
  u.become_buffer({old.memory, std::move(taint)});
}

void hand_over(const UOp& u, Device device, absl::FunctionRef<bool(const UOp& successor)> accept) {
  UOp successor;
  const std::lock_guard writing(shared().memory);
  arg::Storage own = storage_of(u);
  const arg::Storage copy = {snapshot(runtime_of(device), *own.memory), own.taint};
  {
    const std::lock_guard lock(shared().graph);
    successor = UOp(Op::Buffer, u.dtype(), u.shape(), {}, std::move(own));
    successor.stand_for(u);
    successor.watch(u.is_watched());
    // Its derivative must not read its own elements, which may change.
    if (u.has_tape())
      successor.differentiate_as(ir::view(history_of(u), u.shape(), {ir::contiguous_strides(u.shape())}));
  }
  if (accept(successor)) commit({{u, copy}}, true);
}

void download(void* to, const UOp& u, Device device) {
  const std::shared_lock reading(shared().memory);
  runtime_of(device).download(to, *memory_of(u));
  report_faults(u);
}

void report_faults(const UOp& u) { report(taint_of(u)); }

void synchronize(Device device) { runtime_of(device).synchronize(); }

}  // namespace engine
}  // namespace onepass
