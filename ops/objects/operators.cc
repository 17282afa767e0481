#include "ops/objects/operators.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/internal/call.h"
#include "ops/objects/dispatch.h"
#include "ops/reductions.h"

namespace onepass::ops {

using api::Call;
using api::DimForms;

namespace {

/// A function of reductions.h, by the arguments that it takes after `x`.
using WithDim = Tensor (*)(const Tensor&, const Axes&);
using WithKeepdim = Tensor (*)(const Tensor&, const Axes&, bool);
using WithCorrection = Tensor (*)(const Tensor&, const Axes&, double, bool);
using WithOrder = Tensor (*)(const Tensor&, double, const Axes&, bool, std::optional<DType>);
using WithTwoResults = std::pair<Tensor, Tensor> (*)(const Tensor&, const Axes&, double, bool);

struct Definition {
  const char* name;
  const char* key;
  std::variant<WithDim, WithKeepdim, WithCorrection, WithOrder, WithTwoResults> function;
  DimForms forms = DimForms::Any;
  bool takes_dtype = false;
  std::optional<double> only_ord = std::nullopt;
};

constexpr bool kTakesDtype = true;
constexpr auto kDefinitions = std::to_array<Definition>({
    {"SumFwdOp", "reduce", sum, DimForms::Any, kTakesDtype},
    {"MeanFwdOp", "reduce", mean, DimForms::Any, kTakesDtype},
    {"AmaxFwdOp", "reduce", amax},
    {"AminFwdOp", "reduce", amin},
    {"ProdFwdOp", "reduce", prod, DimForms::One, kTakesDtype},
    {"VarFwdOp", "reduce", var},
    {"StdFwdOp", "reduce", onepass::std},
    {"VarMeanFwdOp", "reduce", var_mean},
    {"ArgmaxFwdOp", "argreduce", argmax, DimForms::OneOrNone},
    {"ArgminFwdOp", "argreduce", argmin, DimForms::OneOrNone},
    {"SoftmaxFwdOp", "softmax_fwd", softmax, DimForms::OneOrNone, kTakesDtype},
    {"LogSoftmaxFwdOp", "softmax_fwd", log_softmax, DimForms::OneOrNone, kTakesDtype},
    {"LogSumExpFwdOp", "logsumexp_fwd", logsumexp, DimForms::AtLeastOne},
    {"VectorNormFwdOp", "vector_norm", vector_norm, DimForms::Any, kTakesDtype},
    {"L1NormFwdOp", "vector_norm", vector_norm, DimForms::Any, kTakesDtype, 1},
    {"L2NormFwdOp", "vector_norm", vector_norm, DimForms::Any, kTakesDtype, 2},
    {"InfNormFwdOp", "vector_norm", vector_norm, DimForms::Any, kTakesDtype, INFINITY},
    {"CumsumFwdOp", "cumulative_fwd", cumsum, DimForms::One, kTakesDtype},
    {"CumprodFwdOp", "cumulative_fwd", cumprod, DimForms::One, kTakesDtype},
    {"AllFwdOp", "logical_reduce", all},
    {"AnyFwdOp", "logical_reduce", any},
    {"CountNonzeroFwdOp", "logical_reduce", count_nonzero},
});

const Definition& definition_of(const std::string& name) {
  const auto* found = std::ranges::find(kDefinitions, name, &Definition::name);
  if (found == kDefinitions.end())
    fail<ValueError>("there is no operator '", name, "'; use a class name such as SumFwdOp");
  return *found;
}

/// Gives an argument its default, or refuses it if the operator has none because it does not take it.
template <class T>
void settle(const Call& call, const char* name, std::optional<T>& argument, bool taken, T fallback) {
  if (argument && !taken) call.fail<TypeError>("it takes no ", name);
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
  settle(call, "ord", arguments.ord, std::holds_alternative<WithOrder>(function), definition.only_ord.value_or(2));
  if (const auto ord = arguments.ord; ord && definition.only_ord && ord != definition.only_ord) {
    call.fail("ord is ", *ord, ", but it can only be ", *definition.only_ord);
  } else if (ord && ord != 1 && ord != 2 && ord != INFINITY) {
    call.fail("ord is ", *ord, ", but it can only be 1, 2 or inf; the function vector_norm takes any order");
  }
  if (arguments.dtype && !definition.takes_dtype) call.fail<TypeError>("it takes no dtype");
  return arguments;
}

/// Calls a function of reductions.h with the arguments that it takes.
struct Invoke {
  const Tensor& x;
  const Arguments& a;

  Tensors operator()(WithDim f) const {
    return {computed_in(a.dtype, x, [&](const Tensor& y) { return f(y, a.dim); })};
  }
  Tensors operator()(WithKeepdim f) const {
    return {computed_in(a.dtype, x, [&](const Tensor& y) { return f(y, a.dim, *a.keepdim); })};
  }
  Tensors operator()(WithOrder f) const { return {f(x, *a.ord, a.dim, *a.keepdim, a.dtype)}; }
  Tensors operator()(WithCorrection f) const { return {f(x, a.dim, *a.correction, *a.keepdim)}; }
  Tensors operator()(WithTwoResults f) const {
    const auto [first, second] = f(x, a.dim, *a.correction, *a.keepdim);
    return {first, second};
  }
};

/// A call on a lazy tensor, as the dispatcher sees it.
struct TensorCall {
  using Builder = ops::Builder;
  using Detector = ops::Detector;
  using Kernel = ops::Kernel;
  using Results = Tensors;

