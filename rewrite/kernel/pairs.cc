#include "rewrite/kernel/pairs.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <deque>

#include "rewrite/cost.h"
#include "rewrite/kernel/frame.h"
#include "rewrite/kernel/row_digits.h"
#include "rewrite/rules.h"
#include "uop/build.h"

namespace onepass {
namespace {

/// The nodes nearest to a ReduceAxis that are the same for several of its results, and the elements that it reads of
/// them.
struct Repeated {
  UOps nodes;
  UOps indices;
};

/// Empty if something that it loads is read for one result alone.
std::optional<Repeated> repeated_beneath(const UOp& reduction) {
  if (!reduction.is(Op::ReduceAxis) || reduction.size() < 2) return std::nullopt;
  const Frame frame(reduction);
  std::deque<std::pair<UOp, Index>> queue;
  absl::flat_hash_set<std::pair<UOp, UOp>> seen;
  const auto read = [&](const UOp& node, const Index& at) {
    if (seen.emplace(node, at.uop()).second) queue.emplace_back(node, at);
    return UOp(Op::Param, node.dtype(), {});
  };
  for (const UOp& source : reduction.src()) read(source, frame.element(frame.row()));
  Repeated repeated;
  for (; !queue.empty(); queue.pop_front()) {
    const auto [node, at] = queue.front();
    if (!at.is_regular() || seen.size() > cost::kMaxOps) return std::nullopt;
    if (at.span(kRows) < frame.rows()) {
      const auto [operand, element] = beneath_views(node, at);
      repeated.nodes.push_back(operand);
      repeated.indices.push_back(element.uop());
    } else if (is_elementwise(node.op()) || node.is(Op::View)) {
      define_element(node, at, read);
    } else {
      return std::nullopt;
    }
  }
  return repeated;
}

UOp reduce_once(const Match& m) {
  const UOp& u = m.root();
  if (has_fixed_grouping(u)) return {};
  const std::optional<Repeated> repeated = repeated_beneath(u);
  if (!repeated) return {};
  // With one side alone it is no matter of pairs, and the rows that repeat may well share a kernel with their readers.
  const RowDigits digits(u.size(), repeated->indices);
  const auto differ = [&](const UOp& a, const UOp& b) { return digits.read_by(a) != digits.read_by(b); };
  if (std::ranges::adjacent_find(repeated->indices, differ) == repeated->indices.end()) return {};
  const Dims unit = ir::contiguous_strides(u.shape());
  Dims shape = u.src(0).shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto reads = [&](const Index::Term& t) {
      return t.is_on(kRows) && t.divisor < unit[axis] * shape[axis] && unit[axis] < t.divisor * t.extent;
    };
    const auto is_read_by = [&](const UOp& at) { return std::ranges::any_of(Index(at).terms(), reads); };
    if (u.shape()[axis] > 1 && std::ranges::none_of(repeated->indices, is_read_by)) shape[axis] = 1;
  }
  if (shape == u.src(0).shape()) return {};
  UOps sources;
  for (const UOp& source : u.src())
    sources.push_back(ir::view(source, shape, {ir::contiguous_strides(source.shape())}));
  const auto& [combiner, axes, member, exclusive] = u.arg<arg::Reduction>();
  return ir::expand(ir::reduce_axes(combiner, sources, axes)[member], u.shape());
}

std::optional<Pairs> pairs_by_shape(const UOp& u) {
  const std::optional<Repeated> repeated = repeated_beneath(u);
  if (!repeated) return std::nullopt;
  const RowDigits digits(u.size(), repeated->indices);
  const auto sides = digits.sides(repeated->indices);
  if (!sides) return std::nullopt;
  const auto [rows, columns] = *sides;
  Pairs pairs{{digits.size(rows), digits.size(columns), Frame(u).length(), 1, 1, digits.size(~(rows | columns))}};
  for (size_t i = 0; i < repeated->nodes.size(); ++i) {
    pairs.operands.push_back(
        {repeated->nodes[i], (digits.read_by(repeated->indices[i]) & columns) != 0 ? kElements : kRows});
  }
  pairs.is_tiled = is_worth_tiling(pairs.extents);
  return pairs;
}

/// The last of a reduction's axes, as many as one side of the pairs beneath it has; 0 if it has no others.
AxisSet axes_of_one_side(const UOp& u) {
  if (!u.is(Op::ReduceAxis) || u.src(0).size() < cost::kManyPairs) return 0;
  const Dims& shape = u.src(0).shape();
  const AxisSet all = u.arg<arg::Reduction>().axes;
  std::optional<Pairs> pairs;
  for (size_t i = 0; i < u.src().size() && !pairs && !std::has_single_bit(all); ++i) pairs = pairs_beneath(u.src(i));
  if (!pairs) return 0;
  AxisSet last = all;
  const int64_t longest = std::max(pairs->extents[kRows], pairs->extents[kElements]);
  while (ir::reduced_size(shape, last) > longest) last &= last - 1;
  return last != all && ir::reduced_size(shape, last) > 1 ? last : 0;
}

using Sides = std::optional<std::array<RowDigits::Set, 2>>;

Sides sides_of_operands(const UOps& terms, const RowDigits& digits) {
  const auto is_operand = [&](const UOp& u) { return digits.read_by(u) != digits.all() || !is_elementwise(u.op()); };
  return digits.sides(filter(toposort(terms, is_operand), is_operand));
}

/// For products with a fixed grouping, which take tiles even where a side has no digit.
Sides sides_of_factors(const UOps& terms, const RowDigits& digits) {
  Sides sides;
  for (const UOp& term : terms) {
    if (!term.is(Op::Mul)) return std::nullopt;
    const RowDigits::Set left = digits.read_by(term.src(0));
    const RowDigits::Set right = digits.read_by(term.src(1));
    const std::array own = {std::min(left & ~right, right & ~left), std::max(left & ~right, right & ~left)};
    if (sides && (own != *sides || own[1] == 0)) return std::nullopt;
    sides = own;
  }
  return sides;
}

}  // namespace

