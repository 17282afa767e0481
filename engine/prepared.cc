#include "engine/prepared.h"

#include <algorithm>

#include "engine/graphs.h"
#include "engine/realize.h"
#include "engine/shared.h"
#include "uop/fail.h"

namespace onepass::engine {
namespace {

/// What must happen once, rather than at every run.
UOps one_time_work(const Capture& capture) {
  UOps nodes;
  for (const UOp* copy : capture.copies()) nodes.push_back(*copy);
  for (const UOp* output : capture.outputs()) {
    if (output->is(Op::Assign) && output->src(0).is(Op::Buffer)) nodes.push_back(*output);
  }
  return nodes;
}

}  // namespace

bool is_traced(const UOp& u) {
  thread_local Capture capture;
  const std::lock_guard lock(shared().graph);
  capture.run({&u, 1}, Device::cpu());
  return !capture.stand_ins().empty();
}

Prepared::Prepared(std::span<const UOp> roots, const UOps& arrays, const UOps& numbers, Device device)
    : graphs_(std::make_shared<Graphs>()) {
  Capture capture;
  std::unique_lock graph(shared().graph);
  capture.run(roots, device);
  if (UOps pending = one_time_work(capture); !pending.empty()) {
    graph.unlock();
    realize(std::exchange(pending, {}), device);
    graph.lock();
    capture.run(roots, device);
  }

  for (const UOp* input : capture.inputs()) {
    buffers_.push_back(is_stand_in(*input) ? UOp() : *input);
    if (input->is(Op::Buffer) && input->arg<arg::Storage>().memory->is_borrowed) borrowed_.push_back(*input);
  }
  scalars_ = capture.scalars();
  for (const auto& [node, slot] : capture.stand_ins()) {
    const bool is_array = is_array_stand_in(*node);
    const UOps& own = is_array ? arrays : numbers;
    const auto* found = std::find(own.begin(), own.end(), *node);
    if (found == own.end())
      fail("a traced function uses a tensor left over from another trace; pass it as an argument");
    (is_array ? arrays_ : numbers_).push_back({slot, found - own.begin()});
  }

  plan_ = plan_for(capture, graph);
  if (graph.owns_lock()) graph.unlock();
  for (const UOp& buffer : buffers_) {
    if (buffer) report_faults(buffer);
  }
}

int64_t Prepared::workspace_bytes() const { return plan_->workspace_bytes(); }

bool Prepared::may_fault() const { return !plan_->records().empty(); }

std::vector<std::shared_ptr<Memory>> Prepared::borrowed() const {
  std::vector<std::shared_ptr<Memory>> all;
  for (const UOp& buffer : borrowed_) all.push_back(memory_of(buffer));
  return all;
}

void Prepared::run(const Run& run) const {
  Bindings bindings;
  bindings.graphs = graphs_.get();
  bindings.slots.reserve(buffers_.size() + run.results.size() + arrays_.size());
  bindings.workspace = static_cast<std::byte*>(run.workspace);
  if (run.record != nullptr) bindings.records.assign(plan_->records().size(), run.record);
  std::shared_lock reading(shared().memory, std::defer_lock);
  std::unique_lock writing(shared().memory, std::defer_lock);
  run.writes_tensors ? writing.lock() : reading.lock();
  {
    // Only a call that has the memory's lock to itself can take a buffer's memory away.
    const std::lock_guard lock(shared().graph);
    for (const UOp& buffer : buffers_)
      bindings.slots.push_back(buffer ? buffer.arg<arg::Storage>().memory.get() : nullptr);
  }
  for (const auto& [slot, index] : arrays_) bindings.slots[slot] = run.arrays[index].get();
  for (const auto& result : run.results) bindings.slots.push_back(result.get());
  bindings.scalars.assign(scalars_.begin(), scalars_.end());
  for (const auto& [slot, index] : numbers_) bindings.scalars[slot] = run.numbers[index];
  plan_->run(bindings);
}

}  // namespace onepass::engine
