#include <algorithm>
#include <cmath>
#include <limits>

#include "rewrite/rules.h"
#include "rewrite/tensor/combiners.h"
#include "uop/build.h"

namespace onepass {
namespace {

using namespace ir;

/// A composite's input, and the primitives over its axes.
class Slices {
 public:
  explicit Slices(const UOp& composite) : node_(composite), arg_(composite.arg<arg::Composite>()) {}

  [[nodiscard]] double parameter() const { return arg_.parameter; }
  [[nodiscard]] int64_t length() const { return reduced_size(shape(), arg_.axes); }
  /// The input in the type that its own is compared in.
  [[nodiscard]] UOp input() const { return cast(node_.src(0), compute_type(node_.src(0).dtype())); }
  /// The input in the type that the result is accumulated in.
  [[nodiscard]] UOp x() const { return cast(node_.src(0), accumulator()); }
  [[nodiscard]] UOp nonzero() const { return cast(input(), DType::Bool); }
  /// A number that depends on the length, and so is an argument of the kernel.
  [[nodiscard]] UOp count(double value) const {
    return variable(arg::Var::Role::Count, encode(value, accumulator()), accumulator());
  }
  /// The narrowest type that can count a slice.
  [[nodiscard]] DType counter() const {
    return length() < std::numeric_limits<int32_t>::max() ? DType::Int32 : DType::Int64;
  }
  /// Each element's row-major position in its slice.
  [[nodiscard]] UOp position() const { return iota(counter(), reduced_shape(shape(), ~arg_.axes)); }

  [[nodiscard]] UOps reduce(const CombinerPtr& combiner, UOps sources) const {
    for (UOp& source : sources) source = expand(source, shape());
    return reduce_axes(combiner, sources, arg_.axes);
  }
  [[nodiscard]] UOp reduce(Op op, const UOp& source) const {
    return reduce(Combiner::of(op, source.dtype()), {source})[0];
  }
  [[nodiscard]] UOp scan(Op op) const { return scan_axis(Combiner::of(op, accumulator()), {x()}, arg_.axes)[0]; }

 private:
  [[nodiscard]] const Dims& shape() const { return node_.src(0).shape(); }
  [[nodiscard]] DType accumulator() const { return compute_type(node_.dtype()); }

