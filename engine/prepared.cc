#include "engine/prepared.h"

#include <algorithm>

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
  Shared& state = shared();
  Capture capture;
  std::unique_lock graph(state.graph);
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

  const Digest key = capture.key();
  plan_ = state.plans.find(key);
  if (plan_ != nullptr) return;
  const Sharing sharing;
  const Template pattern = capture.to_template();
  graph.unlock();
  plan_ = std::make_shared<Plan>(runtime_of(device), pattern);
  graph.lock();
  state.plans.insert(key, plan_);
}

void Prepared::run(Memories arrays, std::span<const Bits> numbers, Memories results) const {
  Bindings bindings;
  const std::shared_lock reading(shared().memory);
  for (const UOp& buffer : buffers_) bindings.slots.push_back(buffer ? memory_of(buffer) : nullptr);
  for (const auto& [slot, index] : arrays_) bindings.slots[slot] = arrays[index];
  bindings.slots.insert(bindings.slots.end(), results.begin(), results.end());
  bindings.scalars.assign(scalars_.begin(), scalars_.end());
  for (const auto& [slot, index] : numbers_) bindings.scalars[slot] = numbers[index];
  // A CPU's kernels have ended when they return, so their faults are this call's and no other thread's.
  uint32_t fault = 0;
  Memory own_word(&fault, sizeof fault);
  if (device_ == Device::cpu()) bindings.fault_word = &own_word;
  plan_->run(bindings);
  report(device_ == Device::cpu() ? static_cast<arg::Fault>(fault) : runtime_of(device_).poll(), device_);
}

}  // namespace onepass::engine
