#include "rewrite/lower/sort.h"

#include "rewrite/kernel/selections.h"
#include "rewrite/layout/selection_layouts.h"
#include "rewrite/lower/lower.h"
#include "rewrite/lower/tile_fold.h"
#include "rewrite/tensor/selection.h"

namespace onepass {
namespace {

using namespace ir;

/// Feeds the networks of a SortPlan. It computes each element where it needs it, in the scope of the rows.
class RowSorter {
 public:
  RowSorter(Context& context, Scope& rows, UOp x, const SortPlan& plan, int64_t count, bool descending)
      : context_(context),
        rows_(rows),
        x_(std::move(x)),
        plan_(plan),
        count_(count),
        descending_(descending),
        gpu_(context.threads.gpu),
        lanes_(rows.lanes()),
        length_(context.kernel.length),
        end_(size(arg::Var::Role::Length, length_)) {
    if (const std::optional<Index>& anchor = context.threads.vectors.anchor)
      shift_ = Scope(rows, kElements, {{index(0)}}).address(anchor->uop(), {}) & index(lanes_ - 1);
  }

  KeyList top(const KeyFormat& format) {
    constexpr int64_t kBatch = 64;  // Elements.
    const KeyFormat group_format(x_.dtype(), plan_.maxima, descending_, context_.limits);
    KeyList groups;
    if (plan_.group > 1) {
      const auto maxima = [&](const UOp& group, int /*lanes*/, UOps& effects) {
        return maximum_of(group, group_format, effects);
      };
      groups = top_keys(context_, group_format, {plan_.maxima, 1, kBatch / plan_.group, maxima}, plan_.kept);
    }
    const auto candidates = [&](const UOp& slot, int lanes, UOps& effects) {
      Chunk chunk{slot, lanes, plan_.candidates == length_ && !is_spread(lanes) ? boolean(true) : exists(slot, lanes)};
      if (plan_.group > 1) {
        const UOp rank = slot / index(plan_.group);
        const UOp is_top = less(rank, size(arg::Var::Role::Length, count_));
        const UOp group = group_format.position(groups.at(context_.threads.team(kElements).row, rank, 1, is_top));
        const UOp position = start_of(bounded_index(group, index(plan_.maxima - 1))) + slot % index(plan_.group);
        chunk = {position, lanes, are_groups_whole() ? is_top : is_top & exists(position, lanes)};
      }
      const UOp x = element(chunk, effects);
      return select(chunk.mask, format.pack(format.priority(x), ramp(chunk.position, lanes), x), format.last());
    };
    return top_keys(context_, format, {plan_.candidates, gpu_ && has_edges() ? 1 : lanes_, kBatch, candidates},
                    plan_.kept);
  }

 private:
  /// Whether the network has more places than the plan gives it keys.
  [[nodiscard]] bool is_spread(int lanes) const {
    const Team team = context_.threads.team(kElements);
    return std::min(plan_.candidates, plan_.group > 1 ? plan_.maxima : plan_.candidates) <
           (gpu_ ? team.lanes * team.warps * lanes : lanes_);
  }
  /// Whether some elements of a row lie outside its aligned vectors.
  [[nodiscard]] bool has_edges() const { return shift_ || length_ % lanes_ != 0; }
  [[nodiscard]] bool are_groups_whole() const { return !shift_ && length_ % plan_.group == 0; }
  [[nodiscard]] UOp start_of(const UOp& group) const {
    return shift_ ? times(group, plan_.group) - shift_ : times(group, plan_.group);
  }
  [[nodiscard]] UOp exists(const UOp& position, int lanes) const {
    const UOp before_end = less(ramp(position, has_edges() ? lanes : 1), end_);
    return shift_ ? less_equal(index(0), position) & before_end : before_end;
  }

  UOp element(const Chunk& chunk, UOps& effects) {
    Scope scope(rows_, kElements, {chunk});
    UOp x = scope.value(x_)[{}];
    append(effects, scope.take_body());
    return x;
  }

