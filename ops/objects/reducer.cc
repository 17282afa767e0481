#include "ops/objects/reducer.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>

#include "ops/internal/call.h"
#include "ops/internal/reducer_combiner.h"
#include "ops/objects/laws.h"
#include "uop/walk.h"

namespace onepass {

using api::Call;
using api::describe;
using api::Window;

namespace {

/// One run of a user's function on stand-ins.
class Trace {
 public:
  explicit Trace(const std::string& name) : call_(name.c_str()), place_{.trace = ++count} {}

  Tensors stand_ins(const UOps& params) {
    Tensors tensors;
    for (const UOp& param : params)
      call_.take(tensors.emplace_back(api::make_tensor(place_, param, param.dtype(), {})));
    return tensors;
  }

  /// What the function returned.
  UOps values(const Tensors& state) {
    if (state.empty()) call_.fail("a function of the reducer returns no values");
    UOps members;
    for (const Tensor& member : state) members.push_back(call_.value(member));
    return members;
  }

 private:
  static inline std::atomic<uint64_t> count = 0;

  Call call_;
  api::Place place_;
};

/// Refuses a summary that still differs from element to element.
void check_folded(const std::string& name, const UOps& summary) {
  for (const UOp& u : toposort(summary, [](const UOp& u) { return u.is(Op::Reduce); })) {
    if (u.is(Op::Param)) {
      fail<ValueError>(name, ": summarise returns tile[", u.arg<arg::Id>().value,
                       "] unfolded; pass it through sum, amax, amin or fold");
    }
  }
}

}  // namespace

struct Reducer::Impl {
  struct Traced {
    CombinerPtr combiner;
    bool depends_on_order;
  };

  /// The combiner for states of the sources' dtypes.
  Traced traced_for(const UOps& sources) {
    std::vector<DType> dtypes;
    for (const UOp& source : sources) dtypes.push_back(source.dtype());
    std::unique_lock lock(mutex);
    if (const auto found = traced.find(dtypes); found != traced.end()) return found->second;
    lock.unlock();
    const CombinerPtr combiner = trace(dtypes);
    Traced made{combiner, api::depends_on_order(*combiner)};
    lock.lock();
    return traced.emplace(std::move(dtypes), std::move(made)).first->second;
  }

  void check_count(const Call& call, const char* what, size_t count) const {
    if (count != identity.size())
      call.fail("the state of '", name, "' has ", identity.size(), " members, but there are ", count, " ", what);
  }

  [[nodiscard]] UOp identity_in(size_t member, DType dtype) const {
    const Scalar& value = identity[member];
    if (std::isinf(value.real())) return ir::literal(value.real() < 0 ? lowest_of(dtype) : highest_of(dtype), dtype);
    Call(name.c_str()).check_fits(value, dtype);
    return ir::literal(api::bits_of(value, dtype), dtype);
  }

  [[nodiscard]] CombinerPtr trace(const std::vector<DType>& dtypes) const {
    UOps start;
    for (const DType dtype : dtypes) start.push_back(identity_in(start.size(), dtype));
    UOps as_written;
    const auto traced_combine = [&](const UOps& left, const UOps& right) {
      for (const UOps* state : {&left, &right}) {
        for (const UOp& member : *state) member.mark(is_float(member.dtype()));
      }
      Trace run(name);
      return as_written = run.values(combine(run.stand_ins(left), run.stand_ins(right)));
    };
    const auto traced_summarise = [&](const UOps& element) {
      Trace run(name);
      return summarise ? run.values(summarise(Tile(run.stand_ins(element)))) : UOps{};
    };
    const auto combiner = std::make_shared<Combiner>(*Combiner::make(name, start, traced_combine, traced_summarise));
    combiner->as_written = std::move(as_written);
    check_folded(name, combiner->summarise);
    return api::safe_at_identity(combiner);
  }

  std::string name;
  std::vector<Scalar> identity;
  Combine combine;
  Summarise summarise;
  std::mutex mutex;
  std::map<std::vector<DType>, Traced> traced;
};

namespace {

/// A call that applies a Reducer to sources. Its states are in the dtypes that they are carried in.
class Folding : public Call {
 public:
  Folding(const char* name, const Tensors& sources, const Reducer& reducer, const std::optional<Tensor>& condition)
      : Call(name), sources_(sources), reducer_(reducer.impl()) {
    reducer_.check_count(*this, "sources", sources.size());
    std::vector<const Tensor*> tensors;
    for (const Tensor& source : sources) tensors.push_back(&source);
    if (condition) tensors.push_back(&*condition);
    const Dims shape = broadcast(tensors);
    like_ = view(sources[0], sources[0].impl().window.expanded(shape));

    for (const Tensor& source : sources) elements_.push_back(ir::cast(value(source), compute_type(source.dtype())));
    traced_ = reducer_.traced_for(elements_);
    if (condition && condition->dtype() != DType::Bool)
      fail<DTypeError>("the condition is ", describe(*condition), "; it must be bool");
    const UOp counts = condition ? value(*condition) : UOp();
    for (size_t i = 0; i < elements_.size(); ++i) {
      elements_[i] =
          ir::expand(counts ? ir::where(counts, elements_[i], combiner()->identity[i]) : elements_[i], shape);
    }
  }

  /// A tensor of the shape that the sources broadcast to.
  [[nodiscard]] const Tensor& like() const { return like_; }
  [[nodiscard]] const Dims& shape() const { return like_.impl().window.shape; }
  [[nodiscard]] const CombinerPtr& combiner() const { return traced_.combiner; }
  [[nodiscard]] bool depends_on_order() const { return traced_.depends_on_order; }
  /// The state of each single element.
  [[nodiscard]] const UOps& elements() const { return elements_; }

