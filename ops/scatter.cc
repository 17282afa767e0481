#include "ops/scatter.h"

#include "device/runtime.h"
#include "ops/indexing.h"
#include "ops/internal/checked_index.h"
#include "ops/internal/reducer_combiner.h"
#include "ops/subscript.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/scatter.h"
#include "rewrite/tensor/segments.h"

namespace onepass {

using api::Call;
using api::copy_of;
using api::describe;
using api::Window;
using namespace ir;

namespace {

/// A reduction that users name.
struct NamedReduction {
  std::string_view name;
  Op op;
  bool is_mean = false;
};
constexpr NamedReduction kSum{"sum", Op::Add};

NamedReduction reduction_named(const Call& call, std::string_view name) {
  for (const NamedReduction& known :
       {kSum, {"prod", Op::Mul}, {"mean", Op::Add, true}, {"amax", Op::Max}, {"amin", Op::Min}}) {
    if (known.name == name) return known;
  }
  if (name == "max" || name == "min") return {name, name == "max" ? Op::Max : Op::Min};
  call.fail("there is no reduction '", std::string(name), "'; use sum, prod, mean, amax or amin");
}

/// Narrow integers wrap alike in a wider type, and bools stay nonzero.
DType accumulator_of(DType dtype) {
  return !is_float(dtype) && size_of(dtype) < 4 ? DType::Int32 : compute_type(dtype);
}

/// Which result each element along an axis belongs to.
struct Groups {
  int axis;
  int64_t size;
  UOp key;
  /// If set, the groups are these segments, and the elements for which `inside` does not hold are in none.
  UOp offsets;
  UOp inside;

  [[nodiscard]] UOp fold(Op op, const UOp& x) const {
    const CombinerPtr combiner = Combiner::of(op, x.dtype());
    if (!offsets) return reduce_by_key(combiner, {x}, key, axis, size)[0];
    UOp folded = copy_of(reduce_segments(*combiner, {x}, {axis, offsets})[0]);
    if (x.requires_grad())
      folded.differentiate_as(
          reduce_by_key(combiner, {ir::where(inside, x, combiner->identity[0])}, key, axis, size)[0]);
    return folded;
  }

  [[nodiscard]] UOp counts() const {
    if (offsets) return sliced(offsets, axis, 1, size) - sliced(offsets, axis, 0, size);
    return fold(Op::Add, ir::expand(constant(1, position_type(key.shape()[axis])), key.shape()));
  }

