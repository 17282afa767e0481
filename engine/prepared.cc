#include "engine/prepared.h"

#include <algorithm>

#include "engine/faults.h"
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
    if (output->is(Op::Assign)) nodes.push_back(*output);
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
    : device_(device) {
  Capture capture;
  std::unique_lock graph(shared().graph);
  capture.run(roots, device);
  if (UOps pending = one_time_work(capture); !pending.empty()) {
    graph.unlock();
    realize(std::exchange(pending, {}), device);
    graph.lock();
    capture.run(roots, device);
  }

  for (const UOp* input : capture.inputs()) buffers_.push_back(is_stand_in(*input) ? UOp() : *input);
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

void Prepared::run(Memories arrays, std::span<const Bits> numbers, Memories results, void* workspace) const {
  Bindings bindings;
  bindings.workspace = static_cast<std::byte*>(workspace);
  const std::shared_lock reading(shared().memory);
  for (const UOp& buffer : buffers_) bindings.slots.push_back(buffer ? memory_of(buffer) : nullptr);
  for (const auto& [slot, index] : arrays_) bindings.slots[slot] = arrays[index];
  bindings.slots.insert(bindings.slots.end(), results.begin(), results.end());
  bindings.scalars.assign(scalars_.begin(), scalars_.end());
  for (const auto& [slot, index] : numbers_) bindings.scalars[slot] = numbers[index];
  plan_->run(bindings);
  report_thread_record(device_);
}

}  // namespace onepass::engine
