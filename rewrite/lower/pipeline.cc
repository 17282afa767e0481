#include "rewrite/lower/pipeline.h"

#include "rewrite/layout/pipelined_layouts.h"
#include "rewrite/lower/stages.h"
#include "uop/tensor_map.h"

namespace onepass {
namespace {

using namespace ir;

UOp mbarriers(int64_t count, int64_t arrivals) { return {Op::Mbarrier, DType::Int64, {count}, {}, arg::Id{arrivals}}; }

UOp tensor_map(const Staging::Factor& factor, int64_t lines) {
  using enum arg::Var::Role;
  const UOp& load = factor.value;
  UOps sources = {load.src(0), size(Offset, Index(load.src(1)).offset())};
  for (const Index::Term& term : factor.box) {
    const auto role = term.is_on(kRows) ? Rows : term.is_on(kElements) ? Length : term.is_on(kDepth) ? Depth : Extent;
    sources.push_back(size(role, term.extent));
    if (!term.is_on(factor.along)) sources.push_back(size(Stride, term.stride));
  }
  return {Op::TensorMap, load.dtype(), {}, sources, arg::Id{lines}};
}

UOp warpgroup_of(const Placement& t) {
  if (t.launch.threads == kWarpgroupThreads) return index(0);
  return uniform(special(arg::Special::Thread) / index(kWarpgroupThreads));
}

UOp tiles_before(const Placement& t, const Loop& elements) {
  if (t.kernel.is_chain()) return index(0);
  return elements.repeats() ? plus(times(t.round, t.trips(kElements)), elements.trip()) : t.round;
}

}  // namespace

Pipeline::Pipeline(Context& context, const Loop& outer, UOp first, const UOp& count, int sweep)
    : loop(context.ids, count, &outer),
      nested(context.kernel.graph.reductions(kDepth)),
      context_(context),
      t_(context.threads),
      staging_(*context.kernel.staging),
      plan_(t_.layout, context.kernel, context.limits),
      outer_(outer),
      first_(std::move(first)),
      line_(kLineBytes / size_of(staging_.factor_type)),
      memory_(staging_memory(context)),
      filled_(mbarriers(plan_.stages + 1, 1)),
      emptied_(mbarriers(plan_.stages, int64_t{t_.launch.cluster} * t_.launch.threads / kWarpLanes)),
      sweeps_(sweeps_of_depth(t_.layout, context.kernel, context.limits)),
      earlier_(times(plus(times(tiles_before(t_, outer), sweeps_), index(sweep)), count)) {
  if (sweeps_ > 1) nested = {nested[sweep]};
  for (const Staging::Factor& factor : staging_.factors)
    places_.push_back({plan_.starts[places_.size()], factor.across(),
                       copied_extent(factor, factor.across(), t_.layout, context.kernel)});
}

const TensorCore& Pipeline::core(int columns) const { return *warpgroup_core(t_.layout, columns, context_.kernel); }

bool Pipeline::copies(size_t factor) const {
  if (sweeps_ > 1) return std::ranges::count(staging_.operands_of(nested[0]), staging_.factors[factor].value) > 0;
  return owner_of_tile(factor, t_.layout, context_.kernel) == factor;
}

UOp Pipeline::slot_of(const UOp& trip) const { return plus(earlier_, trip) % index(plan_.stages); }

/// How often the current stage has been used before, modulo 2.
UOp Pipeline::lap() const { return plus(earlier_, loop.trip()) / index(plan_.stages) % index(2); }

UOp Pipeline::produce() {
  const UOp slot = slot_of(loop.trip());
  const UOp fixed =
      plan_.fixed_elements > 0 ? fill(true, index(plan_.stages), group({outer_.inside(memory_)})) : group({});
  // The phase before the first counts as ended, so the first lap does not wait.
  return group({fixed, loop.close({fill(false, slot, effect(Op::Wait, {emptied_, slot, index(1) - lap()}))})});
}

UOp Pipeline::fill(bool fixed, const UOp& slot, const UOp& emptied) const {
  const arg::Id bytes{(fixed ? plan_.fixed_elements : plan_.stage_elements) * size_of(staging_.factor_type)};
  const UOp into = after(memory_, effect(Op::Arrive, {filled_, slot, boolean(true), emptied}, bytes));
  UOps fetches;
  for (size_t number = 0; number < places_.size(); ++number) {
    if (is_fixed(staging_.factors[number], context_.kernel) == fixed && copies(number))
      append(fetches, fetch(number, into, slot));
  }
  return group(fetches);
}

UOps Pipeline::fetch(size_t number, const UOp& into, const UOp& slot) const {
  const Staging::Factor& factor = staging_.factors[number];
  const auto& [start, across, lines] = places_[number];
  context_.loads.emplace(factor.value, 0);
  const int sharers = factor.side == kElements ? t_.launch.cluster : 1;
  const UOp first_line = sharers > 1 ? times(t_.digit(kRows, Level::Cluster), lines / sharers) : index(0);
  const auto origin = [&](int axis) {
    return t_.origin(axis, axis == staged_axis(context_.kernel) ? trip()
                           : axis == kElements                  ? outer_.trip()
                                                                : index(0));
  };
  Scope batch(context_, {});
  UOps boxes;
  for (int64_t first = 0; first < copied_extent(factor, factor.along, t_.layout, context_.kernel); first += line_) {
    UOps sources = {
        into,
        plus(plus(times(slot, plan_.stage_elements), times(first_line, line_)), index(start + first * lines)),
        tensor_map(factor, lines / sharers),
        filled_,
        slot,
        plus(origin(factor.along), index(first)),
        plus(origin(across), first_line)};
    for (const Index::Term& term : std::span(factor.box).subspan(2))
      sources.push_back(batch.address(term.digit().uop(), {}));
    boxes.push_back(effect(Op::FetchBox, sources, arg::Id{sharers > 1 ? 1 : 0}));
  }
  return boxes;
}

/// A factor's current tile from a position of its sum on, once it has landed.
UOp Pipeline::descriptor(const UOp& factor, int64_t position) const {
  const size_t number = staging_.number_of(factor);
  const int side = staging_.factors[number].side;
  const auto& [start, across, lines] = places_[number];
  const bool transposed = across != side;
  const UOp own =
      side == kRows
          ? times(warpgroup_of(t_), kWarpgroupWarps * t_.layout.step(kRows, Level::Warp) * (transposed ? lines : line_))
          : index(0);
  const int64_t deep = transposed ? position * line_ : position / line_ * line_ * lines + position % line_;
  const bool fixed = is_fixed(staging_.factors[number], context_.kernel);
  const UOp slot = fixed ? index(plan_.stages) : slot_of(loop.trip());
  const UOp filled = after(memory_, effect(Op::Wait, {filled_, slot, fixed ? index(0) : lap()}));
  return {Op::Descriptor,
          factor.dtype(),
          {},
          {filled, plus(plus(times(slot, plan_.stage_elements), own), index(start + deep))},
          arg::Panels{lines, transposed}};
}

UOp Pipeline::start_product(UOp sums, absl::FunctionRef<UOp(int64_t)> left, const UOp& right) const {
  const Staging::Factor& factor = staging_.factors[staging_.number_of(right)];
  const int64_t depth = std::min(multiplied_extent(t_.layout, factor.summed, context_.kernel),
                                 copied_extent(factor, factor.summed, t_.layout, context_.kernel));
  for (int64_t position = 0; position < depth; position += staging_.tensor_core->left.size(1))
    sums = {Op::Wmma, sums.dtype(), sums.shape(), {left(position), descriptor(right, position), sums}};
  return sums;
}

// A left factor that is the same on every trip could stay in registers. But ptxas may then give those registers to the
// left factor of another Wmma, and so lose it (seen with CUDA 13.0).
UOps Pipeline::start_nested(UOps sums) const {
  for (size_t i = 0; i < nested.size(); ++i) {
    const auto [left, right] = staging_.operands_of(nested[i]);
    sums[i] = start_product(sums[i], std::bind_front(&Pipeline::descriptor, this, left), right);
  }
  return sums;
}

// Each warp tells the producer of every block that copies to this one.
UOp Pipeline::release(const UOp& trip, const UOp& effects, const UOp& gate) const {
  const int cluster = t_.launch.cluster;
  const UOp lane = special(arg::Special::Thread) % index(kWarpLanes);
  const UOp barriers = cluster == 1 ? emptied_ : UOp(Op::Peer, emptied_.dtype(), emptied_.shape(), {emptied_, lane});
  return effect(Op::Arrive, {barriers, slot_of(trip), both(less(lane, index(cluster)), gate), effects}, arg::Id{0});
}

}  // namespace onepass
