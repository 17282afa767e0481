// A scan is s[t] = combine(s[t - 1], x[t]). With A[t] and B[t] the Jacobians of that step by its left and its right
// state, the gradient of s[t] obeys a linear recurrence, which is a scan from the other end:
//
//     ds[t] = g[t] + A[t + 1]' ds[t + 1]          dx[t] = B[t]' ds[t]
//
// A reduction is the last state of a scan. Nothing is inverted, so zeros and ties need no care.

#include "rewrite/tensor/fold_gradients.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "rewrite/tensor/derivatives.h"
#include "rewrite/tensor/recurrence.h"
#include "rewrite/tensor/scatter.h"
#include "uop/notes.h"
#include "uop/walk.h"

namespace onepass {
namespace fold_gradients {
namespace {

using namespace ir;

using Members = std::vector<size_t>;
/// By the member of the result, and then by that of the operand. Null where one does not depend on the other.
using Matrix = std::vector<UOps>;

UOp plus(const UOp& a, const UOp& b) { return a && b ? a + b : a ? a : b; }

/// `product`, but 0 where it is NaN and `is_cut`: an infinite slope does not matter on a way that carries nothing.
UOp unless_cut(const UOp& product, const UOp& is_cut) {
  return where(is_nan(product) & is_cut, constant_like(product, 0), product);
}
UOp is_zero(const UOp& x) { return equal(x, constant_like(x, 0)); }

/// slope * gradient, in `dtype`.
UOp passed_back(const UOp& slope, const UOp& gradient, DType dtype) {
  if (!slope || !gradient) return {};
  return cast(is_constant(slope, 1) ? gradient : unless_cut(slope * gradient, is_zero(slope) | is_zero(gradient)),
              dtype);
}

/// What is differentiated in place of a combiner's graphs.
UOps smooth_form(const Combiner& combiner) {
  if (!combiner.as_written.empty()) return combiner.as_written;
  const DType dtype = combiner.identity[0].dtype();
  if (!is_float(dtype) || combiner.digest != combiners::recurrence(dtype)->digest) return combiner.combine;
  return combiners::affine_maps(dtype, 1)->combine;
}

/// The derivatives of scalar graphs by one Param. Forward mode drops the NaNs of a branch that `where` does not take.
UOps slopes_by(const UOps& graphs, int64_t param) {
  const auto sources_of = [](const UOp& u) { return u.definition().src(); };
  GradientSums sums;
  UOpMap<UOp> slopes;
  for (const UOp& u : toposort_along(graphs, sources_of)) {
    UOp& slope = slopes[u];
    if (!is_float(u.dtype())) continue;
    if (u.is(Op::Param) && u.arg<arg::Id>().value == param) slope = constant_like(u, 1);
    const UOp definition = u.definition();
    for (size_t i = 0; i < definition.src().size(); ++i) {
      const UOp& source = definition.src(i);
      if (!slopes.at(source) || (source.requires_grad() && !u.flows_to(i))) continue;
      const UOp given = cast(slopes.at(source), u.dtype());
      const UOp term = gradient_of_source({u, definition, given, Device::cpu(), sums}, i);
      if (!term) continue;
      const bool is_safe = given.is(Op::Const) || term == given || term.is(Op::Where);
      slope = plus(slope, cast(is_safe ? term : unless_cut(term, is_zero(given)), u.dtype()));
    }
  }
  UOps results;
  for (const UOp& root : graphs) results.push_back(slopes.at(root));
  return results;
}

/// A scalar graph on tensors.
UOp applied(const UOp& graph, const UOps& arguments) {
  const UOps plain = transform({&graph, 1}, [](const UOp& u, UOps src) {
    const bool is_times_one = u.is(Op::Mul) && is_constant(src[0], 1);
    return u.is(Op::View) || u.is(Op::Detach) || is_times_one ? src.back() : u.with_src(std::move(src));
  });
  return instantiate(plain, arguments)[0];
}

/// The way back through one scan.
class Adjoint {
 public:
  Adjoint(const CombinerPtr& combiner, const UOps& elements, AxisSet axis)
      : elements_(elements), axis_(axis), left_(elements.size()), right_(elements.size()) {
    UOps arguments = scan_axis(combiner, elements, axis, /*exclusive=*/true);
    arguments.insert(arguments.end(), elements.begin(), elements.end());
    const UOps form = smooth_form(*combiner);
    for (size_t param = 0; param < arguments.size(); ++param) {
      const UOps slopes = slopes_by(form, static_cast<int64_t>(param));
      for (size_t i = 0; i < size(); ++i)
        (param < size() ? left_ : right_)[i].push_back(slopes[i] ? applied(slopes[i], arguments) : UOp());
    }
  }

  /// From the gradients of the states after each element, and of those before it.
  [[nodiscard]] UOps operator()(const UOps& after, const UOps& before) const {
    UOps states = after;
    for (const Members& group : groups()) {
      UOps handed;  // What each step hands to the one before it, apart from what it was handed itself.
      for (const size_t j : group) handed.push_back(plus(before[j], times_transposed(left_, states, j)));
      if (std::ranges::all_of(handed, [](const UOp& u) { return !u; })) continue;
      const UOps carried = carried_back(group, std::move(handed));
      for (size_t i = 0; i < group.size(); ++i) states[group[i]] = plus(states[group[i]], carried[i]);
    }
    // The first state is the first element itself, whatever the slopes are at the identity.
    const UOp is_first = is_zero(iota(DType::Int64, reduced_shape(shape(), ~axis_)));
    UOps results;
    for (size_t j = 0; j < size(); ++j) {
      const UOp zero = constant_like(elements_[j], 0);
      const UOp merged = times_transposed(right_, states, j);
      results.push_back(merged == states[j] ? merged
                                            : where(is_first, states[j] ? states[j] : zero, merged ? merged : zero));
      if (results.back()) results.back() = expand(results.back(), shape());
    }
    return results;
  }

