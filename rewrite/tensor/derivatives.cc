// The rules of reverse mode. They use only ops that have a rule themselves, so a gradient can be differentiated again.
// Where there is no derivative, as at a tie, they choose what PyTorch does.

#include "rewrite/tensor/derivatives.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "rewrite/tensor/along.h"
#include "rewrite/tensor/recurrence.h"
#include "rewrite/tensor/scatter.h"
#include "uop/build.h"
#include "uop/combiner.h"
#include "uop/fail.h"

namespace onepass {
namespace derivatives {
namespace {

using namespace ir;

/// y = op(a, b), and the gradient g of y.
struct Site {
  // Arithmetic on narrow floats is carried out in float32, and so starts from a `y` that has not been rounded.
  explicit Site(const Backward& step) : step(step), op(step.definition), y(step.node), g(step.gradient) {
    UOps sources = op.src();
    if (is_narrow_float(y.dtype()) && (is_elementwise(op.op()) || is_composite(op.op()))) {
      for (UOp& source : sources) source = cast(source, compute_type(source.dtype()));
      g = cast(g, DType::Float32);
      y = UOp(op.op(), DType::Float32, op.shape(), sources, op.arg());
    } else if (!op.is(Op::View) || op.size() < op.src(0).size()) {
      g = cast(g, y.dtype());
    }
    a = sources[0];
    if (sources.size() > 1) b = sources[1];
  }

  UOp operator()(double value) const { return constant_like(g, value); }
  [[nodiscard]] UOp zero_where(const UOp& condition, const UOp& x) const { return where(condition, (*this)(0), x); }
  [[nodiscard]] UOp is_zero(const UOp& x) const { return equal(x, (*this)(0)); }
  /// For a Div, and as approximately.
  [[nodiscard]] UOp over_divisor(const UOp& x) const { return op.is_fast() ? fast_div(x, b) : x / b; }
  /// 0 for NaN too.
  [[nodiscard]] UOp sign(const UOp& x) const {
    return cast(less((*this)(0), x), g.dtype()) - cast(less(x, (*this)(0)), g.dtype());
  }

  // For a composite.
  [[nodiscard]] AxisSet axes() const { return op.arg<arg::Composite>().axes; }
  [[nodiscard]] double parameter() const { return op.arg<arg::Composite>().parameter; }
  [[nodiscard]] double length() const { return static_cast<double>(reduced_size(a.shape(), axes())); }
  [[nodiscard]] UOp along(Op composite_op, const UOp& x) const { return composite(composite_op, x, axes(), x.dtype()); }
  /// The sum of what is linear in `g`.
  [[nodiscard]] UOp total(const UOp& x) const { return step.sums(x, axes()); }
  /// A number that depends on the length, and so is an argument of the kernel.
  [[nodiscard]] UOp count(double value) const { return scalar(encode(value, g.dtype()), g.dtype()); }

