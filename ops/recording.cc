#include "ops/recording.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "engine/shared.h"
#include "ops/internal/call.h"
#include "ops/internal/tape.h"
#include "uop/walk.h"

namespace onepass {

struct Recording::Impl {
  /// A node that depends on the parameters. It is never realized, so it can be read without the graph's lock.
  struct Step {
    UOp node;
    UOp proxy;  ///< Null unless it is differentiated as another node.
  };

  void find_steps() {
    const auto proxy_of = [](const UOp& u) {
      const bool has_one = !u.is(Op::Buffer) && u.requires_grad() && !u.is_marked() && !u.keeps_sources();
      return has_one ? u.definition() : UOp();
    };
    const auto parts_of = [&](const UOp& u) {
      UOps parts = u.src();
      if (UOp proxy = proxy_of(u)) parts.push_back(std::move(proxy));
      return parts;
    };
    absl::flat_hash_set<UOp> traced;
    for (const Tensor& x : parameters) traced.insert(x.impl().base->value());
    const std::lock_guard lock(engine::shared().graph);
    for (const UOp& u : api::toposort_along(roots, parts_of)) {
      if (std::ranges::none_of(parts_of(u), [&](const UOp& part) { return traced.contains(part); })) continue;
      traced.insert(u);
      steps.push_back({u, proxy_of(u)});
    }
  }

  Tensors parameters;
  Tensors results;
  std::vector<ArraySpec> result_specs;
  UOps roots;  ///< The values of the results' Bases.
  std::vector<Step> steps;
};

Recording::Recording(Device device, const std::vector<ArraySpec>& arrays, const std::vector<DType>& numbers,
                     const Replay::Function& function)
    : impl_(std::make_shared<Impl>()) {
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

Tensors Recording::operator()(const Tensors& arguments) const {
  const Impl& self = *impl_;
  api::Call call("recording");
  if (arguments.size() != self.parameters.size()) {
    call.fail("it needs ", self.parameters.size(), " arguments, not ", arguments.size());
  }
  UOpMap<UOp> rebuilt;
  for (const Tensor& parameter : self.parameters) {
    const Tensor& x = arguments[rebuilt.size()];
    call.take(parameter);
    if (call.take(x).dtype != parameter.dtype() || x.shape() != parameter.shape()) {
      call.fail("argument ", rebuilt.size(), " must be ", api::describe(parameter), ", not ", api::describe(x));
    }
    rebuilt.emplace(parameter.impl().base->value(), call.stored_value(x));
  }

  const auto now = [&](const UOp& u) {
    const auto found = rebuilt.find(u);
    return found == rebuilt.end() ? u : found->second;
  };
  for (const auto& [node, proxy] : self.steps) {
    UOps sources;
    for (const UOp& source : node.src()) sources.push_back(now(source));
    const UOp copy = node.with_src(std::move(sources));
    if (proxy) copy.differentiate_as(now(proxy));
    if (node.is_marked() || !node.requires_grad()) copy.mark(false);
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