  /// `y`, the extremes of `x` and of `base` if there is one, with a gradient that equal extremes share.
  [[nodiscard]] UOp shared_by_ties(const UOp& y, const UOp& x, const UOp& base) const {
    UOp same = copy_of(y);
    if (!y.requires_grad()) return same;
    const UOp is_extreme = cast(equal(x, ir::gather(y, key, axis)), x.dtype());
    UOp sum = fold(Op::Add, x * is_extreme);
    UOp ties = fold(Op::Add, is_extreme);
    if (base) {
      sum = sum + base * cast(equal(base, y), x.dtype());
      ties = ties + cast(equal(base, y), x.dtype());
    }
    same.differentiate_as(sum / ties);
    return same;
  }
};

/// Integers round down.
UOp mean_of(const UOp& sum, const UOp& count) {
  const UOp divisor = cast(count, sum.dtype());
  const UOp quotient = sum / divisor;
  return is_float(sum.dtype()) ? quotient : quotient - cast(less(sum % divisor, constant_like(sum, 0)), sum.dtype());
}

/// `base` with the elements of `x` merged into it.
UOp merged_into(const UOp& base, const UOp& x, const Groups& groups, const NamedReduction& how, bool include_self) {
  const UOp own = cast(base, accumulator_of(base.dtype()));
  const UOp terms = cast(x, own.dtype());
  UOp y = groups.fold(how.op, terms);
  if (include_self) y = elementwise(how.op, {own, y});
  if (how.is_mean) {
    const UOp count = groups.counts();
    const UOp one = constant_like(count, 1);
    y = mean_of(y, include_self ? count + one : ir::max(count, one));
  }
  // As in PyTorch, an element of the base that equals the extreme counts as a tie even if it is left out.
  if (how.op == Op::Max || how.op == Op::Min)
    y = groups.shared_by_ties(y, terms, include_self ? own : UOp(Op::Detach, own.dtype(), own.shape(), {own}));
  y = cast(y, base.dtype());
  return include_self ? y : ir::where(cast(groups.counts(), DType::Bool), y, base);
}

/// `x`, to which nothing is written. The gradient of `unused` is zeros.
Tensor unchanged_by(Call& call, const Tensor& x, const Operand& unused) {
  const UOp value = call.value(x);
  const UOp same = copy_of(value);
  if (const Tensor* source = unused.tensor(); source != nullptr && source->requires_grad())
    same.differentiate_as(value + api::filled(value.shape(), constant_like(value, 0), {call.value(*source)}));
  return call.result(same);
}

void check_same_dtype(const Call& call, const Tensor& x, const Tensor& source) {
  if (source.dtype() != x.dtype())
    call.fail<DTypeError>("the source ", describe(source), " must have the dtype of ", describe(x));
}

/// Builds the result from the base, the elements that go to it, and their groups.
using Merge = absl::FunctionRef<UOp(const UOp& base, const UOp& x, const Groups& groups)>;

Tensor scatter_with(Call call, const Tensor& x, int64_t dim, const Tensor& index, const Operand& src, Merge merge) {
  const Window whole = api::with_an_axis(call.take(x).window);
  const Window at = api::with_an_axis(call.take(index).window);
  const int axis = call.axis(x, dim);
  const Tensor* source = src.tensor();
  Window from = source != nullptr ? api::with_an_axis(call.take(*source).window) : at;
  if (source != nullptr && !src.is_number()) check_same_dtype(call, x, *source);
  if (source == nullptr) call.check_fits(*src.scalar(), x.dtype());
  if (index.numel() == 0) return unchanged_by(call, x, src);

  api::check_index_type(call, index.dtype());
  if (at.shape.size() != whole.shape.size())
    call.fail("the index ", describe(index), " must have the rank of ", describe(x));
  if (!src.is_number() && !std::ranges::equal(at.shape, from.shape, std::less_equal()))
    call.fail("the source ", describe(*source), " must have the rank of the index ", describe(index),
              ", and be no smaller");
  for (int other = 0; other < x.rank(); ++other) {
    const int64_t rest = whole.shape[other] - at.shape[other];
    if (other == axis || rest == 0) continue;
    if (rest < 0) call.fail("the index ", describe(index), " is larger than ", describe(x), " on axis ", other);
    const Tensor corner = scatter_with(Call(call.name()), x.narrow(other, 0, at.shape[other]), dim, index, src, merge);
    return cat({corner, x.narrow(other, at.shape[other], rest)}, other);
  }

  from.shape = at.shape;
  const UOp elements = src.is_number() ? ir::expand(call.value(src, x.dtype()), at.shape) : call.value(*source, from);
  const int64_t size = whole.shape[axis];
  const UOp key =
      api::checked_index(call, call.value(index, api::without_repeats(at, axis)), axis, size, arg::Fault::Scatter);
  return call.result(merge(call.value(x, whole), elements, {axis, size, key}), x.impl().window.shape, x.dtype());
}

Tensor scatter_reducing(Call call, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src,
                        const NamedReduction& how, bool include_self) {
  return scatter_with(std::move(call), x, dim, index, src,
                      [&](const UOp& base, const UOp& elements, const Groups& groups) {
                        return merged_into(base, elements, groups, how, include_self);
                      });
}

/// The segments of `like` along `dim`. Their offsets are checked, and then made harmless.
Groups segments_of(Call& call, const Tensor& like, int64_t dim, const Tensor& offsets) {
  const Dims& shape = call.take(like).window.shape;
  const Dims& given = call.take(offsets).window.shape;
  if (shape.empty()) call.fail(describe(like), " has no axis to cut into segments");
  const int axis = call.axis(like, dim);
  api::check_index_type(call, offsets.dtype());
  const bool is_batched = std::ssize(given) == axis + 1 && std::equal(given.begin(), given.end() - 1, shape.begin());
  if ((given.size() != 1 && !is_batched) || given.back() == 0) {
    call.fail("the offsets ", describe(offsets),
              " must be a vector that is not empty, or one for each position before axis ", dim, " of ",
              describe(like));
  }
  const int64_t length = shape[axis];
  const int64_t count = given.back() - 1;
  call.check_shape(resized(shape, axis, count), like.dtype());
  if (count == 0 || product(shape) == 0) return {axis, count};

  Dims along(shape.size(), 1);
  std::ranges::copy(given, along.begin() + axis + 1 - std::ssize(given));
  const UOp asked = reshaped(call.value(offsets, DType::Int64), along);
  const UOp before = ir::max(shift(asked, axis, 1, count + 1), constant_like(asked, 0));
  const UOp checked =
      api::checked_index(asked, before, api::integer(length, DType::Int64), length, arg::Fault::Offsets);
  const UOp bounds = stored(clamped(checked, length + 1));

  const UOp position = cast(positions(shape.size(), axis, length), bounds.dtype());
  const UOp inside = less_equal(sliced(bounds, axis, 0, 1), position) & less(position, sliced(bounds, axis, count, 1));
  const UOp key = count_below(sliced(bounds, axis, 1, count), position + constant_like(position, 1), axis);
  return {axis, count, key, bounds, inside};
}

/// The states of segments as the last of a segmented scan, which has a derivative for any combiner.
UOps ends_of_scan(const Combiner& combiner, UOps elements, const Groups& segments) {
  const auto& [axis, count, key, offsets, inside] = segments;
  const Dims shape = elements[0].shape();
  const UOp starts =
      equal(ir::gather(offsets, key, axis), cast(positions(shape.size(), axis, shape[axis]), offsets.dtype()));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = ir::where(inside, elements[i], combiner.identity[i]);
  elements.insert(elements.begin(), ir::expand(starts, shape));
  const UOps scans = scan_axis(segmented(combiner), elements, api::axis_bit(axis));
  const UOp last = sliced(offsets, axis, 1, count) - constant_like(offsets, 1);
  UOps states;
  for (const UOp& nothing : combiner.identity)
    states.push_back(
        ir::where(cast(segments.counts(), DType::Bool), ir::gather(scans[states.size() + 1], last, axis), nothing));
  return states;
}

}  // namespace

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Operand& src) {
  return scatter_with(Call("scatter"), x, dim, index, src,
                      [](const UOp& base, const UOp& elements, const Groups& groups) {
                        return scattered(base, elements, groups.key, groups.axis);
                      });
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src) {
  return scatter_reducing(Call("scatter_add"), x, dim, index, src, kSum, true);
}

Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce,
                      bool include_self) {
  const Call call("scatter_reduce");
  return scatter_reducing(Call(call.name()), x, dim, index, src, reduction_named(call, reduce), include_self);
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha) {
  Call call("index_add");
  const Window whole = api::with_an_axis(call.take(x).window);
  const Window from = api::with_an_axis(call.take(source).window);
  const int axis = call.axis(x, dim);
  api::check_index_type(call, call.take(index).dtype);
  check_same_dtype(call, x, source);
  call.check_fits(alpha, x.dtype());
  if (index.rank() > 1) call.fail("the index ", describe(index), " must have at most one axis");
  if (from.shape != resized(whole.shape, axis, index.numel())) {
    call.fail("the source ", describe(source), " must have the shape of ", describe(x), ", except for the ",
              index.numel(), " slices along axis ", dim, " that the index names");
  }
  if (source.numel() == 0) return unchanged_by(call, x, source);

  const UOp list = reshaped(call.value(index), resized(Dims(whole.shape.size(), 1), axis, index.numel()));
  const int64_t size = whole.shape[axis];
  UOp terms = cast(call.value(source, from), accumulator_of(x.dtype()));
  if (alpha.real() != 1) terms = terms * call.value(alpha, terms.dtype());
  const Groups groups{axis, size, api::checked_index(call, list, axis, size, arg::Fault::IndexAdd)};
  return call.result(merged_into(call.value(x, whole), terms, groups, kSum, true), x.impl().window.shape, x.dtype());
}

