#include "rewrite/kernel/staging.h"

#include <algorithm>
#include <numeric>

#include "rewrite/cost.h"
#include "rewrite/kernel/chain.h"
#include "uop/build.h"
#include "uop/fail.h"
#include "uop/tensor_map.h"

namespace onepass {
namespace {

/// The axis of the least stride in the largest load.
int axis_in_memory(const UOp& factor, int side, int summed) {
  Index largest;
  for (const UOp& u : toposort(factor)) {
    if (u.is(Op::Load) && Index(u.src(1)).span() > largest.span()) largest = Index(u.src(1));
  }
  for (const Index::Term& term : largest.by_stride()) {
    if (term.is_on(side)) return side;
    if (term.is_on(summed)) break;
  }
  return summed;
}

/// The side of an operand. Where there is one pair, it goes by the operand's place in the product.
int side_of(const UOp& operand, const Survey& kernel) {
  if (kernel.length > 1) return kernel.graph.per_element(operand) ? kElements : kRows;
  const UOps factors = factors_of(kernel.graph.reductions(kDepth)[0]);
  return !factors.empty() && factors[1] == operand ? kElements : kRows;
}

const TensorCore* core_for(const UOp& widened) {
  return widened.is(Op::Cast) ? find_tensor_core(widened.src(0).dtype(), widened.dtype()) : nullptr;
}

/// The instruction that can take every nested reduction, as a product of two operands that were widened for it.
const TensorCore* tensor_core_for(const Survey& kernel, const UOps& nested) {
  const TensorCore* core = nullptr;
  for (const UOp& reduction : nested) {
    const UOps factors = factors_of(reduction);
    const auto sides = [&](const UOp& u) {
      return (kernel.graph.axes(u) & (set_of(kRows) | set_of(kDepth))) | set_of(side_of(u, kernel));
    };
    const auto has_side = [&](int side) {
      return std::ranges::count(factors, set_of(side) | set_of(kDepth), sides) == 1;
    };
    if (!has_side(kRows) || !has_side(kElements)) return nullptr;
    for (const UOp& factor : factors) {
      const TensorCore* own = core_for(factor);
      if (own == nullptr || (core != nullptr && own != core)) return nullptr;
      core = own;
    }
  }
  return core;
}

/// Of a Load whose vectors lie `along` an axis and are aligned, so that all its other strides are.
Index::Terms box_of(const UOp& load, int along, int across) {
  constexpr int64_t kLongestAxis = int64_t{1} << 30;
  if (is_gated(load) || global_of(load).aliased) return {};
  Index::Terms terms = Index(load.src(1)).terms();
  const auto rank = [&](const Index::Term& t) { return t.is_on(along) ? 0 : t.is_on(across) ? 1 : 2; };
  std::ranges::stable_sort(terms, {}, rank);
  if (terms.size() < 2 || terms.size() > TensorMap::kMostAxes) return {};
  for (size_t i = 0; i < terms.size(); ++i) {
    const Index::Term& t = terms[i];
    const bool is_axis =
        i < 2 ? t.is_on(i == 0 ? along : across) && t.divisor == 1 && t.extent == extent_of(t.base) : t.is_on(kBatch);
    if (!is_axis || t.extent >= kLongestAxis || (i > 0 && t.stride < terms[0].extent)) return {};
  }
  return terms;
}

Staging::Factor describe(const UOp& value, int side, DType dtype, const Survey& kernel, const DeviceLimits& limits) {
  const int summed = side == kWidth ? kElements : kDepth;
  const int along = axis_in_memory(value, side, summed);
  Staging::Factor factor{value, side, summed, side == kWidth ? kernel.length : depth_of(value), along};
  Vectors vectors{
      along, static_cast<int>(std::gcd(limits.vector_bytes / size_of(dtype), factor.extent(along, kernel.kernel)))};
  if (value.is(Op::Load))
    vectors.lanes = kernel.lane_step(value.src(1), vectors) == 1 ? kernel.aligned_lanes(value, vectors) : 1;
  factor.lanes = vectors.lanes;
  factor.fetched = value.is(Op::Load) && value.dtype() == dtype && vectors.lanes * size_of(dtype) >= kNarrowestFetch;
  if (factor.fetched && vectors.lanes * size_of(dtype) == TensorMap::kAlignment)
    factor.box = box_of(value, along, factor.across());
  return factor;
}

std::optional<size_t> twin_of(const Staging::Factor& values, const Staging& staging, const Kernel& kernel) {
  if (!values.fetched) return std::nullopt;
  const std::vector<Index> axes = {kernel.axis(kRows), kernel.axis(kElements), kernel.axis(kDepth),
                                   Index::axis(kDepth, kernel.extents[kWidth])};
  const UOp twin = substitute_axes({&values.value, 1}, axes)[0];
  const auto found = std::ranges::find(staging.factors, twin, &Staging::Factor::value);
  return found == staging.factors.end() ? std::nullopt : std::optional<size_t>(found - staging.factors.begin());
}

DType result_type_of(const Dependence& graph, DType state_type) {
  const auto is_state = [](const UOp& u) { return reduces(u, kDepth); };
  const UOps users = filter(graph.nodes(), [&](const UOp& u) { return std::ranges::any_of(u.src(), is_state); });
  const auto rounds = [&](const UOp& u) {
    return u.is(Op::Cast) && is_half(u.dtype()) && u.dtype() == users[0].dtype();
  };
  const bool is_rounded = state_type == DType::Float32 && !users.empty() && std::ranges::all_of(users, rounds);
  return is_rounded ? users[0].dtype() : state_type;
}

}  // namespace

size_t Staging::number_of(const UOp& factor) const {
  const auto found = std::ranges::find(factors, factor, &Factor::value);
  if (found == factors.end()) fail("internal error: a factor is not staged");
  return found - factors.begin();
}

std::array<UOp, 2> Staging::operands_of(const UOp& product) const {
  const UOps widened = factors_of(product);
  const size_t left = factors[number_of(widened[0].src(0))].side == kElements ? 1 : 0;
  return {widened[left].src(0), widened[1 - left].src(0)};
}

bool Staging::fetches() const { return std::ranges::any_of(factors, &Factor::fetched); }

bool Staging::is_direct() const {
  return std::ranges::all_of(
      factors, [&](const Factor& f) { return f.fetched && f.lanes * size_of(factor_type) == kWidestFetch; });
}

UOps factors_of(const UOp& reduction) {
  return combiner_of(reduction).single_op() == Op::Add && reduction.src(0).is(Op::Mul) ? reduction.src(0).src()
                                                                                       : UOps();
}

std::optional<Staging> find_staging(const Survey& kernel, const DeviceLimits& limits) {
  const Dependence& graph = kernel.graph;
  const UOps nested = graph.reductions(kDepth);
  if (nested.empty() || (kernel.communicates() && kernel.depth < cost::kStagedDepth)) return std::nullopt;

  const UOps terms = graph.terms(kDepth);
  Staging staging{.state_type = terms[0].dtype(),
                  .result_type = result_type_of(graph, terms[0].dtype()),
                  .states = static_cast<int>(terms.size()),
                  .tensor_core = limits.gpu ? tensor_core_for(kernel, nested) : nullptr};
  // A term lacks an axis where a factor is broadcast along it, and these must still have both factors.
  const bool splits_terms = staging.tensor_core != nullptr || kernel.has_fixed_grouping() || kernel.is_chain();
  const auto is_of_pair = [&](const UOp& u) {
    return (graph.varies(u, kRows) && graph.varies(u, kElements)) || (splits_terms && std::ranges::count(terms, u) > 0);
  };
  const auto is_operand = [&](const UOp& u) { return !is_of_pair(u) || !is_elementwise(u.op()) || u.is(Op::Check); };
  UOps operands;
  for (const UOp& u : toposort(terms, is_operand)) {
    if (!is_operand(u) || !graph.varies(u, kDepth)) continue;
    if (is_of_pair(u)) return std::nullopt;
    operands.push_back(u);
  }
  if (operands.empty()) return std::nullopt;
  staging.factor_type =
      staging.tensor_core != nullptr ? staging.tensor_core->factor : compute_type(operands[0].dtype());

  // One memory holds first the operands and then the states, in vectors of four elements or two.
  const auto is_staged_alike = [&](const UOp& u) {
    return compute_type(u.dtype()) == compute_type(staging.factor_type);
  };
  const bool is_uniform = std::ranges::all_of(operands, is_staged_alike) &&
                          std::ranges::count(terms, staging.state_type, &UOp::dtype) == staging.states;
  if (!is_uniform || staging.factor_type == DType::Index || size_of(compute_type(staging.factor_type)) < 4 ||
      size_of(staging.state_type) < 4)
    return std::nullopt;
  for (const UOp& u : operands) {
    const UOp& value = staging.tensor_core != nullptr ? u.src(0) : u;
    staging.factors.push_back(describe(value, side_of(u, kernel), staging.factor_type, kernel, limits));
  }
  std::ranges::stable_sort(staging.factors, {}, &Staging::Factor::side);
  if (!kernel.is_chain()) return staging;

  const std::optional<RunningState> state = RunningState::of(graph);
  const auto suits_core = [&](const UOp& u) {
    return staging.tensor_core != nullptr && core_for(u) == staging.tensor_core;
  };
  // Past its own depth a reduction goes on with zeros, which only a product of two operands ignores.
  const auto may_go_on = [&](const UOp& reduction) {
    const auto is_staged = [&](const UOp& u) { return std::ranges::count(operands, u) > 0; };
    return depth_of(reduction) == kernel.depth || std::ranges::count_if(factors_of(reduction), is_staged) == 2;
  };
  if (!state || !std::ranges::all_of(nested, may_go_on)) return std::nullopt;
  for (const auto& [member, weights, values] : state->products) {
    if (limits.gpu ? !suits_core(weights) || !suits_core(values)
                   : staging.factor_type != values.dtype() || staging.state_type != staging.factor_type)
      return std::nullopt;
    Staging::Factor factor = describe(limits.gpu ? values.src(0) : values, kWidth, staging.factor_type, kernel, limits);
    factor.twin = twin_of(factor, staging, kernel.kernel);
    staging.factors.push_back(factor);
    ++staging.products;
  }
  return staging;
}

}  // namespace onepass