  /// `state` merged after `init`, whose members broadcast to the sources' shape with `axes` reduced.
  UOps after(const std::vector<Operand>& init, const UOps& state, AxisSet axes, bool keepdim) {
    if (init.empty()) return state;
    reducer_.check_count(*this, "init values", init.size());
    const Dims kept = ir::reduced_shape(shape(), axes);
    const Dims seen = keepdim ? kept : Window::row_major(kept).without(axes).shape;
    UOps first;
    for (const Operand& member : init) {
      const DType dtype = state[first.size()].dtype();
      if (const Tensor* x = member.tensor()) {
        const Window& window = take(*x).window;
        check_expands(*x, seen);
        first.push_back(ir::cast(value(*x, window.expanded(seen).reshaped(kept).value()), dtype));
      } else {
        check_fits(*member.scalar(), dtype);
        first.push_back(value(member, dtype));
      }
    }
    return spread((*combiner())(first, state), state[0].shape());
  }

  /// `state` broadcast to `shape`, each member a node of its own.
  static UOps spread(UOps state, const Dims& shape) {
    for (UOp& member : state) member = ir::view(member, shape, {ir::broadcast_strides(member.shape(), shape)});
    return state;
  }

  /// The members of `state` in their sources' dtypes, without the axes `dropped`.
  [[nodiscard]] Tensors results(const UOps& state, AxisSet dropped = 0) const {
    Tensors tensors;
    for (const UOp& member : state) {
      tensors.push_back(reduced_result(ir::cast(member, sources_[tensors.size()].dtype()), dropped, false));
    }
    return tensors;
  }

 private:
  const Tensors& sources_;
  Reducer::Impl& reducer_;
  Tensor like_;
  Reducer::Impl::Traced traced_;
  UOps elements_;
};

UOps flipped(UOps state, AxisSet axes) {
  for (UOp& member : state) member = Window::row_major(member.shape()).flipped(axes).apply(member);
  return state;
}

Tensor fold_tile(const char* name, const Tensor& member, const Tensor& x, Op op, Op on_bools) {
  Call call(name);
  call.take(member);
  UOp value = call.value(x);
  if (value.dtype() == DType::Bool && on_bools == Op::Add) value = ir::cast(value, DType::Int64);
  const UOp folded =
      ir::reduce(value.dtype() == DType::Bool ? on_bools : op, ir::cast(value, compute_type(value.dtype())));
  return call.result(ir::cast(folded, value.dtype()));
}

}  // namespace

Reducer::Reducer(std::string name, std::vector<Scalar> identity, Combine combine, Summarise summarise)
    : impl_(new Impl{std::move(name), std::move(identity), std::move(combine), std::move(summarise)}) {
  if (impl_->identity.empty())
    fail<ValueError>("Reducer: the identity of '", impl_->name, "' is empty; give a value for each member");
  if (!impl_->combine) fail<ValueError>("Reducer: '", impl_->name, "' has no combine function");
}

const Tensor& Reducer::Tile::operator[](size_t i) const {
  if (i >= size()) fail<IndexError>("tile: there is no member ", i, " in a state of ", size());
  return element_[i];
}

Tensor Reducer::Tile::sum(const Tensor& x) const { return fold_tile("tile.sum", (*this)[0], x, Op::Add, Op::Add); }
Tensor Reducer::Tile::amax(const Tensor& x) const { return fold_tile("tile.amax", (*this)[0], x, Op::Max, Op::Or); }
Tensor Reducer::Tile::amin(const Tensor& x) const { return fold_tile("tile.amin", (*this)[0], x, Op::Min, Op::And); }

Tensors Reducer::Tile::fold(const Reducer& reducer, const Tensors& sources) const {
  Folding call("tile.fold", sources, reducer, std::nullopt);
  call.take((*this)[0]);
  return call.results(ir::reduce(call.combiner(), call.elements()));
}

CombinerPtr api::combiner_for(const Call& call, const Reducer& reducer, const UOps& elements) {
  reducer.impl().check_count(call, "sources", elements.size());
  return reducer.impl().traced_for(elements).combiner;
}

Tensors reduce(const Tensors& sources, const Reducer& reducer, const ReduceOptions& options) {
  Folding call("reduce", sources, reducer, options.condition);
  const AxisSet axes = call.reduced_axes(call.like(), options.dim);
  const UOps state = call.like().numel() == 0
                         ? Folding::spread(call.combiner()->identity, ir::reduced_shape(call.shape(), axes))
                         : ir::reduce_axes(call.depends_on_order() ? call.combiner()->in_order() : call.combiner(),
                                           call.elements(), axes);
  return call.results(call.after(options.init, state, axes, options.keepdim), options.keepdim ? 0 : axes);
}

Tensors scan(const Tensors& sources, const Reducer& reducer, const ScanOptions& options) {
  Folding call("scan", sources, reducer, options.condition);
  const AxisSet axis = call.named_axes(call.like(), options.dim);
  const AxisSet reversed = options.reverse ? axis : 0;
  UOps state;
  if (call.like().numel() == 0 || axis == 0) {
    state = Folding::spread(options.exclusive ? call.combiner()->identity : call.elements(), call.shape());
  } else {
    state =
        flipped(ir::scan_axis(call.combiner(), flipped(call.elements(), reversed), axis, options.exclusive), reversed);
  }
  return call.results(call.after(options.init, state, axis, false));
}

}  // namespace onepass
