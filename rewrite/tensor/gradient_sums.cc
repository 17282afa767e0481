#include "rewrite/tensor/gradient_sums.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <optional>

#include "rewrite/cost.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/partial_sums.h"
#include "rewrite/tensor/scatter.h"
#include "uop/build.h"

namespace onepass {

using namespace ir;

/// How far beneath a node to look for the gradient in a derivative's formula, and for what it is broadcast from.
constexpr int kFormulaDepth = 4;

static UOp as_written(const UOp& u) { return u.is(Op::Buffer) && u.has_tape() ? u.definition() : u; }

/// One gradient, as a sum of terms.
class GradientSums::Expansion {
 public:
  Expansion(GradientSums& notes, Dims shape, AxisSet axes) : notes_(notes), shape_(std::move(shape)), axes_(axes) {}

  /// Null if the plain sum is as good.
  UOp total(const UOp& u) {
    if (const std::optional<AxisSet> axes = axes_before_reshape(u); axes && !notes_.scatters_.contains(u)) {
      const UOp sum = Expansion(notes_, u.src(0).shape(), *axes).total(u.src(0));
      return sum ? reshaped(sum, reduced_shape(shape_, axes_)) : UOp();
    }
    const Terms terms = terms_of(u);
    if (terms.size() == 1 && terms[0].kind == Kind::Dense && !terms[0].coefficient) return {};

    Terms totals;
    UOp dense;
    for (Term term : terms) {
      if (term.kind == Kind::Dense && terms.size() > 1) {
        dense = plus(dense, value_of(term));
      } else if (term.kind != Kind::Broadcast || !is_deviation(term.body)) {
        term.body = total_of_body(term);
        add_like(totals, std::move(term));
      }
    }
    UOp sum = dense ? notes_.dense_sum(expand(dense, shape_), axes_) : UOp();
    for (const Term& term : totals) {
      const UOp zero = constant_like(u, 0);
      sum = plus(sum, term.is_masked ? where(equal(term.body, zero), zero, value_of(term)) : value_of(term));
    }
    return expand(sum ? sum : constant_like(u, 0), reduced_shape(shape_, axes_));
  }

 private:
  // Past these, a gradient is summed as it is.
  static constexpr int kMostVisits = 64;
  static constexpr size_t kMostTerms = 8;
  /// A small gradient may keep a product finite until it meets a zero, as where a mask's log-probability is weighted
  /// first. So a body of more than two factors, or with a divisor, starts from this in the gradient's place.
  static constexpr double kSmallUnit = 0x1p-24;

  /// Where a term has its gradient.
  enum class Kind : uint8_t {
    Dense,      ///< In its body.
    Broadcast,  ///< In its coefficient.
    Scattered,  ///< In its body, which holds only the places that `scatter` chose.
  };

  /// coefficient * body, of which only the body varies along the axes. Null stands for 1.
  struct Term {
    Kind kind;
    UOp coefficient;
    UOp body;
    const Scatter* scatter = nullptr;
    bool is_negated = false;
    bool is_masked = false;  ///< Its body has zeros that stay 0 even if the coefficient is not finite.
    /// The body of a Broadcast, computed from kSmallUnit rather than 1, and how many steps that takes.
    UOp small_body;
    int steps = 0;
  };
  using Terms = absl::InlinedVector<Term, 2>;

  static UOp plus(const UOp& a, const UOp& b) { return a ? a + b : b; }
  static UOp times(const UOp& a, const UOp& b) { return a && b ? a * b : a ? a : b; }
  static UOp value_of(const Term& term) {
    const UOp value = times(term.body, term.coefficient);
    return term.is_negated ? -value : value;
  }

  /// Adds a term to one that has the same coefficient, if there is one.
  static void add_like(Terms& terms, Term term) {
    auto* like = std::ranges::find_if(terms, [&](const Term& other) {
      return term.kind == Kind::Broadcast && other.coefficient == term.coefficient && other.body && term.body;
    });
    if (like == terms.end()) return terms.push_back(std::move(term));
    const auto both = [&](const UOp& a, const UOp& b) { return like->is_negated == term.is_negated ? a + b : a - b; };
    like->body = both(like->body, term.body);
    if (like->small_body && term.small_body) like->small_body = both(like->small_body, term.small_body);
    like->steps = std::max(like->steps, term.steps);
    like->is_masked = like->is_masked || term.is_masked;
  }

