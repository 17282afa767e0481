#include "ops/trace/recording.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "engine/shared.h"
#include "ops/gradients.h"
#include "ops/internal/call.h"
#include "ops/internal/slope.h"
#include "ops/internal/tape.h"
#include "rewrite/tensor/statistics.h"
#include "uop/walk.h"

namespace onepass::api {
namespace {

/// Null unless `u` is differentiated as another node.
UOp proxy_of(const UOp& u) {
  const bool has_one = !u.is(Op::Buffer) && u.requires_grad() && !u.is_marked() && !u.keeps_sources();
  return has_one ? u.definition() : UOp();
}

/// Whether `u` is in borrowed memory, or will be once it has been written there.
bool is_borrowed(const UOp& u) {
  const UOp& target = u.is(Op::Assign) ? u.src(0) : u;
  return target.is(Op::Buffer) && target.arg<arg::Storage>().memory->is_borrowed;
}

/// What a replay computes `u` from. A copy between devices and a write to borrowed memory happen only once.
UOps parts_of(const UOp& u) {
  if (u.is(Op::Copy) || is_borrowed(u)) return {};
  UOps parts = u.src();
  if (UOp proxy = proxy_of(u)) parts.push_back(std::move(proxy));
  return parts;
}

UOps values_of(Call& call, const Tensors& tensors) {
  UOps values;
  for (const Tensor& x : tensors) values.push_back(call.value(x));
  return values;
}

}  // namespace

struct Recording::Impl {
  /// A node that depends on the inputs.
  struct Step {
    UOp node;
    UOp form;  ///< Its op and sources, in a node that is never realized and so can be read without the graph's lock.
    UOp proxy;
    bool stops_gradients;
  };

  void find_steps() {
    for (const Tensor& x : parameters) inputs.push_back(x.impl().base->value());
    absl::flat_hash_set<UOp> traced(inputs.begin(), inputs.end());
    const std::lock_guard lock(engine::shared().graph);
    for (const UOp& u : toposort_along(roots, parts_of)) {
      if (is_borrowed(u) && !traced.contains(u)) {
        inputs.push_back(u);
      } else if (std::ranges::any_of(parts_of(u), [&](const UOp& part) { return traced.contains(part); })) {
        steps.push_back({u, u.with_src(u.src()), proxy_of(u), u.is_marked() || !u.requires_grad()});
      } else {
        continue;
      }
      traced.insert(u);
    }
  }