const RuleSet& pair_rules() {
  static const auto* const rules = new RuleSet{{"reduce_once", Pat::of(Op::ReduceAxis), reduce_once}};
  return *rules;
}

std::optional<Pairs> find_pairs(const UOp& u) {
  if (!has_fixed_grouping(u)) return pairs_by_shape(u);
  if (grouping_of(u) != Grouping::OfProduct) return std::nullopt;
  Pairs pairs = pairs_by_shape(u).value_or(Pairs{{1, u.size(), Frame(u).length(), 1, 1, 1}});
  pairs.is_tiled = true;
  return pairs;
}

UOps work_beneath(const UOp& u) {
  int visited = 0;
  const auto is_leaf = [&](const UOp& v) {
    return v.size() != u.size() || !(is_elementwise(v.op()) || v.is(Op::View)) || ++visited > cost::kMaxOps;
  };
  return filter(toposort({&u, 1}, is_leaf), [&](const UOp& v) { return v.size() == u.size(); });
}

std::optional<Pairs> pairs_beneath(const UOp& u) {
  for (const UOp& v : work_beneath(u)) {
    if (std::optional<Pairs> pairs = find_pairs(v)) return pairs;
  }
  return std::nullopt;
}

UOps reduce_sides_apart(std::span<const UOp> outputs) {
  return transform(outputs, [](const UOp& old, UOps src) {
    UOp u = old.with_src(std::move(src));
    const AxisSet last = axes_of_one_side(u);
    if (last == 0) return u;
    const OriginScope origin(u.origin());
    const auto& [combiner, axes, member, exclusive] = u.arg<arg::Reduction>();
    return ir::reduce_axes(combiner->for_states(), ir::reduce_axes(combiner, u.src(), last), axes & ~last)[member];
  });
}