  /// The key of the element of a group that comes first, with the group's number for a position.
  Key maximum_of(const UOp& group, const KeyFormat& format, UOps& effects) {
    // Floats that sort downwards are compared as they are, which a GPU does to 16-bit ones in pairs.
    const bool as_floats = descending_ && is_float(x_.dtype());
    const auto compared = [&](const Chunk& chunk, bool masks) {
      const UOp x = element(chunk, effects);
      const UOp value = !as_floats ? format.priority(x) : gpu_ ? x : cast(x, compute_type(x.dtype()));
      return masks ? where(chunk.mask, value, literal(lowest_of(value.dtype()), value.dtype())) : value;
    };
    const auto greater = [](const UOp& a, const UOp& b) { return a ? max(a, b) : b; };

    const UOp start = start_of(group);
    const bool all_exist = !shift_ && plan_.maxima * plan_.group == length_ && !is_spread(1);
    const UOp is_real = all_exist ? boolean(true) : less(start, end_);
    UOp best;
    for (int64_t offset = 0; offset < plan_.group; offset += lanes_) {
      const UOp first = plus(start, index(offset));
      const UOp is_inside = less_equal(index(0), first) & less_equal(first + index(lanes_), end_);
      best = greater(best, compared({first, lanes_, are_groups_whole() ? is_real : is_inside}, !are_groups_whole()));
    }
    // A CPU stays with vectors to the end, since for the greater of two scalars it may branch.
    for (int half = lanes_ / 2; half > 0 && !gpu_; half /= 2)
      best = max(best, permute({best}, lanes_, [&](int i) { return i ^ half; })[0]);
    best = gpu_ ? fold_lanes(*Combiner::of(Op::Max, best.dtype()), {best}, lanes_)[0] : lane(best, 0);

    // The vectors that the ends of the row cut are read as single elements, once, by every thread.
    const UOp last_vector = shift_ ? ((end_ + shift_) & index(-lanes_)) - shift_ : end_ & index(-lanes_);
    for (const UOp& first : {shift_ ? -shift_ : UOp(), has_edges() ? last_vector : UOp()}) {
      if (!first) continue;
      UOp edge;
      for (int i = 0; i < lanes_; ++i)
        edge = greater(edge, compared({first + index(i), 1, exists(first + index(i), 1)}, true));
      best = where(less_equal(start, first) & less(first, start + index(plan_.group)), max(best, edge), best);
    }
    const UOp priority = as_floats ? format.priority(cast(best, x_.dtype())) : best;
    return select(is_real, format.pack(priority, group), format.last());
  }

  Context& context_;
  Scope& rows_;
  const UOp x_;
  const SortPlan plan_;
  const int64_t count_;
  const bool descending_;
  const bool gpu_;
  const int lanes_;
  const int64_t length_;
  const UOp end_;
  UOp shift_;  // How far before the row its first group begins, to be aligned. Null if it always is.
};

}  // namespace

Tile SortedRows::read(const Scope& scope, const UOp& member) const {
  return {scope.counts(set_of(kElements)), [&](const Point& point) {
            const Chunk& chunk = scope.chunk(kElements, point);
            const Key key = keys.at(slot, chunk.position, chunk.lanes, chunk.mask);
            const bool is_value = member.arg<arg::Reduction>().value_index == 0;
            return is_value ? format.element(key) : cast(format.position(key), member.dtype());
          }};
}

SortedRows sort_rows(Context& context, const UOp& sort) {
  const DeviceLimits& limits = context.limits;
  const int64_t count = context.kernel.length;
  const SortPlan plan = plan_of(sort, count, limits);
  Survey beneath(kernel_beneath(sort, context.kernel.rows), limits);
  const UOp x = std::exchange(beneath.kernel.stores, {})[0].src(2);
  beneath.passes = beneath.graph.pass(x);

  Context inner{beneath,
                limits,
                {beneath, candidates_layout(context.threads.layout, beneath, plan, limits), limits},
                context.ids};
  SortedRows sorted{.format = {x.dtype(), beneath.length, is_descending(sort), limits},
                    .slot = context.threads.team(kElements).row};
  sorted.effects = run_passes(inner, [&](Scope& rows) {
    if (!inner.threads.trips(kElements)) inner.pass = 0;  // What earlier passes hold in one tile is still in the cache.
    sorted.keys = RowSorter(inner, rows, x, plan, count, is_descending(sort)).top(sorted.format);
  });
  context.ids = inner.ids;
  for (const auto& [load, pass] : inner.loads) sorted.bytes_read += footprint(beneath.kernel, beneath.graph, load);
  return sorted;
}

}  // namespace onepass
