#include "rewrite/kernel/survey.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <numeric>

#include "rewrite/cost.h"
#include "rewrite/kernel/chain.h"
#include "rewrite/kernel/ranges.h"
#include "rewrite/kernel/staging.h"

namespace onepass {
namespace {

constexpr int kAlignmentBytes = 16;

/// The index of an access, counted from an aligned address.
Index from_aligned_base(const UOp& access) {
  return Index(access.src(1)) + Index(global_of(access).misalignment / element_bytes(access));
}

}  // namespace

Survey::Survey(const Kernel& kernel, const DeviceLimits& limits)
    : kernel(kernel),
      rows(kernel.extents[kRows]),
      length(kernel.extents[kElements]),
      depth(kernel.extents[kDepth]),
      width(kernel.extents[kWidth]),
      graph(kernel.stores),
      main(main_access(kernel, graph)) {
  const Index::Terms digits = Index(main.src(1)).by_stride();
  if (!digits.empty() && depth == 1) std::tie(columns, run) = std::pair(digits[0].is_on(kRows), digits[0].extent);

  absl::flat_hash_set<UOp> tuples;
  for (const UOp& u : graph.nodes()) {
    grouping = std::max(grouping, grouping_of(u));
    draws = draws || u.is(Op::Threefry);
    if ((u.is(Op::Reduce) || u.is(Op::Scan)) && !reduces(u, kDepth)) {
      if (!tuples.insert(ir::members_of(u)[0]).second) continue;
      int& bytes = u.is(Op::Scan) ? scanned_bytes : reduces(u, kRows) ? crossing_bytes : reduced_bytes;
      for (const UOp& member : u.src()) bytes += size_of(member.dtype());
      const Combiner& combiner = combiner_of(u);
      ops += static_cast<int>(toposort(combiner.summarise.empty() ? combiner.combine : combiner.summarise).size());
      largest_combiner = std::max(largest_combiner, toposort(combiner.combine).size());
    }
    is_ordered = is_ordered || (reduces(u, kElements) && combiner_of(u).is_ordered);
    if (reduces(u, kElements) || u.is(Op::Threshold)) passes = std::max(passes, graph.pass(u));
    if (u.is(Op::Store) && !graph.per_element(u)) result_bytes = std::max(result_bytes, element_bytes(u));
    if (!graph.per_element(u)) continue;
    ops += cost::instructions(u);
    if (u.is(Op::Store)) passes = std::max(passes, graph.pass(u) + 1);
    if (is_access(u) && is_streamed(u)) {
      const Index::Terms own = Index(u.src(1)).by_stride();
      if (!own.empty() && own[0].is_on(columns ? kElements : kRows)) transposed = u;
      widest_element = std::max(widest_element, element_bytes(u));
      if (u.is(Op::Load)) loaded_bytes += element_bytes(u);
    }
  }
  staging = find_staging(*this, limits);
}

// Memory that the kernel also reads is written last, once no pass can need what it held.
int Survey::pass_of(const UOp& u) const {
  if (u.is(Op::Threshold)) return graph.pass(u) - 1;
  if (u.is(Op::Reduce)) return graph.pass(u) - (reduces(u, kElements) ? 1 : 0);
  return global_of(u).aliased ? passes - 1 : graph.pass(u);
}

bool Survey::is_streamed(const UOp& access) const {
  if (access == main && depth == 1) return true;
  if (!graph.per_element(access.src(1)) || (rows > 1 && !graph.varies(access.src(1), kRows))) return false;
  // Nor is one that is much repeated, if it is small or else stays in place from one element to the next.
  const Index at(access.src(1));
  if (depth > 1 || !at.is_regular() || at.span() > rows * length / cost::kManyRepeats) return true;
  const auto moves = [](const Index::Term& t) { return t.is_on(kElements) && t.divisor == 1; };
  const int64_t reused = at.span(kElements) <= length / cost::kManyRepeats ? at.span(kElements) : at.span();
  return reused * element_bytes(access) > cost::kFirstCache && std::ranges::any_of(at.terms(), moves);
}

UOps Survey::loads_between_products() const {
  return filter(graph.nodes(), [&](const UOp& u) { return u.is(Op::Load) && is_between_products(u, graph); });
}

Vectors Survey::vectors(int axis, int lanes, bool may_peel) const {
  Vectors plain{axis, lanes};
  if (!may_peel || axis == kRows || lanes == 1) return plain;
  const Vectors peeled{axis, lanes, from_aligned_base(main)};
  return peeled.anchor->is_regular() && lane_step(main.src(1), peeled) == 1 &&
                 aligned_lanes(main, plain) < aligned_lanes(main, peeled)
             ? peeled
             : plain;
}

std::optional<int64_t> Survey::lane_step(const UOp& index, const Vectors& vectors) const {
  const auto pattern = IndexPattern::of(index, {vectors.axis, vectors.lanes, vectors.anchor}, graph);
  return pattern ? pattern->step() : std::nullopt;
}

int Survey::aligned_lanes(const UOp& access, const Vectors& vectors) const {
  const int64_t step = lane_step(access.src(1), vectors).value_or(0);
  if (std::abs(step) != 1 || splits_vectors(access, vectors)) return 1;
  Index lowest = from_aligned_base(access) + Index(step < 0 ? 1 - vectors.lanes : 0);
  if (vectors.anchor) lowest = lowest + *vectors.anchor * -step;
  const auto pattern = IndexPattern::of(lowest.uop(), {vectors.axis, vectors.lanes, vectors.anchor}, graph).value();
  const int widest = std::min(vectors.lanes, kAlignmentBytes / element_bytes(access));
  return static_cast<int>(std::gcd(std::gcd(widest, pattern.modulus), pattern.offsets[0]));
}

bool Survey::splits_vectors(const UOp& access, const Vectors& vectors) const {
  if (!must_obey_gate(access)) return false;
  return std::ranges::any_of(toposort({&access.src(2), 1}, is_range_test), [&](const UOp& u) {
    if (!is_range_test(u)) return false;
    const auto pattern = IndexPattern::of(u.src(0), {vectors.axis, vectors.lanes, vectors.anchor}, graph);
    return !pattern || !pattern->stays_within(0);
  });
}

}  // namespace onepass