 private:
  [[nodiscard]] size_t size() const { return elements_.size(); }
  [[nodiscard]] const Dims& shape() const { return elements_[0].shape(); }

  [[nodiscard]] UOp times_transposed(const Matrix& slopes, const UOps& gradients, size_t j) const {
    UOp sum;
    for (size_t i = 0; i < size(); ++i) sum = plus(sum, passed_back(slopes[i][j], gradients[i], elements_[j].dtype()));
    return sum;
  }

  /// The members that depend on each other's earlier values, each group ahead of those that it depends on.
  [[nodiscard]] std::vector<Members> groups() const {
    std::vector<std::vector<bool>> reaches(size());
    for (size_t i = 0; i < size(); ++i) {
      for (size_t j = 0; j < size(); ++j) reaches[i].push_back(i == j || left_[i][j]);
    }
    for (size_t via = 0; via < size(); ++via) {
      for (std::vector<bool>& row : reaches) {
        for (size_t j = 0; j < size(); ++j) row[j] = row[j] || (row[via] && reaches[via][j]);
      }
    }
    std::vector<Members> groups;
    for (size_t i = 0; i < size(); ++i) {
      const auto same = std::ranges::find(groups, reaches[i], [&](const Members& group) { return reaches[group[0]]; });
      same == groups.end() ? groups.push_back({i}) : same->push_back(i);
    }
    std::ranges::stable_sort(groups, std::greater(),
                             [&](const Members& group) { return std::ranges::count(reaches[group[0]], true); });
    return groups;
  }

  /// What reaches the states of a group from all later steps.
  [[nodiscard]] UOps carried_back(const Members& group, UOps handed) const {
    const auto is_double = [&](size_t i) { return elements_[i].dtype() == DType::Float64; };
    const DType dtype = std::ranges::any_of(group, is_double) ? DType::Float64 : DType::Float32;
    UOps maps;
    for (const size_t j : group) {
      for (const size_t i : group) maps.push_back(left_[i][j]);
    }
    const bool is_sum = group.size() == 1 && maps[0] && is_constant(maps[0], 1);
    if (is_sum) maps.clear();
    maps.insert(maps.end(), handed.begin(), handed.end());
    for (UOp& u : maps) u = flipped(expand(u ? cast(u, dtype) : constant(0, dtype), shape()), axis_);

    const CombinerPtr combiner = is_sum              ? Combiner::of(Op::Add, dtype)
                                 : group.size() == 1 ? combiners::recurrence(dtype)
                                                     : combiners::affine_maps(dtype, group.size());
    const UOps composed = scan_axis(combiner, maps, axis_, /*exclusive=*/true);
    for (size_t i = 0; i < group.size(); ++i)
      handed[i] = cast(flipped(composed[maps.size() - group.size() + i], axis_), elements_[group[i]].dtype());
    return handed;
  }

  const UOps& elements_;
  AxisSet axis_;
  Matrix left_;
  Matrix right_;
};

/// Lays the reduced axes out as one, which comes last.
class Rows {
 public:
  Rows(const Dims& shape, AxisSet axes) : shape_(shape), length_(reduced_size(shape, axes)), order_(shape.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::stable_partition(order_.begin(), order_.end(), [&](int64_t axis) { return !has_axis(axes, axis); });
  }

  [[nodiscard]] UOp of(const UOp& x) const {
    return reshaped(view(x, permuted(shape_), {permuted(contiguous_strides(shape_))}), {x.size() / length_, length_});
  }

  [[nodiscard]] UOp undone(const UOp& rows) const {
    Dims strides(shape_.size());
    for (size_t i = 0; const int64_t stride : contiguous_strides(permuted(shape_))) strides[order_[i++]] = stride;
    return view(rows, shape_, {strides});
  }

  /// Zeros, with the result of each row at its end.
  [[nodiscard]] UOp ending_in(const UOp& results) const {
    const UOp is_last = equal(iota(DType::Int64, {length_}), scalar(encode(length_ - 1, DType::Int64), DType::Int64));
    return where(is_last, reshaped(results, {results.size(), 1}), constant_like(results, 0));
  }

 private:
  [[nodiscard]] Dims permuted(const Dims& values) const {
    Dims result;
    for (const int64_t axis : order_) result.push_back(values[axis]);
    return result;
  }

  Dims shape_;
  int64_t length_;
  Dims order_;
};

UOps each_given(UOps nodes, absl::FunctionRef<UOp(const UOp&)> change) {
  for (UOp& u : nodes) u = u ? change(u) : u;
  return nodes;
}

}  // namespace
}  // namespace fold_gradients

UOps gradients_of_fold(const UOp& member, const UOps& gradients) {
  using namespace fold_gradients;
  const auto& fold = member.arg<arg::Reduction>();
  UOps none(gradients.size());
  if (member.src(0).size() == 0) return none;
  if (member.is(Op::ScanAxis)) {
    const Adjoint adjoint(fold.combiner, member.src(), fold.axes);
    return fold.exclusive ? adjoint(none, gradients) : adjoint(gradients, none);
  }
  const Rows rows(member.src(0).shape(), fold.axes);
  const UOps elements = each_given(member.src(), [&](const UOp& u) { return rows.of(u); });
  const UOps of_states = each_given(gradients, [&](const UOp& u) { return rows.ending_in(u); });
  return each_given(Adjoint(fold.combiner, elements, 2)(of_states, none), [&](const UOp& u) { return rows.undone(u); });
}

}  // namespace onepass