bool is_worth_tiling(const Extents& extents) {
  constexpr int64_t kNarrowestTile = 16;
  if (extents[kBatch] > 1 && std::min(extents[kRows], extents[kElements]) <= cost::kFewPairs &&
      product(extents) <= cost::kSmallProduct)
    return false;
  return std::max(extents[kRows], extents[kElements]) >= kNarrowestTile && extents[kDepth] >= cost::kStagedDepth;
}

bool is_tiled(const UOp& u) {
  const std::optional<Pairs> pairs = find_pairs(u);
  return pairs && pairs->is_tiled;
}

bool is_rounded_product(const UOp& u) {
  if (!u.is(Op::Cast) || ir::is_widening(u) || !u.src(0).is(Op::View)) return false;
  const UOp& sums = u.src(0).src(0);
  return sums.size() == u.size() && is_tiled(sums);
}

std::optional<Kernel> nest(const Kernel& kernel) {
  const Dependence graph(kernel.stores);
  const auto needs_rows = [&](const UOp& u) {
    return u.is(Op::Scan) || reduces(u, kRows) || graph.pass(u) > 1 || (u.is(Op::Store) && graph.per_element(u));
  };
  const UOps terms = graph.terms(kElements);
  if (terms.empty() || std::ranges::any_of(graph.nodes(), needs_rows)) return std::nullopt;
  const Grouping grouping = grouping_of(graph.reductions(kElements)[0]);
  if (grouping != Grouping::OfProduct && (grouping != Grouping::Free || kernel.extents[kRows] == 1))
    return std::nullopt;

  const RowDigits digits(kernel.extents[kRows], terms);
  const Sides sides = (grouping == Grouping::Free ? sides_of_operands : sides_of_factors)(terms, digits);
  if (!sides) return std::nullopt;
  auto [rows, columns] = *sides;
  const Index::Terms stored = Index(kernel.stores[0].src(1)).by_stride();
  if (rows != 0 && stored.at(0).is_on(kRows) && (digits.between(stored[0].divisor, stored[0].divisor + 1) & rows) != 0)
    std::swap(rows, columns);
  const RowDigits::Set batch = digits.all() & ~(rows | columns);

  Kernel nested = kernel;
  nested.extents = {digits.size(rows), digits.size(columns), kernel.extents[kElements], 1, 1, digits.size(batch)};
  const Index row = digits.along(kRows, rows) + digits.along(kElements, columns) + digits.along(kBatch, batch);
  nested.stores = transform(substitute_axes(kernel.stores, {row, nested.axis(kDepth)}), [](const UOp& u, UOps src) {
    if (!u.is(Op::Reduce)) return u.with_src(std::move(src));
    const OriginScope origin(u.origin());
    const auto& reduction = u.arg<arg::Reduction>();
    return ir::reduce(reduction.combiner, src, set_of(kDepth))[reduction.value_index];
  });
  return nested;
}

Kernel cut_batch(const Kernel& kernel) {
  const Dependence graph(kernel.stores);
  UOps terms = graph.terms(kDepth);
  std::ranges::copy_if(graph.nodes(), std::back_inserter(terms), [&](const UOp& u) {
    return u.is(Op::Affine) && graph.per_element(u) && graph.varies(u, kWidth);
  });
  const RowDigits digits(kernel.extents[kRows], terms);
  RowDigits::Set batch = 0;
  for (const UOp& u : toposort(terms)) {
    if (u.is(Op::Affine) && graph.per_element(u)) batch |= digits.read_by(u);
  }
  Kernel cut = kernel;
  cut.extents[kBatch] = digits.size(batch);
  cut.extents[kRows] = digits.size(~batch);
  cut.stores = substitute_axes(kernel.stores, {digits.along(kRows, ~batch) + digits.along(kBatch, batch)});
  return cut;
}

}  // namespace onepass