Tensor bincount(const Tensor& x, const std::optional<Tensor>& weights, int64_t minlength) {
  Call call("bincount");
  if (!is_integer(call.take(x).dtype)) call.fail<DTypeError>("cannot count ", describe(x), "; it must hold integers");
  if (x.rank() != 1) call.fail(describe(x), " must have one axis");
  if (weights && call.take(*weights).shape != x.shape())
    call.fail("the weights ", describe(*weights), " must have the shape of ", describe(x));
  if (minlength < 0) call.fail("minlength is ", minlength, "; it cannot be negative");
  const DType dtype = !weights || x.numel() == 0           ? DType::Int64
                      : weights->dtype() == DType::Float32 ? DType::Float32
                                                           : DType::Float64;

  int64_t size = minlength;
  if (x.numel() > 0 && api::TraceScope::current() == 0 && !runtime_of(x.device()).is_capturing()) {
    size = std::max(size, std::clamp<int64_t>(x.amax().item<int64_t>(), 0, api::kMaxElements) + 1);
  } else if (x.numel() > 0 && minlength == 0) {
    call.fail("a traced function cannot read the greatest value; give minlength, which is then the result's size");
  }
  call.check_shape({size}, dtype);
  if (x.numel() == 0) return call.result(ir::expand(constant(0, dtype), {size}));

  const UOp values = call.value(x, size_of(x.dtype()) < 4 ? DType::Int32 : x.dtype());
  const Groups groups{0, size, api::checked_index(call, values, 0, size, arg::Fault::Bincount)};
  return call.result(weights ? groups.fold(Op::Add, call.value(*weights, dtype)) : cast(groups.counts(), dtype));
}

