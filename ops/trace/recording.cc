#include "ops/trace/recording.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "engine/shared.h"
#include "ops/internal/call.h"
#include "ops/internal/tape.h"
#include "uop/walk.h"

namespace onepass {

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
    for (const UOp& u : api::toposort_along(roots, parts_of)) {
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

Recording::Recording(Device device, const std::vector<ArraySpec>& arrays, const std::vector<DType>& numbers,
                     const Replay::Function& function)
    : impl_(new Impl{.device = device}) {
  std::vector<ArraySpec> row_major;
  for (const ArraySpec& spec : arrays) row_major.push_back({spec.dtype, spec.shape});
  const Replay traced(device, row_major, numbers, [&](const Tensors& parameters) {
    for (size_t i = 0; i < arrays.size(); ++i) parameters[i].requires_grad_(is_float(arrays[i].dtype));
    impl_->parameters = parameters;
    return impl_->results = function(parameters);
  });
  for (const Tensor& result : impl_->results) impl_->roots.push_back(result.impl().base->value());
  impl_->result_specs = traced.results();
  impl_->find_steps();
}

const std::vector<ArraySpec>& Recording::results() const { return impl_->result_specs; }

Tensors Recording::borrowed() const {
  Tensors copies;
  for (const UOp& u : std::span(impl_->inputs).subspan(impl_->parameters.size())) {
    const UOp copy = api::copy_of(u);
    copy.mark(false);
    copies.push_back(api::make_tensor({impl_->device}, copy, u.dtype(), api::Window::row_major(u.shape())));
  }
  return copies;
}

Tensors Recording::operator()(const Tensors& arguments) const {
  const Impl& self = *impl_;
  api::Call call("recording", self.device);
  if (arguments.size() != self.inputs.size()) {
    call.fail("it needs ", self.inputs.size(), " arguments, not ", arguments.size());
  }
  UOpMap<UOp> rebuilt;
  for (const UOp& input : self.inputs) {
    const Tensor& x = arguments[rebuilt.size()];
    call.take(x);
    const UOp value = call.stored_value(x);
    if (value.dtype() != input.dtype() || value.shape() != input.shape()) {
      call.fail("argument ", rebuilt.size(), " is ", api::describe(x), ", unlike the one that was traced");
    }
    rebuilt.emplace(input, value);
  }

  const auto now = [&](const UOp& u) {
    const auto found = rebuilt.find(u);
    return found == rebuilt.end() ? u : found->second;
  };
  for (const auto& [node, form, proxy, stops_gradients] : self.steps) {
    UOps sources;
    for (const UOp& source : form.src()) sources.push_back(now(source));
    const UOp copy = form.with_src(std::move(sources));
    if (proxy) copy.differentiate_as(now(proxy));
    if (stops_gradients) copy.mark(false);
    rebuilt.emplace(node, copy);
  }

  Tensors results;
  for (const Tensor& result : self.results) {
    const Tensor::Impl& y = result.impl();
    results.push_back(api::make_tensor(y.base->place(), now(self.roots[results.size()]), y.dtype, y.window, true));
  }
  return results;
}

}  // namespace onepass
