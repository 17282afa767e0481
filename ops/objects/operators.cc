#include "ops/objects/operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "ops/internal/call.h"
#include "ops/objects/target_choice.h"
#include "ops/reductions.h"

namespace onepass::ops {

using api::Call;
using api::DimForms;

namespace {

/// A function of reductions.h, by the arguments that it takes after `x`.
using WithDim = Tensor (*)(const Tensor&, const Axes&);
using WithKeepdim = Tensor (*)(const Tensor&, const Axes&, bool);
using WithCorrection = Tensor (*)(const Tensor&, const Axes&, double, bool);
using WithTwoResults = std::pair<Tensor, Tensor> (*)(const Tensor&, const Axes&, double, bool);

struct Definition {
  const char* name;
  const char* key;
  std::variant<WithDim, WithKeepdim, WithCorrection, WithTwoResults> function;
  DimForms forms = DimForms::Any;
  std::optional<double> ord = std::nullopt;
};

constexpr std::array<Definition, 21> kDefinitions = {{
    {"SumFwdOp", "reduce", sum},
    {"MeanFwdOp", "reduce", mean},
    {"AmaxFwdOp", "reduce", amax},
    {"AminFwdOp", "reduce", amin},
    {"ProdFwdOp", "reduce", prod, DimForms::One},
    {"VarFwdOp", "reduce", var},
    {"StdFwdOp", "reduce", onepass::std},
    {"VarMeanFwdOp", "reduce", var_mean},
    {"ArgmaxFwdOp", "argreduce", argmax, DimForms::OneOrNone},
    {"ArgminFwdOp", "argreduce", argmin, DimForms::OneOrNone},
    {"SoftmaxFwdOp", "softmax_fwd", softmax, DimForms::OneOrNone},
    {"LogSoftmaxFwdOp", "softmax_fwd", log_softmax, DimForms::OneOrNone},
    {"LogSumExpFwdOp", "logsumexp_fwd", logsumexp, DimForms::AtLeastOne},
    {"L1NormFwdOp", "vector_norm", l1_norm, DimForms::Any, 1},
    {"L2NormFwdOp", "vector_norm", l2_norm, DimForms::Any, 2},
    {"InfNormFwdOp", "vector_norm", inf_norm, DimForms::Any, INFINITY},
    {"CumsumFwdOp", "cumulative_fwd", cumsum, DimForms::One},
    {"CumprodFwdOp", "cumulative_fwd", cumprod, DimForms::One},
    {"AllFwdOp", "logical_reduce", all},
    {"AnyFwdOp", "logical_reduce", any},
    {"CountNonzeroFwdOp", "logical_reduce", count_nonzero},
}};

const Definition& definition_of(const std::string& name) {
  const auto* found = std::ranges::find(kDefinitions, name, &Definition::name);
  if (found == kDefinitions.end()) fail("there is no operator '", name, "'; use a class name such as SumFwdOp");
  return *found;
}

/// Gives an argument its default, or refuses it if the operator has none because it does not take it.
template <class T>
void settle(const Call& call, const char* name, std::optional<T>& argument, bool taken, T fallback) {
  if (argument && !taken) call.fail("it takes no ", name);
  if (taken) argument = argument.value_or(fallback);
}

Arguments checked(const Definition& definition, Arguments arguments) {
  const Call call(definition.name);
  const auto& function = definition.function;
  const bool corrects =
      std::holds_alternative<WithCorrection>(function) || std::holds_alternative<WithTwoResults>(function);
  call.check_form(arguments.dim, definition.forms);
  settle(call, "keepdim", arguments.keepdim, !std::holds_alternative<WithDim>(function), false);
  settle(call, "correction", arguments.correction, corrects, 1.0);
  settle(call, "ord", arguments.ord, definition.ord.has_value(), definition.ord.value_or(0));
  if (arguments.ord != definition.ord) call.fail("ord is ", *arguments.ord, ", but it can only be ", *definition.ord);
  return arguments;
}

/// Calls a function of reductions.h with the arguments that it takes.
struct Invoke {
  const Tensor& x;
  const Arguments& a;