  const Backward& step;
  const UOp& op;
  UOp a, b, y, g;
};

/// An op, and the gradient of each of its sources before broadcasting is undone. One that is left out is zero.
struct Derivative {
  Op op;
  std::array<UOp (*)(const Site&), 3> partials;
};

UOp apply(Op op, const UOp& x) { return elementwise(op, {x}); }

UOp unchanged(const Site& s) { return s.g; }

/// A square has one term, not two.
bool is_square(const Site& s) {
  return s.op.src(0) == s.op.src(1) && s.step.node.flows_to(0) && s.step.node.flows_to(1);
}
UOp of_multiplier(const Site& s) { return is_square(s) ? s.g * s(2) * s.b : s.g * s.b; }
UOp of_multiplicand(const Site& s) { return is_square(s) ? UOp() : s.g * s.a; }

/// As in PyTorch on a GPU, a divisor that is one number becomes a factor.
UOp of_dividend(const Site& s) { return s.b.size() == 1 && s.g.size() > 1 ? s.g * (s(1) / s.b) : s.over_divisor(s.g); }

/// For the operand of a Max or a Min that loses where `loses` holds. A tie is split.
UOp unless(const UOp& loses, const Site& s) { return s.zero_where(loses, where(equal(s.a, s.b), s.g * s(0.5), s.g)); }

/// An exponent of 0 is not lowered: 1 / 0 would be masked here, but make the next derivative NaN.
UOp of_base(const Site& s) {
  const UOp is_flat = s.is_zero(s.b);
  return s.zero_where(is_flat, s.g * (s.b * elementwise(Op::Pow, {s.a, s.zero_where(is_flat, s.b - s(1))})));
}
UOp of_exponent(const Site& s) { return s.g * s.zero_where(s.is_zero(s.a) & less_equal(s(0), s.b), s.y * log(s.a)); }

/// The gradient in equal shares for the elements of a slice that are `chosen`.
UOp shared_by(const UOp& chosen, const Site& s) {
  return s.g / cast(composite(Op::CountNonzero, chosen, s.axes(), DType::Int64), s.g.dtype()) *
         cast(chosen, s.g.dtype());
}

/// The extreme is found anew: `a` may be computed again, by a sum in another order, and then miss a realized `y`.
UOp is_extreme(const UOp& a, const Site& s) {
  return equal(a, UOp(s.op.op(), s.y.dtype(), s.y.shape(), {s.a}, s.op.arg()));
}
UOp of_extreme(const Site& s) {
  return shared_by(s.parameter() == kNanIsExtreme ? is_extreme(s.a, s) | is_nan(s.a) : is_extreme(s.a, s), s);
}

UOp of_variance(const UOp& g, const Site& s) {
  UOp mean = s.along(Op::Mean, s.a);
  if (const UOp& known = s.step.mean; known && known.is(Op::Buffer) && known.dtype() == mean.dtype()) {
    const UOp proxy = std::exchange(mean, view(known, known.shape(), {contiguous_strides(known.shape())}));
    mean.differentiate_as(proxy);
  }
  return g * s.count(2 / std::max(0.0, s.length() - s.parameter())) * (s.a - mean);
}

UOp of_norm(const Site& s) {
  if (s.parameter() == 1) return s.g * s.sign(s.a);
  if (s.parameter() == 2) return s.g * s.zero_where(s.is_zero(s.y), s.a / s.y);
  return s.sign(s.a) * shared_by(is_extreme(abs(s.a), s) | is_nan(s.a), s);
}

// Products are never divided by an element, which may be zero. PyTorch does divide where it finds none, and so gives
// NaN for an element that is not finite.

UOp nan_unless_finite(const UOp& gradient, const UOp& is_divided, const Site& s) {
  return where(is_divided & ~is_finite(s.a), s(NAN), gradient);
}

/// Each element's predecessor along one axis.
UOp previous(const UOp& x, AxisSet axis, double first) {
  if (reduced_size(x.shape(), axis) == 1) return expand(constant_like(x, first), x.shape());
  return shift(x, std::countr_zero(axis), 1, reduced_size(x.shape(), axis), first);
}

UOp product_before(const UOp& x, const Site& s) { return s.along(Op::Cumprod, previous(x, s.axes(), 1)); }

UOp of_product(const Site& s) {
  const UOp exact = s.g * (product_before(s.a, s) * flipped(product_before(flipped(s.a, s.axes()), s), s.axes()));
  const auto every_axis = static_cast<AxisSet>((uint64_t{1} << s.a.shape().size()) - 1);
  return nan_unless_finite(exact, composite(Op::All, cast(s.a, DType::Bool), every_axis, DType::Bool), s);
}

/// h[i] = a[i + 1] * h[i + 1] + g[i].
UOp carried_back(const Site& s, AxisSet axis) {
  const UOps elements = {previous(flipped(s.a, axis), axis, 1), flipped(s.g, axis)};
  return flipped(scan_axis(combiners::recurrence(s.g.dtype()), elements, axis)[1], axis);
}

UOp of_running_product(const Site& s) {
  const UOp exact = product_before(s.a, s) * carried_back(s, s.axes());
  const UOp zeros = cast(s.is_zero(s.a), DType::Int64);
  const UOp follows_zero = less(zeros, s.along(Op::Cumsum, zeros));
  UOp gradient = s.zero_where(follows_zero, nan_unless_finite(exact, boolean(true), s));
  gradient.differentiate_as(exact);
  return gradient;
}

/// `x`, transposed or not, as an operand of a Matmul that also sums over the batch axes `folded`.
UOp operand(const UOp& x, bool is_left, bool transposed, AxisSet folded) {
  const size_t rank = x.shape().size();
  Dims shape = x.shape();
  Dims strides = contiguous_strides(shape);
  if (transposed) {
    std::swap(shape[rank - 2], shape[rank - 1]);
    std::swap(strides[rank - 2], strides[rank - 1]);
  }
  const size_t depth = is_left ? rank - 1 : rank - 2;
  Dims merged = reduced_shape(shape, folded);
  merged[depth] *= reduced_size(shape, folded);
  for (size_t axis = rank - 2; axis-- > 0;) {
    if (!has_axis(folded, axis)) continue;
    const int64_t stride = strides[axis];
    shape.insert(shape.begin() + depth, std::exchange(shape[axis], 1));
    strides.insert(strides.begin() + depth, stride);
  }
  return reshaped(view(x, shape, {strides}), merged);
}

/// The first `rank` axes of `shape` that `x` is broadcast along.
AxisSet broadcast_axes(const UOp& x, const Dims& shape, size_t rank) {
  const size_t added = shape.size() - x.shape().size();
  AxisSet axes = 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] != 1 && (axis < added || x.shape()[axis - added] == 1)) axes |= AxisSet{1} << axis;
  }
  return axes;
}