  const UOp& node_;
  const arg::Composite& arg_;
};

/// The rule for one composite. Its definition works in the accumulator's type, and is rounded once.
Rule define(Op composite, UOp (*definition)(const Slices&)) {
  return {name_of(composite), Pat::of(composite),
          [definition](const Match& m) { return cast(definition(Slices(m.root())), m.root().dtype()); }};
}

UOp position_of(Op extreme, const Slices& s) {
  return s.reduce(combiners::first_extreme(extreme, s.input().dtype(), s.counter()), {s.input(), s.position()})[1];
}

UOp variance(const Slices& s) {
  const UOp x = s.x();
  const UOp divisor = s.count(std::max(0.0, static_cast<double>(s.length()) - s.parameter()));
  if (s.length() == 0) return s.reduce(Op::Add, x) * constant_like(x, NAN);
  // A lone element never meets `summarise`, so it brings along the NaN that an infinity makes.
  const UOp own = s.length() == 1 ? x - x : constant_like(x, 0);
  const bool is_narrow = x.is(Op::Cast) && is_half(x.src(0).dtype());
  return s.reduce(combiners::moment(x.dtype(), is_narrow), {constant_like(x, 1), x, own})[2] / divisor;
}

UOp norm(const Slices& s) {
  if (s.parameter() == 2) return sqrt(s.reduce(Op::Add, s.x() * s.x()));
  return s.reduce(s.parameter() == 1 ? Op::Add : Op::Max, abs(s.x()));
}

UOp logsumexp(const Slices& s) {
  const UOp centre = combiners::centre(s.reduce(Op::Max, s.x()));
  return log(s.reduce(Op::Add, fast_exp(s.x() - centre))) + centre;
}

// Shifting by the maximum keeps every exponent at or below zero.
UOp shifted(const Slices& s) { return s.x() - s.reduce(Op::Max, s.x()); }

UOp softmax(const Slices& s) {
  const UOp weight = fast_exp(shifted(s));
  return weight * (constant_like(weight, 1) / s.reduce(Op::Add, weight));
}

UOp log_softmax(const Slices& s) { return shifted(s) - log(s.reduce(Op::Add, fast_exp(shifted(s)))); }

template <int64_t kLength>
bool has_length(const UOp& u) {
  return reduced_size(u.src(0).shape(), u.arg<arg::Reduction>().axes) == kLength;
}

UOp identity_of(const UOp& u) {
  const auto& reduction = u.arg<arg::Reduction>();
  return expand(reduction.combiner->identity[reduction.value_index], u.shape());
}

UOp only_element(const Match& m) {
  const auto& reduction = m.root().arg<arg::Reduction>();
  return reduction.exclusive ? identity_of(m.root()) : m.root().src(reduction.value_index);
}

}  // namespace

UOp expand_product(const UOp& u, Grouping grouping) {
  const size_t rank = u.shape().size();
  Dims terms = u.shape();
  terms.push_back(u.src(0).shape().back());
  // Products of 16-bit floats are exact in float32, and integers wrap alike in any wider type.
  const DType dtype = is_integer(u.dtype()) && size_of(u.dtype()) < 4 ? DType::Int32 : compute_type(u.dtype());
  const auto factor = [&](const UOp& x, size_t summed_axis) {
    Dims strides = broadcast_strides(x.shape(), x.shape());
    strides.push_back(std::exchange(strides[summed_axis], 0));
    return cast(view(x, terms, {strides}), dtype);
  };
  const UOp products = factor(u.src(0), rank - 1) * factor(u.src(1), rank - 2);
  const UOp sums = reduce_axes(Combiner::of(Op::Add, dtype)->grouped(grouping), {products}, AxisSet{1} << rank)[0];
  return cast(reshaped(sums, u.shape()), u.dtype());
}

const RuleSet& expand_rules() {
  static const auto* const rules = new RuleSet{
      define(Op::Sum, [](const Slices& s) { return s.reduce(Op::Add, s.x()); }),
      define(Op::Prod, [](const Slices& s) { return s.reduce(Op::Mul, s.x()); }),
      define(Op::Mean,
             [](const Slices& s) { return s.reduce(Op::Add, s.x()) / s.count(static_cast<double>(s.length())); }),
      define(Op::Amax, [](const Slices& s) { return s.reduce(Op::Max, s.x()); }),
      define(Op::Amin, [](const Slices& s) { return s.reduce(Op::Min, s.x()); }),
      define(Op::Argmax, [](const Slices& s) { return position_of(Op::Max, s); }),
      define(Op::Argmin, [](const Slices& s) { return position_of(Op::Min, s); }),
      define(Op::All, [](const Slices& s) { return s.reduce(Op::And, s.nonzero()); }),
      define(Op::Any, [](const Slices& s) { return s.reduce(Op::Or, s.nonzero()); }),
      define(Op::CountNonzero, [](const Slices& s) { return s.reduce(Op::Add, cast(s.nonzero(), s.counter())); }),
      define(Op::Var, variance),
      define(Op::Std, [](const Slices& s) { return sqrt(variance(s)); }),
      define(Op::Norm, norm),
      define(Op::Logsumexp, logsumexp),
      define(Op::Softmax, softmax),
      define(Op::LogSoftmax, log_softmax),
      define(Op::Cumsum, [](const Slices& s) { return s.scan(Op::Add); }),
      define(Op::Cumprod, [](const Slices& s) { return s.scan(Op::Mul); }),
      {"matmul", Pat::of(Op::Matmul), [](const Match& m) { return expand_product(m.root(), Grouping::Free); }},
      {"detach", Pat::of(Op::Detach), [](const Match& m) { return m.root().src(0); }},

      {"reduce_nothing", Pat::of(Op::ReduceAxis, has_length<0>), [](const Match& m) { return identity_of(m.root()); }},
      {"reduce_one", Pat::of(Op::ReduceAxis, has_length<1>), only_element},
      {"scan_one", Pat::of(Op::ScanAxis, has_length<1>), only_element},
  };
  return *rules;
}

}  // namespace onepass