  Tensors operator()(WithDim f) const { return {f(x, a.dim)}; }
  Tensors operator()(WithKeepdim f) const { return {f(x, a.dim, *a.keepdim)}; }
  Tensors operator()(WithCorrection f) const { return {f(x, a.dim, *a.correction, *a.keepdim)}; }
  Tensors operator()(WithTwoResults f) const {
    const auto [first, second] = f(x, a.dim, *a.correction, *a.keepdim);
    return {first, second};
  }
};

}  // namespace

// Users' functions run outside the lock, so they may call the operator or wait for another thread that does.
class Operator::Impl {
 public:
  Impl(const Definition& definition, Arguments arguments, Dispatch dispatch)
      : definition(definition),
        arguments(checked(definition, std::move(arguments))),
        requested_(std::move(dispatch.target)),
        hint_{.tune = dispatch.tune} {
    for (auto& [key, entry] : dispatch.kernel_map) {
      if (key != definition.key)
        fail(definition.name, ": kernel_map has no key '", key, "'; use '", definition.key, "'");
      if (auto* builder = std::get_if<Builder>(&entry)) {
        if (*builder == nullptr) fail(definition.name, ": the builder in kernel_map is empty");
        replacement_ = std::move(*builder);
      } else {
        hint_ = {.layout = std::get<RegisterLayout>(entry)};
      }
    }
  }

  Tensors run(const Tensor& x) {
    // This adds only a node, and holds every target to the same errors and warnings.
    Tensors results = std::visit(Invoke{x, arguments}, definition.function);

    std::shared_ptr<const api::TargetChoice> choice = chosen();
    const bool first = choice == nullptr;
    if (first)
      choice = std::make_shared<api::TargetChoice>(api::choose_target(definition.name, requested_, x.device()));

    if (const Builder& builder = choice->builder != nullptr ? *choice->builder : replacement_) {
      if (results[0].requires_grad()) {
        fail(definition.name, ": ", api::describe(x),
             " requires grad, but an outside kernel has no gradient; pass x.detach(), or use the built-in kernels");
      }
      const size_t expected = results.size();
      results = (*kernel_for(x, choice->target, builder))(x);
      if (results.size() != expected || !std::ranges::all_of(results, &Tensor::defined)) {
        fail(definition.name, ": its outside kernel must return ", expected, " defined tensors");
      }
    } else if (hint_ != arg::Hint{}) {
      for (Tensor& result : results) result = with_hint(Call(definition.name), result, hint_);
    }

    if (first) {
      const std::lock_guard lock(mutex_);
      if (chosen_ == nullptr) chosen_ = choice;
    }
    return results;
  }

  std::shared_ptr<const api::TargetChoice> chosen() {
    const std::lock_guard lock(mutex_);
    return chosen_;
  }

  const Definition& definition;
  const Arguments arguments;

 private:
  /// The target is part of it, because a first call that failed may have built for another.
  using Key = std::tuple<std::string, Device::Kind, int, DType, Shape>;

  std::shared_ptr<const Kernel> kernel_for(const Tensor& x, const std::string& target, const Builder& builder) {
    const Device device = x.device();
    const Key key{target, device.kind, device.index, x.dtype(), x.shape()};
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
    }
    const auto kernel = std::make_shared<const Kernel>(builder({device, x.dtype(), x.shape()}, arguments));
    if (*kernel == nullptr) fail(definition.name, ": its builder returned no kernel for ", api::describe(x));
    const std::lock_guard lock(mutex_);
    return kernels_.emplace(key, kernel).first->second;
  }

  std::optional<std::string> requested_;
  arg::Hint hint_;
  Builder replacement_;

  std::mutex mutex_;
  std::shared_ptr<const api::TargetChoice> chosen_;
  std::map<Key, std::shared_ptr<const Kernel>> kernels_;
};

Operator::Operator(const std::string& name, Arguments arguments, Dispatch dispatch)
    : impl_(std::make_shared<Impl>(definition_of(name), std::move(arguments), std::move(dispatch))) {}

const char* Operator::name() const { return impl_->definition.name; }
const char* Operator::kernel_key() const { return impl_->definition.key; }
const Arguments& Operator::arguments() const { return impl_->arguments; }

std::optional<std::string> Operator::chosen_target() const {
  const auto choice = impl_->chosen();
  return choice == nullptr ? std::nullopt : std::optional(choice->target);
}

Tensors Operator::run(const Tensor& x) const { return impl_->run(x); }

}  // namespace onepass::ops
