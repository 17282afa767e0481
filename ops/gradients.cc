#include "ops/gradients.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <bit>

#include "engine/shared.h"
#include "ops/internal/call.h"
#include "ops/internal/patchwork.h"
#include "ops/internal/tape.h"
#include "ops/run.h"
#include "rewrite/tensor/derivatives.h"
#include "rewrite/tensor/fold_gradients.h"
#include "uop/walk.h"

namespace onepass {

using api::Call;
using api::describe;
using api::TapeEntry;

namespace {

using Claims = std::vector<std::shared_ptr<Claim>>;

/// The gradients at the nodes that lie between some outputs and some inputs.
class BackwardPass {
 public:
  BackwardPass(const UOps& outputs, const Claims& inputs) : tape_(api::tape_of(outputs)) {
    for (const auto& input : inputs) nodes_of_[input.get()];
    absl::flat_hash_set<const Past*> cuts;
    for (const TapeEntry& entry : tape_) {
      const auto input = nodes_of_.find(entry.claim.get());
      bool between = input != nodes_of_.end();
      if (between) input->second.push_back(entry.node);
      for (size_t i = 0; i < entry.definition.src().size(); ++i) between = between || leads_on(entry, i);
      if (between) totals_.emplace(entry.node, Total{.is_rounded = is_rounded_at(entry)});
      if (is_fold(entry.definition)) ++fold_of(entry.definition).waiting;
      if (entry.definition.is(Op::Mean)) means_.emplace(elements_of(entry.definition), entry.node);
      if (entry.freed != nullptr && cuts.insert(entry.freed.get()).second) {
        for (const auto& claim : entry.freed->claims) cut_off_.insert(claim.get());
      }
    }
  }

  [[nodiscard]] bool reaches(const Claim& input) const { return !nodes_of_.at(&input).empty(); }
  [[nodiscard]] bool is_batch_invariant() const {
    const std::lock_guard lock(engine::shared().graph);
    return std::ranges::any_of(tape_, [](const TapeEntry& e) { return e.definition.origin().is_batch_invariant; });
  }
  /// Whether a way to it leads through a tape that has been freed.
  [[nodiscard]] bool is_cut_off(const Claim& input) const { return cut_off_.contains(&input); }
  /// Null for zeros.
  [[nodiscard]] UOp gradient(const Claim& input) const {
    UOp sum;
    for (const UOp& u : nodes_of_.at(&input)) sum = plus(sum, gradient(u));
    return sum ? ir::cast(sum, nodes_of_.at(&input)[0].dtype()) : sum;
  }

  /// `is_derived` if `term` comes from a derivative's formula, and so may be looked into.
  void add(const UOp& u, UOp term, Device device, bool is_derived = false) {
    if (!term || !reaches(u)) return;
    Total& total = totals_.at(u);
    const bool is_new = sums_.note_gradient(term) && is_derived;
    if (total.is_rounded) term = ir::cast(term, u.dtype());
    const bool is_product = is_new && term.is(Op::Mul) && term.dtype() == DType::Float32 && !term.has_definition();
    UOp sum = total.sum && is_product ? ir::mulacc(term.src(0), term.src(1), ir::cast(total.sum, term.dtype()))
                                      : plus(total.sum, term);
    if (total.sum && total.sum.dtype() == term.dtype()) patchwork_.note_sum(sum, total.sum, term);
    if (total.sum) sums_.note_accumulation(sum, {ir::cast(total.sum, sum.dtype()), ir::cast(term, sum.dtype())});
    sums_.note_gradient(sum);
    total.sum = std::move(sum);
    total.device = device;
  }

  void run() {
    const std::lock_guard lock(engine::shared().graph);
    for (auto entry = tape_.rbegin(); entry != tape_.rend(); ++entry) {
      const UOp& definition = entry->definition;
      if (is_fold(definition)) pass_fold(*entry);
      if (is_fold(definition) || !gradient(entry->node)) continue;
      const Backward step{entry->node,
                          definition,
                          gradient(entry->node),
                          totals_.at(entry->node).device,
                          sums_,
                          mean_beside(definition)};
      const Device beneath = definition.is(Op::Copy) ? definition.arg<Device>() : step.device;
      for (size_t i = 0; i < definition.src().size(); ++i) {
        if (leads_on(*entry, i)) add(definition.src(i), term_of_source(step, i), beneath, /*is_derived=*/true);
      }
    }
    sums_.share_passes();
  }