  [[nodiscard]] UOp total_of_body(const Term& term) const {
    if (term.kind == Kind::Scattered) return summed(term.body, axes_ & varying_axes(term.body.shape()));
    if (term.kind == Kind::Dense) return notes_.dense_sum(expand(term.body, shape_), axes_);
    if (term.steps > 2 && !is_narrow_float(term.body.dtype()))
      return summed(expand(term.small_body, shape_), axes_) * constant_like(term.body, 1 / kSmallUnit);
    if (term.body) return summed(expand(term.body, shape_), axes_);
    const DType dtype = term.coefficient.dtype();
    return scalar(encode(reduced_size(shape_, axes_), dtype), dtype);
  }

  /// In the numbering of the whole, to which `shape` is broadcast.
  [[nodiscard]] AxisSet varying_axes(const Dims& shape) const {
    AxisSet axes = 0;
    for (size_t i = 0; i < shape.size(); ++i) axes |= AxisSet{shape[i] != 1} << (i + shape_.size() - shape.size());
    return axes;
  }

  /// The same axes in the source of `u`, if that is a reshape of the axes before them.
  [[nodiscard]] std::optional<AxisSet> axes_before_reshape(const UOp& u) const {
    if (!u.is(Op::View) || u.size() != u.src(0).size() || u.arg<arg::Strides>().strides != contiguous_strides(shape_))
      return std::nullopt;
    const Dims& source = u.src(0).shape();
    const size_t first = std::countr_zero(axes_);
    const size_t kept = shape_.size() - first;
    if (source == shape_ || source.size() < kept ||
        !std::equal(shape_.begin() + first, shape_.end(), source.end() - kept))
      return std::nullopt;
    return axes_ >> first << (source.size() - kept);
  }

  /// Whether `body` is x - mean(x), whose sum is 0.
  [[nodiscard]] bool is_deviation(const UOp& body) const {
    const auto unwidened = [](const UOp& u) { return is_widening(u) ? u.src(0) : u; };
    const UOp u = body ? as_written(unwidened(body)) : UOp();
    if (!u || !u.is(Op::Sub) || u.src(0).shape() != shape_) return false;
    const UOp mean = as_written(u.src(1));
    return mean.is(Op::Mean) && mean.arg<arg::Composite>().axes == axes_ &&
           unwidened(u.src(0)) == unwidened(mean.src(0));
  }

  /// `u` with size 1 on the axes; null if it varies along them.
  UOp constant_of(const UOp& u, int depth = kFormulaDepth) {
    if ((varying_axes(u.shape()) & axes_) == 0) return u;
    if (const auto known = constants_.find(u); known != constants_.end()) return known->second;
    UOp constant;
    if (u.is(Op::View)) {
      const AxisSet own = axes_ >> (shape_.size() - u.shape().size());
      const auto& viewed = u.arg<arg::Strides>();
      for (size_t axis = 0; axis < u.shape().size(); ++axis) {
        if (has_axis(own, axis) && u.shape()[axis] != 1 && viewed.strides[axis] != 0) return {};
      }
      constant = view(u.src(0), reduced_shape(u.shape(), own), viewed);
    } else {
      if (!is_elementwise(u.op()) || depth == 0) return {};
      UOps operands;
      for (const UOp& source : u.src()) {
        if (!operands.emplace_back(constant_of(source, depth - 1))) return {};
      }
      constant = reapply(u, std::move(operands));
    }
    return constants_[u] = constant;
  }

  /// What a term's body meets of `u`.
  [[nodiscard]] UOp operand_for(const Term& term, const UOp& u) const {
    if (term.scatter == nullptr || !has_axis(varying_axes(u.shape()), term.scatter->axis)) return u;
    return gather(expand(u, shape_), term.scatter->index, term.scatter->axis);
  }

  /// Multiplies or divides each of the terms.
  Terms scaled(Terms terms, Op op, const UOp& factor) {
    const auto apply = [op](const UOp& x, const UOp& by) {
      return op == Op::Mul ? times(x, by) : (x ? x : constant_like(by, 1)) / by;
    };
    if (const UOp constant = constant_of(factor)) {
      absl::flat_hash_map<UOp, UOp> coefficients;  // Equal ones stay one node.
      for (Term& term : terms)
        term.coefficient = coefficients.try_emplace(term.coefficient, apply(term.coefficient, constant)).first->second;
      return terms;
    }
    for (size_t i = 0; op == Op::Mul && factor.is(Op::Mul) && i < 2; ++i) {
      const UOp constant = constant_of(factor.src(i));
      if (constant && !factor.src(1 - i).is(Op::Mul)) return scaled(scaled(terms, op, factor.src(1 - i)), op, constant);
    }
    Terms merged;
    for (Term& term : terms) add_like(merged, std::move(term));
    for (Term& term : merged) {
      term.body = apply(term.body, operand_for(term, factor));
      if (term.kind != Kind::Broadcast) continue;
      term.small_body = apply(term.small_body ? term.small_body : constant_like(factor, kSmallUnit), factor);
      term.steps += op == Op::Mul ? 1 : 3;
    }
    return merged;
  }