template <bool kOfLeft>
UOp of_factor(const Site& s) {
  const AxisSet folded = broadcast_axes(kOfLeft ? s.a : s.b, s.g.shape(), s.g.shape().size() - 2);
  UOp gradient = matmul(operand(kOfLeft ? s.g : s.a, true, !kOfLeft, folded),
                        operand(kOfLeft ? s.b : s.g, false, kOfLeft, folded));
  if (kOfLeft && folded == 0) s.step.sums.note_product(gradient, {s.a, s.y, s.g});
  return gradient;
}

UOp of_viewed(const Site& s) {
  UOp scattered = scatter(s.g, s.a.shape(), s.op.arg<arg::Strides>());
  if (s.op.size() < s.a.size() && start_of_rows(s.op))
    s.step.sums.note_slice(beneath_copies(scattered), {s.a, s.y, s.g});
  return scattered;
}

UOp of_gathered(const Site& s) {
  const auto axis = static_cast<int>(s.op.arg<arg::Id>().value);
  UOp scattered = scatter(s.g, s.b, axis, s.a.shape()[axis]);
  s.step.sums.note_scatter(scattered, {s.g, s.b, axis});
  return scattered;
}

/// A Sort is differentiated as (x, positions), Id of the axis: a Gather in which no position comes twice.
UOp of_sorted(const Site& s) {
  return scattered(expand(s(0), s.a.shape()), s.g, s.b, static_cast<int>(s.op.arg<arg::Id>().value));
}

/// Where an Assign writes: a view, and how many elements its start moves that by, if it has one.
std::pair<arg::Strides, UOp> destination(const UOp& assign) {
  arg::Strides window = assign.arg<arg::Strides>();
  if (assign.src().size() == 2) return {window, UOp()};
  const UOp step = scalar(encode(window.strides.back(), DType::Int64), DType::Int64);
  window.strides.pop_back();
  return {window, cast(assign.src(2), DType::Int64) * step};
}

UOp of_overwritten(const Site& s) {
  const auto [window, distance] = destination(s.op);
  const UOp written = scatter(expand(s(1), s.b.shape()), s.a.shape(), window);
  return where(s.is_zero(distance ? ahead(written, -distance) : written), s.g, s(0));
}

UOp of_written(const Site& s) {
  const auto [window, distance] = destination(s.op);
  return view(distance ? ahead(s.g, distance) : s.g, s.b.shape(), window);
}

using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using S = const Site&;