  [[nodiscard]] std::string device_name() const { return x.device().str(); }
  [[nodiscard]] bool is_accepted_by(const Detector& detector) const { return detector(x.device()); }
  [[nodiscard]] std::string signature() const { return api::describe(x) + " on " + device_name(); }
  [[nodiscard]] bool requires_grad() const { return builtin[0].requires_grad(); }
  [[nodiscard]] size_t check() const { return builtin.size(); }
  [[nodiscard]] Kernel build(const Builder& builder) const {
    return builder({x.device(), x.dtype(), x.shape()}, arguments);
  }

  [[nodiscard]] Tensors run_builtin() const {
    Tensors results = builtin;
    if (hint == arg::Hint{}) return results;
    for (Tensor& result : results) result = with_hint(Call(definition.name), result, hint);
    return results;
  }

  [[nodiscard]] Tensors run(const Kernel& kernel) const {
    Tensors results = kernel(x);
    std::erase_if(results, [](const Tensor& result) { return !result.defined(); });
    return results;
  }

  const Definition& definition;
  const Arguments& arguments;
  const arg::Hint& hint;
  const Tensor& x;
  /// These add only a node or two, and hold every target to the same errors and warnings.
  Tensors builtin = std::visit(Invoke{x, arguments}, definition.function);
};

using Targets = api::Targets<TensorCall>;

/// The one entry that a `kernel_map` may have, if it holds a `T`.
template <class T>
const T* entry_in(const Definition& definition, const KernelMap& kernel_map) {
  for (const auto& entry : kernel_map) api::check_kernel_key(definition.name, entry.first);
  return kernel_map.empty() ? nullptr : std::get_if<T>(&kernel_map.begin()->second);
}

arg::Hint hint_in(const Definition& definition, const Dispatch& dispatch) {
  const auto* layout = entry_in<RegisterLayout>(definition, dispatch.kernel_map);
  return layout != nullptr ? arg::Hint{.layout = *layout} : arg::Hint{.tune = dispatch.tune};
}

Targets::Builder replacement_in(const Definition& definition, const Dispatch& dispatch) {
  const auto* builder = entry_in<Builder>(definition, dispatch.kernel_map);
  if (builder != nullptr && *builder == nullptr)
    fail<ValueError>(definition.name, ": the builder in kernel_map is empty");
  return builder != nullptr ? std::make_shared<const Builder>(*builder) : nullptr;
}

}  // namespace

class Operator::Impl {
 public:
  Impl(const Definition& definition, Arguments arguments, const Dispatch& dispatch)
      : definition(definition),
        arguments(checked(definition, std::move(arguments))),
        hint(hint_in(definition, dispatch)),
        dispatcher(definition.name, dispatch.target, replacement_in(definition, dispatch)) {}

  const Definition& definition;
  const Arguments arguments;
  const arg::Hint hint;
  api::Dispatcher<TensorCall> dispatcher;
};

Operator::Operator(const std::string& name, Arguments arguments, const Dispatch& dispatch)
    : impl_(std::make_shared<Impl>(definition_of(name), std::move(arguments), dispatch)) {}

const char* Operator::name() const { return impl_->definition.name; }
const char* Operator::kernel_key() const { return impl_->definition.key; }
const Arguments& Operator::arguments() const { return impl_->arguments; }

std::optional<std::string> Operator::chosen_target() const { return impl_->dispatcher.chosen_target(); }

Tensors Operator::run(const Tensor& x) const {
  return impl_->dispatcher.serve({impl_->definition, impl_->arguments, impl_->hint, x});
}

void register_builder(const std::string& op, const std::string& target, Builder builder) {
  if (builder == nullptr) fail<ValueError>("register_builder: the function for target '", target, "' is empty");
  Targets::instance().add_builder(op, target, std::move(builder));
}

void register_detector(const std::string& target, Detector detector) {
  if (detector == nullptr) fail<ValueError>("register_detector: the function for target '", target, "' is empty");
  Targets::instance().add_detector(target, std::move(detector));
}

void unregister_target(const std::string& target) { Targets::instance().remove(target); }
std::vector<std::string> registered_targets() { return Targets::instance().names(); }
void set_default_target(const std::optional<std::string>& target) { Targets::instance().set_default(target); }
std::optional<std::string> default_target() { return Targets::instance().snapshot().default_target; }

}  // namespace onepass::ops

void onepass::api::check_kernel_key(const std::string& op, const std::string& key) {
  const char* own = ops::definition_of(op).key;
  if (key != own) fail<ValueError>(op, ": kernel_map has no key '", key, "'; use '", own, "'");
}
