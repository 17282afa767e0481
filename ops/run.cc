#include "ops/run.h"

#include <algorithm>

#include "device/parallel.h"
#include "engine/capture.h"
#include "engine/faults.h"
#include "engine/realize.h"
#include "ops/internal/call.h"
#include "ops/internal/tape.h"

namespace onepass {

using api::Call;

namespace {

struct Roots {
  Device device;
  UOps values;
};

/// The values of `tensors`, grouped by device.
absl::InlinedVector<Roots, 1> roots_of(const char* op, std::span<const Tensor> tensors) {
  absl::InlinedVector<Roots, 1> groups;
  for (const Tensor& x : tensors) {
    const api::Base& base = *Call(op).take_concrete(x).base;
    const Device device = base.place().device;
    auto* group = std::ranges::find(groups, device, &Roots::device);
    if (group == groups.end()) group = &groups.emplace_back(Roots{device});
    group->values.push_back(base.value());
  }
  for (Roots& group : groups) group.values = api::with_statistics(std::move(group.values));
  return groups;
}

}  // namespace

void realize(std::span<const Tensor> tensors) {
  for (const auto& [device, values] : roots_of("realize", tensors)) engine::realize(values, device);
}

Explanation explain(std::span<const Tensor> tensors) {
  Explanation whole;
  for (const auto& [device, values] : roots_of("explain", tensors)) whole.append(engine::explain(values, device));
  return whole;
}

NameScope::NameScope(const std::string& name)
    : outer_(std::exchange(current_scope, scope_within(current_scope, name))) {}
NameScope::~NameScope() { current_scope = outer_; }

BatchInvariant::BatchInvariant() { ++invariance_guards; }
BatchInvariant::~BatchInvariant() { --invariance_guards; }

bool is_batch_invariant() { return invariance_guards > 0 || engine::is_always_batch_invariant(); }

void set_num_threads(int count) {
  if (count < 1) Call("set_num_threads").fail("the count is ", count, "; it must be at least 1");
  set_thread_count(count);
}

int get_num_threads() { return thread_count(); }

void synchronize(Device device) {
  runtime_of(device).synchronize();
  engine::report_unread(device);
}

Tensor pin(const Tensor& x, const RegisterLayout& layout) { return with_hint(Call("pin"), x, {.layout = layout}); }
Tensor tune(const Tensor& x) { return with_hint(Call("tune"), x, {.tune = true}); }

}  // namespace onepass