constexpr std::array kDerivatives = std::to_array<Derivative>({
    {Op::Cast, {unchanged}},
    {Op::Neg, {[](S s) { return -s.g; }}},
    {Op::Abs, {[](S s) { return s.g * s.sign(s.a); }}},
    {Op::Round, {}},
    {Op::Floor, {}},
    {Op::Ceil, {}},
    {Op::Trunc, {}},
    {Op::Exp, {[](S s) { return s.g * s.y; }}},
    {Op::Exp2, {[](S s) { return s.g * s.y * s(ln2); }}},
    {Op::Exp10, {[](S s) { return s.g * s.y * s(ln10); }}},
    {Op::Log, {[](S s) { return s.g / s.a; }}},
    {Op::Log2, {[](S s) { return s.g / (s.a * s(ln2)); }}},
    {Op::Log10, {[](S s) { return s.g / (s.a * s(ln10)); }}},
    {Op::Log1p, {[](S s) { return s.g / (s.a + s(1)); }}},
    {Op::Sin, {[](S s) { return s.g * apply(Op::Cos, s.a); }}},
    {Op::Cos, {[](S s) { return s.g * -apply(Op::Sin, s.a); }}},
    {Op::Tan, {[](S s) { return s.g * (s(1) + s.y * s.y); }}},
    {Op::Tanh, {[](S s) { return s.g * mulacc(-s.y, s.y, s(1)); }}},
    {Op::Sigmoid, {[](S s) { return s.g * mulacc(-s.y, s.y, s.y); }}},
    {Op::Erf, {[](S s) { return s.g * (s(2 * inv_sqrtpi) * apply(Op::Exp, -(s.a * s.a))); }}},
    {Op::Sqrt, {[](S s) { return s.g / (s(2) * s.y); }}},
    {Op::Rsqrt, {[](S s) { return s(-0.5) * s.g * (s.y * s.y * s.y); }}},
    {Op::Add, {unchanged, unchanged}},
    {Op::Sub, {unchanged, [](S s) { return -s.g; }}},
    {Op::Mul, {of_multiplier, of_multiplicand}},
    {Op::Div, {of_dividend, [](S s) { return -s.g * s.over_divisor(s.y); }}},
    {Op::Rem, {unchanged, [](S s) { return -s.g * apply(Op::Trunc, s.a / s.b); }}},
    {Op::Max, {[](S s) { return unless(less(s.a, s.b), s); }, [](S s) { return unless(less(s.b, s.a), s); }}},
    {Op::Min, {[](S s) { return unless(less(s.b, s.a), s); }, [](S s) { return unless(less(s.a, s.b), s); }}},
    {Op::Pow, {of_base, of_exponent}},
    {Op::Copysign, {[](S s) { return s.g * s.zero_where(s.is_zero(s.a), s.y / s.a); }}},
    {Op::MulAcc, {[](S s) { return s.g * s.b; }, [](S s) { return s.g * s.a; }, unchanged}},
    {Op::Where, {nullptr, [](S s) { return where(s.a, s.g, s(0)); }, [](S s) { return where(s.a, s(0), s.g); }}},

    {Op::Sum, {unchanged}},
    {Op::Mean, {[](S s) { return s.g / s.count(s.length()); }}},
    {Op::Prod, {of_product}},
    {Op::Amax, {of_extreme}},
    {Op::Amin, {of_extreme}},
    {Op::Var, {[](S s) { return of_variance(s.g, s); }}},
    {Op::Std, {[](S s) { return of_variance(s.zero_where(s.is_zero(s.y), s.g / (s(2) * s.y)), s); }}},
    {Op::Norm, {of_norm}},
    {Op::Logsumexp, {[](S s) { return s.g * fast_exp(s.a - s.y); }}},
    {Op::Softmax, {[](S s) { return s.y * (s.g - s.total(s.g * s.y)); }}},
    {Op::LogSoftmax, {[](S s) { return s.g - fast_exp(s.y) * s.total(s.g); }}},
    {Op::Cumsum, {[](S s) { return flipped(s.along(Op::Cumsum, flipped(s.g, s.axes())), s.axes()); }}},
    {Op::Cumprod, {of_running_product}},
    {Op::Matmul, {of_factor<true>, of_factor<false>}},

    {Op::View, {of_viewed}},
    {Op::Gather, {of_gathered}},
    {Op::Sort, {of_sorted}},
    {Op::Scatter,
     {[](S s) { return gradient_of_keyed(s.op, 0, s.g); }, [](S s) { return gradient_of_keyed(s.op, 1, s.g); }}},
    {Op::ReduceByKey, {[](S s) { return gradient_of_keyed(s.op, 0, s.g); }}},
    {Op::Assign, {of_overwritten, of_written}},
    {Op::Copy, {[](S s) { return UOp(Op::Copy, s.g.dtype(), s.g.shape(), {s.g}, s.step.device); }}},
    {Op::Pin, {unchanged}},
});

const Derivative& derivative_of(const UOp& u) {
  const auto* found = std::ranges::find(kDerivatives, u.op(), &Derivative::op);
  if (found == kDerivatives.end())
    fail("grad: ", name_of(u.op()), " has no derivative; detach what it takes, or write it with other ops");
  return *found;
}

}  // namespace
}  // namespace derivatives

UOp gradient_of_source(const Backward& step, size_t source) {
  const UOp& x = step.definition.src(source);
  const auto partial = derivatives::derivative_of(step.definition).partials[source];
  if (partial == nullptr || step.node.size() == 0 || x.size() == 0) return {};
  UOp gradient = partial(derivatives::Site(step));
  if (!gradient) return {};
  if (gradient.dtype() != x.dtype()) gradient = ir::cast(gradient, compute_type(x.dtype()));
  if (!is_elementwise(step.definition.op())) return ir::expand(gradient, x.shape());
  const AxisSet repeated = derivatives::broadcast_axes(x, gradient.shape(), gradient.shape().size());
  return ir::reshaped(step.sums(gradient, repeated), x.shape());
}

}  // namespace onepass
