#include "ops/gradients.h"

#include <absl/container/flat_hash_set.h>

#include "ops/internal/call.h"
#include "ops/internal/tape.h"
#include "rewrite/derivatives.h"
#include "uop/walk.h"

namespace onepass {

using api::Call;
using api::describe;
using api::TapeEntry;

namespace {

/// The gradient of `loss` at each node on its way to one of `inputs`; null where that is zero.
UOpMap<UOp> backpropagate(const UOp& loss, Device device, const UOps& inputs) {
  const std::vector<TapeEntry> tape = api::tape_of(loss);
  const absl::flat_hash_set<UOp> wanted(inputs.begin(), inputs.end());
  UOpMap<UOp> gradients;
  const auto leads_on = [&](const TapeEntry& entry, size_t i) {
    return entry.flows_to(i) && gradients.contains(entry.definition.src(i));
  };
  for (const TapeEntry& entry : tape) {
    bool on_the_way = wanted.contains(entry.node);
    for (size_t i = 0; i < entry.definition.src().size(); ++i) on_the_way = on_the_way || leads_on(entry, i);
    if (on_the_way) gradients.emplace(entry.node, UOp());
  }
  if (gradients.empty()) return gradients;

  gradients[loss] = ir::expand(ir::constant_like(loss, 1), loss.shape());
  UOpMap<Device> devices = {{loss, device}};
  for (auto entry = tape.rbegin(); entry != tape.rend(); ++entry) {
    if (!devices.contains(entry->node)) continue;
    const Backward step{entry->node, entry->definition, gradients.at(entry->node), devices.at(entry->node)};
    for (size_t i = 0; i < step.definition.src().size(); ++i) {
      const UOp term = leads_on(*entry, i) ? gradient_of_source(step, i) : UOp();
      if (!term) continue;
      const UOp& source = step.definition.src(i);
      UOp& total = gradients.at(source);
      total = total ? ir::operator+(total, term) : term;
      devices[source] = step.definition.is(Op::Copy) ? step.definition.arg<Device>() : step.device;
    }
  }
  return gradients;
}

void check_separate(const Call& call, const Tensor& x) {
  if (x.impl().window.may_overlap()) {
    call.fail("the elements of ", describe(x), " with strides ", describe(x.impl().window.strides),
              " may overlap, so they have no gradients of their own; use a clone() of it");
  }
}

}  // namespace

Tensors grad(const Tensor& loss, const Tensors& inputs, const GradOptions& options) {
  Call call("grad");
  const Device device = call.take_concrete(loss).base->place().device;
  if (loss.numel() != 1) call.fail("the loss ", describe(loss), " must have one element; sum it first");
  UOps leaves;
  for (const Tensor& x : inputs) {
    if (!leaves.emplace_back(Call("grad").take_concrete(x).base->value()).requires_grad()) {
      call.fail("input ", leaves.size() - 1, ", ", describe(x),
                ", does not require grad; call requires_grad_() on it before computing the loss");
    }
    check_separate(call, x);
  }

  const UOpMap<UOp> gradients = backpropagate(call.value(loss), device, leaves);
  Tensors results;
  for (const Tensor& x : inputs) {
    const auto found = gradients.find(leaves[results.size()]);
    if (found == gradients.end() && x.numel() > 0 && !options.materialize_grads) {
      call.fail("the loss does not depend on input ", results.size(), ", ", describe(x),
                ": it is unused or detached, or was marked or assigned to later; materialize_grads gives it zeros");
    }
    const api::Window& window = x.impl().window;
    const UOp value = found != gradients.end() && found->second
                          ? ir::view(found->second, window.shape, {window.strides, window.offset})
                          : api::copy_of(ir::expand(ir::constant(0, x.dtype()), window.shape));
    results.push_back(Call("grad", x.device()).result(value));
  }
  return results;
}

Tensor detach(const Tensor& x) {
  Call call("detach");
  const Tensor::Impl& impl = call.take_concrete(x);
  const UOp value = call.stored_value(x);
  return call.result(UOp(Op::Detach, value.dtype(), value.shape(), {value}), impl.window.shape, impl.dtype);
}

Tensor Tensor::detach() const { return onepass::detach(*this); }

bool Tensor::requires_grad() const { return impl().base->value().requires_grad(); }

Tensor Tensor::requires_grad_(bool required) const {
  Call call("requires_grad_");
  const Impl& x = call.take_concrete(*this);
  if (required && !is_float(x.dtype)) call.fail("cannot take ", describe(*this), "; only floats have gradients");
  if (required && !requires_grad()) check_separate(call, *this);
  if (!x.base->mark(required) && !required) {
    call.fail(describe(*this), " is computed from a tensor that requires grad; use detach()");
  }
  return *this;
}

}  // namespace onepass
