#include "rewrite/kernel/survey.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <numeric>

#include "uop/combiner.h"

namespace onepass {
namespace {

constexpr int kAlignmentBytes = 16;

/// The index of an access, counted from an aligned address.
Index from_aligned_base(const UOp& access) {
  return Index(access.src(1)) + Index(global_of(access).misalignment / element_bytes(access));
}

}  // namespace

Survey::Survey(const Kernel& kernel)
    : rows(kernel.rows), length(kernel.length), graph(kernel.stores), main(main_access(kernel, graph)) {
  const Index::Terms digits = Index(main.src(1)).by_stride();
  if (!digits.empty()) std::tie(columns, run) = std::pair(digits[0].is_on(AxisKind::Row), digits[0].extent);

  absl::flat_hash_set<UOp> tuples;
  for (const UOp& u : graph.nodes()) {
    if (u.is(Op::Reduce) || u.is(Op::Scan)) {
      const auto& [combiner, axes, value_index, exclusive] = u.arg<arg::Reduction>();
      if (!tuples.emplace(u.op(), DType::Void, Dims{}, u.src(), arg::Reduction{combiner, axes, 0, exclusive}).second)
        continue;
      for (const UOp& member : u.src()) (u.is(Op::Reduce) ? reduced_bytes : scanned_bytes) += size_of(member.dtype());
      ops += static_cast<int>(toposort(combiner->summarise.empty() ? combiner->combine : combiner->summarise).size());
    }
    if (u.is(Op::Reduce)) passes = std::max(passes, graph.pass(u));
    if (u.is(Op::Store) && !graph.per_element(u)) result_bytes = std::max(result_bytes, element_bytes(u));
    if (!graph.per_element(u)) continue;
    ops += u.is(Op::Threefry) ? 128 : is_transcendental(u.op()) && !u.is_fast() ? 8 : 1;
    if (u.is(Op::Store)) passes = std::max(passes, graph.pass(u) + 1);
    if (is_access(u) && is_streamed(u)) {
      const Index::Terms own = Index(u.src(1)).by_stride();
      crossed = crossed || (!own.empty() && own[0].is_on(columns ? AxisKind::Position : AxisKind::Row));
      widest_element = std::max(widest_element, element_bytes(u));
      if (u.is(Op::Load)) loaded_bytes += element_bytes(u);
    }
  }
}

// Memory that the kernel also reads is written last, once no pass can need what it held.
int Survey::pass_of(const UOp& u) const {
  if (u.is(Op::Reduce)) return graph.pass(u) - 1;
  return global_of(u).aliased ? passes - 1 : graph.pass(u);
}

bool Survey::is_streamed(const UOp& access) const {
  return access == main ||
         (graph.per_element(access.src(1)) && (rows == 1 || graph.varies(access.src(1), AxisKind::Row)));
}

Vectors Survey::vectors(AxisKind axis, int lanes, bool may_peel) const {
  Vectors plain{axis, lanes};
  if (!may_peel || axis == AxisKind::Row || lanes == 1) return plain;
  const Vectors peeled{axis, lanes, from_aligned_base(main)};
  return peeled.anchor->is_regular() && lane_step(main.src(1), peeled) == 1 &&
                 aligned_lanes(main, plain) < aligned_lanes(main, peeled)
             ? peeled
             : plain;
}

std::optional<int64_t> Survey::lane_step(const UOp& index, const Vectors& vectors) const {
  if (vectors.lanes == 1) return 0;
  const auto no_carry_within_a_vector = [&](int64_t period) { return !vectors.anchor && period % vectors.lanes == 0; };
  const Index sum(index);
  int64_t step = 0;
  for (const Index::Term& t : sum.terms()) {
    if (!graph.varies(t.base, vectors.axis)) continue;
    if (!t.base.is(Op::Axis)) return std::nullopt;
    if (t.divisor == 1 ? !t.is_top() && !no_carry_within_a_vector(t.extent) : !no_carry_within_a_vector(t.divisor)) {
      return std::nullopt;
    }
    if (t.divisor == 1) step += t.stride;
  }
  return step;
}

int Survey::aligned_lanes(const UOp& access, const Vectors& vectors) const {
  const int64_t step = lane_step(access.src(1), vectors).value_or(0);
  if (std::abs(step) != 1) return 1;
  // Whatever is known to be a multiple of the vector's length is taken out of the address of its lowest lane.
  Index lowest = from_aligned_base(access) + Index(step < 0 ? 1 - vectors.lanes : 0);
  if (vectors.anchor) lowest = lowest + *vectors.anchor * -step;
  int64_t aligned = std::gcd(std::min(vectors.lanes, kAlignmentBytes / element_bytes(access)), lowest.offset());
  for (const Index::Term& t : lowest.terms()) {
    if (!t.is_on(vectors.axis) || t.divisor != 1) aligned = std::gcd(aligned, t.stride);
  }
  return static_cast<int>(aligned);
}

}  // namespace onepass