  /// The terms of a Where whose source `kept` has the gradient.
  Terms masked(const UOp& u, size_t kept) {
    Terms terms = terms_of(u.src(kept));
    if (std::ranges::count(terms, Kind::Dense, &Term::kind) > 0) return {};
    for (Term& term : terms) {
      UOps operands = {operand_for(term, u.src(0)), u.src(1), u.src(2)};
      operands[kept] = term.body ? term.body : constant_like(u, 1);
      term.body = elementwise(Op::Where, operands);
      operands[kept] = term.small_body ? term.small_body : constant_like(u, kSmallUnit);
      if (term.kind == Kind::Broadcast) term.small_body = elementwise(Op::Where, std::move(operands));
      term.is_masked = true;
    }
    return terms;
  }

  /// Empty if `u` has no parts.
  Terms parts_of(const UOp& u) {
    if (const UOp constant = constant_of(u)) return {{Kind::Broadcast, constant}};
    if (u.shape() != shape_ || ++visits_ > kMostVisits) return {};
    if (const auto found = notes_.scatters_.find(is_widening(u) ? u.src(0) : u); found != notes_.scatters_.end()) {
      const Scatter& scatter = found->second;
      if (!has_axis(axes_, scatter.axis) || scatter.values.size() >= u.size()) return {};
      return {{Kind::Scattered, {}, cast(scatter.values, u.dtype()), &scatter}};
    }
    if (const auto sum = notes_.accumulations_.find(u); sum != notes_.accumulations_.end()) {
      Terms terms = terms_of(sum->second[0]);
      std::ranges::move(terms_of(sum->second[1]), std::back_inserter(terms));
      return std::ranges::count(terms, Kind::Dense, &Term::kind) < std::ssize(terms) ? terms : Terms();
    }
    if (u.is(Op::Neg)) {
      Terms terms = terms_of(u.src(0));
      for (Term& term : terms) term.is_negated = !term.is_negated;
      return terms;
    }
    if (u.is(Op::Where) && (is_constant(u.src(1), 0) || is_constant(u.src(2), 0)))
      return masked(u, is_constant(u.src(1), 0) ? 2 : 1);
    const UOp* gradient = notes_.scaled_source(u);
    return gradient != nullptr ? scaled(terms_of(*gradient), u.op(), u.src(gradient == &u.src(0) ? 1 : 0)) : Terms();
  }

  Terms terms_of(const UOp& u) {
    Terms terms = parts_of(u);
    const bool gains_nothing = terms.size() == 1 && terms[0].kind == Kind::Dense && !terms[0].coefficient;
    return terms.empty() || gains_nothing || terms.size() > kMostTerms ? Terms{{Kind::Dense, {}, u}} : terms;
  }