  Device device;
  UOps inputs;  ///< The values of the parameters, and then the borrowed nodes.
  Tensors parameters;
  Tensors results;
  std::vector<ArraySpec> result_specs;
  UOps roots;  ///< The values of the results' Bases.
  std::vector<Step> steps;
};

Recording::Recording(Device device, const Tensors& parameters, const Tensors& results)
    : impl_(new Impl{.device = device, .parameters = parameters, .results = results}) {
  Call call("trace", device);
  for (const Tensor& result : results) {
    const Tensor::Impl& y = call.take_concrete(result);
    impl_->roots.push_back(y.base->value());
    impl_->result_specs.push_back({y.dtype, y.shape});
  }
  impl_->find_steps();
}

const std::vector<ArraySpec>& Recording::results() const { return impl_->result_specs; }

std::vector<bool> Recording::reads() const {
  absl::flat_hash_set<UOp> read(impl_->roots.begin(), impl_->roots.end());
  for (const Impl::Step& step : impl_->steps) read.insert(step.form.src().begin(), step.form.src().end());
  std::vector<bool> reads;
  for (size_t i = 0; i < impl_->parameters.size(); ++i) reads.push_back(read.contains(impl_->inputs[i]));
  return reads;
}

std::vector<int> Recording::gradient_targets(size_t result) const {
  absl::flat_hash_set<UOp> reached = {impl_->roots.at(result)};
  for (auto step = impl_->steps.rbegin(); step != impl_->steps.rend(); ++step) {
    if (step->stops_gradients || !reached.contains(step->node)) continue;
    if (step->proxy) reached.insert(step->proxy);
    for (size_t i = 0; !step->proxy && i < step->form.src().size(); ++i) {
      if (step->node.flows_to(i)) reached.insert(step->form.src(i));
    }
  }
  std::vector<int> targets;
  for (int i = 0; i < std::ssize(impl_->parameters); ++i) {
    if (impl_->inputs[i].is_marked() && reached.contains(impl_->inputs[i])) targets.push_back(i);
  }
  return targets;
}

Tensors Recording::borrowed() const {
  Tensors copies;
  for (const UOp& u : std::span(impl_->inputs).subspan(impl_->parameters.size())) {
    const UOp copy = copy_of(u);
    copy.mark(false);
    copies.push_back(make_tensor({impl_->device}, copy, u.dtype(), Window::row_major(u.shape())));
  }
  return copies;
}

Tensors Recording::operator()(const Tensors& arguments) const {
  const Impl& self = *impl_;
  Call call("recording", self.device);
  if (arguments.size() != self.inputs.size()) {
    call.fail("it needs ", self.inputs.size(), " arguments, not ", arguments.size());
  }
  UOpMap<UOp> rebuilt;
  for (const UOp& input : self.inputs) {
    const Tensor& x = arguments[rebuilt.size()];
    const bool is_strided = rebuilt.size() < self.parameters.size() && !self.parameters[rebuilt.size()].is_contiguous();
    const UOp value = is_strided ? call.take(x).base->value() : call.stored_value(x);
    if (value.dtype() != input.dtype() || value.shape() != input.shape()) {
      call.fail("argument ", rebuilt.size(), " is ", describe(x), ", unlike the one that was traced");
    }
    rebuilt.emplace(input, value);
  }

  const auto now = [&](const UOp& u) {
    const auto found = rebuilt.find(u);
    return found == rebuilt.end() ? u : found->second;
  };
  for (const auto& [node, form, proxy, stops_gradients] : self.steps) {
    // A source that took no gradient from the traced node must take none from its copy.
    Coefficients coefficients;
    UOps sources;
    for (const UOp& source : form.src()) {
      const UOp value = now(source);
      const bool is_held = value.requires_grad() && !stops_gradients && !proxy && !node.flows_to(sources.size());
      sources.push_back(is_held ? coefficients.hold(value) : value);
    }
    const UOp copy = form.with_src(std::move(sources));
    if (proxy) copy.differentiate_as(now(proxy));
    if (stops_gradients) copy.mark(false);
    rebuilt.emplace(node, copy);
  }

  Tensors results;
  for (const Tensor& result : self.results) {
    const Tensor::Impl& y = result.impl();
    results.push_back(make_tensor(y.base->place(), now(self.roots[results.size()]), y.dtype, y.window, true));
  }
  return results;
}

Recording Recording::saving(const std::vector<int>& parameters) const {
  const Impl& self = *impl_;
  Call call("recording", self.device);
  Tensors results;
  for (const Tensor& result : self.results) {
    const Tensor::Impl& y = result.impl();
    results.push_back(make_tensor(y.base->place(), self.roots[results.size()], y.dtype, y.window, true));
  }
  Tensors outputs;
  Tensors seeds;
  for (const Tensor& y : results) {
    if (!y.requires_grad()) continue;
    outputs.push_back(y);
    seeds.push_back(call.result(UOp(Op::Param, y.dtype(), y.impl().window.shape, {}, arg::Id{std::ssize(seeds)})));
  }
  Tensors inputs;
  for (const int i : parameters) inputs.push_back(self.parameters.at(i));
  const UOps gradients = values_of(call, grad(outputs, inputs, seeds, {.materialize_grads = true}));
  const UOps statistics = [&] {
    const std::lock_guard lock(engine::shared().graph);
    return statistics_for(gradients);
  }();
  for (const UOp& u : statistics) results.push_back(call.result(UOp(Op::Detach, u.dtype(), u.shape(), {u})));
  return {self.device, self.parameters, results};
}

Tensors reading_saved(const Tensors& gradients, const Tensors& statistics, const Tensors& saved) {
  Call call("recording");
  const UOps plain = values_of(call, gradients);
  const UOps computed = values_of(call, statistics);
  const UOps given = values_of(call, saved);
  const auto are_alike = [](const UOp& a, const UOp& b) { return a.dtype() == b.dtype() && a.shape() == b.shape(); };
  if (!std::ranges::equal(computed, given, are_alike))
    call.fail("the saved tensors are unlike those of the forward pass");
  const UOps lean = [&] {
    const std::lock_guard lock(engine::shared().graph);
    return onepass::reading_saved(plain, computed, given);
  }();
  Tensors results;
  for (const UOp& u : lean) results.push_back(call.result(copy_of(u)));
  return results;
}

}  // namespace onepass::api