 private:
  struct Total {
    UOp sum;
    Device device;
    bool is_rounded;
  };
  /// The members of one reduction or scan are differentiated together, once the last of them has its gradient.
  struct Fold {
    int waiting = 0;
    UOps gradients;
    Device device;
  };
  using Elements = std::pair<UOp, AxisSet>;

  static UOp plus(const UOp& a, const UOp& b) {
    if (!a || !b) return a ? a : b;
    const DType dtype = a.dtype() == b.dtype() ? a.dtype() : DType::Float32;
    return ir::operator+(ir::cast(a, dtype), ir::cast(b, dtype));
  }

  static bool is_fold(const UOp& u) { return u.is(Op::ReduceAxis) || u.is(Op::ScanAxis); }

  Fold& fold_of(const UOp& member) {
    arg::Reduction first = member.arg<arg::Reduction>();
    first.value_index = 0;
    Words key;
    append_label(key, member.op(), DType::Void, {}, 0, first);
    for (const UOp& source : member.src()) key.push_back(std::bit_cast<uintptr_t>(source.identity()));
    return folds_[key];
  }

  void pass_fold(const TapeEntry& entry) {
    const UOp& member = entry.definition;
    Fold& fold = fold_of(member);
    if (const UOp own = gradient(entry.node)) {
      fold.gradients.resize(member.src().size());
      UOp& sum = fold.gradients[member.arg<arg::Reduction>().value_index];
      sum = plus(sum, own);
      fold.device = totals_.at(entry.node).device;
    }
    if (--fold.waiting > 0 || fold.gradients.empty()) return;
    const UOps terms = gradients_of_fold(member, fold.gradients);
    for (size_t i = 0; i < terms.size(); ++i) {
      if (leads_on(entry, i)) add(member.src(i), terms[i], fold.device);
    }
  }

  static Elements elements_of(const UOp& composite) { return {composite.src(0), composite.arg<arg::Composite>().axes}; }

  [[nodiscard]] UOp mean_beside(const UOp& u) const {
    const auto found = u.is(Op::Var) || u.is(Op::Std) ? means_.find(elements_of(u)) : means_.end();
    return found == means_.end() ? UOp() : found->second;
  }

  /// The gradient of a 16-bit float stays in float32 along a chain of ops. It is rounded where it may be stored: where
  /// it is written to, or goes on to several sources of its own size.
  [[nodiscard]] bool is_rounded_at(const TapeEntry& entry) const {
    if (entry.definition.is(Op::Assign) || is_float8(entry.node.dtype())) return true;
    const UOps& sources = entry.definition.src();
    int ways = 0;
    for (size_t i = 0; i < sources.size(); ++i)
      ways += leads_on(entry, i) && sources[i].size() == entry.node.size() ? 1 : 0;
    return ways > 1;
  }

  /// `gradient_of_source`, except that what an Assign wrote gets no more than its own window's terms.
  UOp term_of_source(const Backward& step, size_t i) {
    const UOp& u = step.definition;
    const bool writes = u.is(Op::Assign) && u.src().size() == 2 && u.src(1).size() > 0;
    if (!writes && !u.is(Op::View)) return gradient_of_source(step, i);
    const auto& [strides, offset] = u.arg<arg::Strides>();
    const api::Window window{writes ? u.src(1).shape() : u.shape(), strides, offset};
    if (writes && i == 1) return patchwork_.read(step.gradient, window);
    UOp term = gradient_of_source(step, i);
    if (term && writes) patchwork_.note_cleared(term, step.gradient, window);
    if (term && !writes) patchwork_.note_placed(term, ir::cast(step.gradient, term.dtype()), window);
    return term;
  }

  [[nodiscard]] bool reaches(const UOp& u) const { return totals_.contains(u); }
  [[nodiscard]] UOp gradient(const UOp& u) const { return reaches(u) ? totals_.at(u).sum : UOp(); }
  [[nodiscard]] bool leads_on(const TapeEntry& entry, size_t i) const {
    return entry.flows_to(i) && reaches(entry.definition.src(i));
  }