  GradientSums& notes_;
  Dims shape_;
  AxisSet axes_;
  absl::flat_hash_map<UOp, UOp> constants_;
  int visits_ = 0;
};

bool GradientSums::has_gradient(const UOp& u, int depth) const {
  const auto beneath = [&](const UOp& source) { return has_gradient(source, depth - 1); };
  return gradients_.contains(u) || (depth > 0 && is_elementwise(u.op()) && std::ranges::any_of(u.src(), beneath));
}

const UOp* GradientSums::scaled_source(const UOp& u) const {
  if ((u.is(Op::Mul) || u.is(Op::Div)) && has_gradient(u.src(0), kFormulaDepth)) return &u.src(0);
  return u.is(Op::Mul) && has_gradient(u.src(1), kFormulaDepth) ? &u.src(1) : nullptr;
}

/// Whether elementwise work or a softmax makes `weights` from rows that are shifted by a value that requires grad, as a
/// maximum that is not detached does. That value's gradient sums terms that cancel, and would keep all of an error.
static bool has_shift_to_learn(const UOp& weights) {
  UOps found = {weights};
  for (size_t next = 0; next < found.size() && next < cost::kMaxOps; ++next) {
    const UOp u = as_written(found[next]);
    if (!is_elementwise(u.op()) && !is_composite(u.op()) && !u.is(Op::View)) continue;
    for (const UOp& source : u.src()) {
      if (!source.requires_grad()) continue;
      const bool is_of_rows = source.shape().empty() || source.shape().back() == 1;
      if (is_of_rows && (u.is(Op::Add) || u.is(Op::Sub))) return true;
      if (!is_of_rows && std::ranges::count(found, source) == 0) found.push_back(source);
    }
  }
  return false;
}

// The rounding of the product's result then shows in the sum, as it does in any fused attention.
UOp GradientSums::through_product(const UOp& u, AxisSet axes) const {
  // Beneath reshapes, widening casts, and those to a float that the product rounds to anyway.
  const auto bare = [](UOp x, std::optional<DType> rounded = std::nullopt) {
    const auto is_rounding = [&] { return x.is(Op::Cast) && x.dtype() == rounded && is_float(x.src(0).dtype()); };
    while (is_widening(x) || is_rounding() || beneath_copies(x) != x) x = x.src(0);
    return x;
  };
  if (!u.is(Op::Mul) || axes != AxisSet{1} << (u.shape().size() - 1)) return {};
  const bool is_negated = u.src(0).is(Op::Neg);
  const UOp& gradient = is_negated ? u.src(0).src(0) : u.src(0);
  const auto cut = slices_.find(bare(gradient));
  const std::optional<Slice> slice =
      cut != slices_.end() && cut->second.whole.shape() == u.shape() ? std::optional(cut->second) : std::nullopt;
  const auto found = products_.find(bare(slice ? slice->gradient : gradient));
  if (found == products_.end() || gradient.shape() != u.shape()) return {};
  const auto& [left, result, of_result] = found->second;
  const Slice weights = slice.value_or(Slice{left, left});
  const int64_t length = weights.part.shape().back();
  const int64_t width = result.shape().back();
  if (weights.whole.shape().back() != u.shape().back() || left.shape().back() != length ||
      result.size() / width != u.size() / u.shape().back() || u.size() < cost::kManyPairs ||
      !cost::may_recompute(left.shape().end()[-2], length, width) || has_shift_to_learn(weights.whole))
    return {};

  // The derivative of a quotient divides the factor by what is the same along the row.
  const UOp& factor = u.src(1);
  const Dims rows = reduced_shape(u.shape(), axes);
  const auto are_same = [&, dtype = left.dtype()](const UOp& a, const UOp& b) {
    return bare(a, dtype) == bare(b, dtype);
  };
  if (!are_same(weights.part, left)) return {};
  const auto is_left = std::bind_front(are_same, weights.whole);
  const bool is_divided = !is_left(factor) && factor.is(Op::Div) && factor.src(1).shape() == rows;
  if (!is_left(is_divided ? factor.src(0) : factor) || factor.shape() != u.shape()) return {};
  const UOp terms = cast(of_result, u.dtype()) * cast(result, u.dtype());
  const UOp sum = reshaped(summed(terms, AxisSet{1} << (terms.shape().size() - 1)), rows);
  const UOp scaled = is_divided ? sum / factor.src(1) : sum;
  return is_negated ? -scaled : scaled;
}

UOp GradientSums::dense_sum(const UOp& u, AxisSet axes) {
  constexpr int kLongestChain = 16;
  const UOp* gradient = &u;
  for (int step = 0; step < kLongestChain; ++step) {
    const bool is_reshape =
        gradient->is(Op::View) && gradient->arg<arg::Strides>().strides == contiguous_strides(gradient->shape());
    const UOp* next = is_reshape || gradient->is(Op::Neg) ? &gradient->src(0) : scaled_source(*gradient);
    if (next == nullptr || next->size() != u.size()) break;
    gradient = next;
  }
  return dense_sums_[*gradient].emplace_back(summed(u, axes));
}

UOp GradientSums::operator()(const UOp& u, AxisSet axes) {
  if (u.size() == 0 || reduced_size(u.shape(), axes) == 1) return summed(u, axes);
  UOp lean = through_product(u, axes);
  if (!lean) lean = Expansion(*this, u.shape(), axes).total(u);
  if (!lean) return dense_sum(u, axes);
  UOp sum = view(lean, lean.shape(), {contiguous_strides(lean.shape())});
  sum.differentiate_as(summed(u, axes));
  return sum;
}

void GradientSums::share_passes() const {
  for (const auto& [gradient, sums] : dense_sums_) begin_with_common_axes(sums);
}

}  // namespace onepass