Tensor segment_reduce(const Tensor& x, std::string_view reduce, const Tensor& offsets, int64_t dim) {
  Call call("segment_reduce");
  const NamedReduction how = reduction_named(call, reduce);
  const Groups segments = segments_of(call, x, dim, offsets);
  if (how.is_mean && !is_float(x.dtype()))
    call.fail<DTypeError>("cannot take the mean of ", describe(x), "; use floats");
  const bool is_extreme = how.op == Op::Max || how.op == Op::Min;
  const DType exact = x.dtype() == DType::Bool ? DType::UInt8 : compute_type(x.dtype());
  const UOp terms = call.value(x, is_extreme ? exact : accumulator_of(x.dtype()));
  if (!segments.offsets) {
    const UOp nothing = how.is_mean ? constant_like(terms, NAN) : Combiner::of(how.op, terms.dtype())->identity[0];
    return call.result(
        cast(api::filled(resized(terms.shape(), segments.axis, segments.size), nothing, {terms}), x.dtype()));
  }
  UOp y = segments.fold(how.op, terms);
  if (how.is_mean) y = mean_of(y, segments.counts());
  if (is_extreme) y = segments.shared_by_ties(y, terms, {});
  return call.result(cast(y, x.dtype()));
}

Tensors segment_reduce(const Tensors& sources, const Reducer& reducer, const Tensor& offsets, int64_t dim) {
  Call call("segment_reduce");
  std::vector<const Tensor*> members;
  for (const Tensor& source : sources) members.push_back(&source);
  const Dims shape = call.broadcast(members);
  UOps elements;
  for (const Tensor& source : sources)
    elements.push_back(ir::expand(call.value(source, compute_type(source.dtype())), shape));
  const CombinerPtr combiner = api::combiner_for(call, reducer, elements);
  const Groups segments =
      segments_of(call, call.view(sources[0], sources[0].impl().window.expanded(shape)), dim, offsets);

  UOps states;
  if (segments.offsets) {
    states = reduce_segments(*combiner, elements, {segments.axis, segments.offsets});
  } else {
    for (const UOp& nothing : combiner->identity)
      states.push_back(api::filled(resized(shape, segments.axis, segments.size), nothing, {elements[states.size()]}));
  }
  const bool needs_proxies = segments.offsets && std::ranges::any_of(elements, &UOp::requires_grad);
  const UOps proxies = needs_proxies ? ends_of_scan(*combiner, elements, segments) : UOps();
  Tensors results;
  for (size_t i = 0; i < states.size(); ++i) {
    const UOp member = copy_of(states[i]);
    if (needs_proxies && proxies[i].requires_grad()) member.differentiate_as(proxies[i]);
    results.push_back(call.result(cast(member, sources[i].dtype())));
  }
  return results;
}

Tensor Tensor::scatter(int64_t dim, const Tensor& index, const Operand& src) const {
  return onepass::scatter(*this, dim, index, src);
}
Tensor Tensor::scatter_add(int64_t dim, const Tensor& index, const Tensor& src) const {
  return onepass::scatter_add(*this, dim, index, src);
}
Tensor Tensor::scatter_reduce(int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce,
                              bool include_self) const {
  return onepass::scatter_reduce(*this, dim, index, src, reduce, include_self);
}
Tensor Tensor::index_add(int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha) const {
  return onepass::index_add(*this, dim, index, source, alpha);
}
Tensor Tensor::index_put(const std::vector<std::optional<Tensor>>& indices, const Operand& values,
                         bool accumulate) const {
  return onepass::index_put(*this, indices, values, accumulate);
}
Tensor Tensor::bincount(const std::optional<Tensor>& weights, int64_t minlength) const {
  return onepass::bincount(*this, weights, minlength);
}

}  // namespace onepass