  std::vector<TapeEntry> tape_;
  UOpMap<Total> totals_;
  api::Patchwork patchwork_;
  GradientSums sums_;
  absl::flat_hash_map<Words, Fold> folds_;
  absl::flat_hash_map<Elements, UOp> means_;
  absl::flat_hash_map<const Claim*, UOps> nodes_of_;  ///< For each input.
  absl::flat_hash_set<const Claim*> cut_off_;
};

void check_separate(const Call& call, const Tensor& x) {
  if (x.impl().window.may_overlap()) {
    call.fail("the elements of ", describe(x), " with strides ", describe(x.impl().window.strides),
              " may overlap, so they have no gradients of their own; use a clone() of it");
  }
}

}  // namespace

Tensors grad(const Tensor& loss, const Tensors& inputs, const GradOptions& options) {
  Call call("grad");
  call.take_concrete(loss);
  if (loss.numel() != 1) call.fail("the loss ", describe(loss), " must have one element; sum it first");
  const UOp one = ir::constant_like(call.value(loss), 1);
  return grad({loss}, inputs, {call.result(ir::expand(one, loss.impl().window.shape))}, options);
}

Tensors grad(const Tensors& outputs, const Tensors& inputs, const Tensors& grad_outputs, const GradOptions& options) {
  const Call call("grad");
  if (outputs.size() != grad_outputs.size()) {
    call.fail("there are ", outputs.size(), " outputs, but ", grad_outputs.size(), " grad_outputs");
  }
  UOps roots;
  UOps seeds;
  for (const Tensor& y : outputs) {
    Call both("grad");
    const Tensor& given = grad_outputs[roots.size()];
    if (both.take_concrete(y).dtype != both.take_concrete(given).dtype || y.shape() != given.shape()) {
      call.fail("output ", roots.size(), " is ", describe(y), ", so its gradient cannot be ", describe(given));
    }
    roots.push_back(both.value(y));
    seeds.push_back(both.value(given));
  }
  Claims leaves;
  for (const Tensor& x : inputs) {
    if (leaves.emplace_back(Call("grad").take_concrete(x).base->claim()) == nullptr) {
      call.fail("input ", leaves.size() - 1, ", ", describe(x),
                ", does not require grad; call requires_grad_() on it before computing the loss");
    }
    check_separate(call, x);
  }

  BackwardPass pass(roots, leaves);
  std::optional<BatchInvariant> like_forward;
  if (pass.is_batch_invariant()) like_forward.emplace();
  for (size_t i = 0; i < roots.size(); ++i) pass.add(roots[i], seeds[i], outputs[i].device());
  pass.run();

  Tensors results;
  for (const Tensor& x : inputs) {
    const Claim& leaf = *leaves[results.size()];
    if (pass.is_cut_off(leaf)) {
      call.fail("the way to input ", results.size(), ", ", describe(x),
                ", leads through a tensor that was assigned to ",
                "after an update, and has freed its autograd history; write y = y + x in place of y += x to keep it, ",
                "or detach() what is assigned");
    }
    if (!pass.reaches(leaf) && x.numel() > 0 && !options.materialize_grads) {
      call.fail("the loss does not depend on input ", results.size(), ", ", describe(x),
                ": it is unused or detached, or was marked or assigned to later; materialize_grads gives it zeros");
    }
    UOp whole = pass.gradient(leaf);
    if (!whole) {
      const UOp value = x.impl().base->value();
      whole = ir::expand(ir::constant_like(value, 0), value.shape());
    }
    const api::Window& window = x.impl().window;
    const UOp shown = ir::view(whole, window.shape, {window.strides, window.offset});
    shown.set_from_gradient();
    results.push_back(Call("grad", x.device()).result(shown));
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

bool Tensor::requires_grad() const { return impl().base->requires_grad(); }

Tensor Tensor::requires_grad_(bool required) const {
  Call call("requires_grad_");
  const Impl& x = call.take_concrete(*this);
  if (required && !is_float(x.dtype))
    call.fail<DTypeError>("cannot take ", describe(*this), "; only floats have gradients");
  if (required && !requires_grad()) check_separate(call, *this);
  if (!x.base->mark(required) && !required) {
    call.fail(describe(*this), " is computed from a tensor that requires grad; use detach()");
  }
  return *this;
}

}  // namespace onepass
