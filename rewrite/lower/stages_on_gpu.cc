// A block keeps tiles of the factors in a ring of stages in shared memory. While it folds one stage, the next ones are
// on their way, and one barrier a trip both publishes the stage that has arrived and frees the one before it.

#include "rewrite/kernel/staging.h"
#include "rewrite/layout/staged.h"
#include "rewrite/lower/stages.h"
#include "rewrite/lower/tile_fold.h"

namespace onepass {
namespace {

using namespace ir;

class Ring {
 public:
  Ring(Context& context, Scope& pairs, const Loop& tiles)
      : context_(context),
        t_(context.threads),
        staging_(*context.kernel.staging),
        type_(staging_.factor_type),
        nested_(context.kernel.graph.reductions(kDepth)),
        plan_(t_.layout, context.kernel, context.limits),
        pairs_(pairs),
        tiles_(tiles),
        memory_(tiles.inside(local(type_, plan_.bytes / size_of(type_), {kRequestedLocal}))) {
    for (int64_t start = 0; const Staging::Factor& factor : staging_.factors) {
      factors_.push_back(swizzled(factor, start));
      start += tile_extent(t_.layout, factor.side) * tile_extent(t_.layout, kDepth);
    }
  }

  /// Defines the states, and returns the memory once no thread needs the stages in it.
  UOp run() {
    const int64_t ahead = plan_.stages - 1;
    UOps effects;
    for (int64_t trip = 0; trip < ahead; ++trip) {
      const Filling filling = fill(memory_, index(trip), index(trip * plan_.stage_elements));
      effects.push_back(settle({group(filling.early), group(filling.fetches), group(filling.late)}, ahead - 1));
    }

    Loop depth(context_.ids, t_.trips(kDepth), &tiles_);
    const auto stage_of = [&](const UOp& trip) { return times(trip % index(plan_.stages), plan_.stage_elements); };
    const UOp memory = after(memory_, barrier(arg::Barrier::Block, {depth.trip()}));
    const UOp later = depth.trip() + index(ahead);
    const Filling filling = fill(memory, later, stage_of(later));
    const UOps steps = staging_.tensor_core != nullptr ? on_tensor_cores(depth, memory, stage_of(depth.trip()))
                                                       : in_registers(depth, memory, stage_of(depth.trip()));
    UOps body = {group(filling.early)};
    append(body, interleave(steps, filling.fetches));
    append(body, filling.late);
    effects.push_back(depth.close({settle(body, ahead - 1)}));

    for (size_t i = 0; i < nested_.size(); ++i) pairs_.define_members(nested_[i], by_chunk(depth.result(carried_[i])));
    return {Op::After, staging_.state_type, {}, {memory_, barrier(arg::Barrier::Block, {settle(effects, 0)})}};
  }

 private:
  /// What fills one stage. A factor that cannot be fetched is loaded early, and computed and stored late.
  struct Filling {
    UOps early;
    UOps fetches;
    UOps late;
  };

  /// Its lines lie along the axis on which the factor has neighbours in global memory.
  [[nodiscard]] SharedTile swizzled(const Staging::Factor& factor, int64_t start) const {
    constexpr int64_t kBanks = 8;  // Of one vector each.
    const int lanes = kWidestFetch / size_of(type_);
    const int64_t line = tile_extent(t_.layout, factor.along);
    // Without tensor cores, neighbouring threads read the same line, or else lines that lie a vector's length apart.
    const bool tensor_cores = staging_.tensor_core != nullptr;
    return {.across = factor.along == kDepth ? factor.side : kDepth,
            .along = factor.along,
            .pitch = line,
            .start = start,
            .lanes = lanes,
            .patterns = tensor_cores || factor.along == kDepth ? std::min(line / lanes, kBanks) : 1,
            .lines_alike = std::max<int64_t>(kBanks * lanes / line, tensor_cores ? 1 : lanes)};
  }

  [[nodiscard]] size_t number_of(const UOp& factor) const {
    return std::ranges::find(staging_.factors, factor, &Staging::Factor::value) - staging_.factors.begin();
  }
  [[nodiscard]] UOp settle(UOps effects, int64_t under_way) const {
    return staging_.fetches() ? effect(Op::Settle, std::move(effects), arg::Id{under_way}) : group(std::move(effects));
  }

  /// `steps`, with an even share of `others` in each gap between them.
  static UOps interleave(const UOps& steps, const UOps& others) {
    UOps all = {steps[0]};
    for (size_t gap = 0, gaps = steps.size() - 1; gap < gaps; ++gap) {
      all.insert(all.end(), others.begin() + gap * others.size() / gaps,
                 others.begin() + (gap + 1) * others.size() / gaps);
      all.push_back(steps[gap + 1]);
    }
    return all;
  }

  /// This thread's share of one axis of a tile, which `sharers` threads at this distance take in rounds.
  [[nodiscard]] Chunks share(int axis, const UOp& trip, int lanes, int64_t distance, int64_t sharers) const {
    const UOp own = times(digit(thread_, distance, sharers, t_.launch.threads), lanes);
    const UOp along = axis == kDepth ? trip : axis == kElements ? tiles_.trip() : index(0);
    Chunks chunks;
    for (int64_t first = 0; first < tile_extent(t_.layout, axis); first += sharers * lanes) {
      Chunk& chunk = chunks.emplace_back(t_.chunk(axis, along, {own, first}, lanes));
      if (axis == kDepth) chunk.mask = chunk.readable = both(less(trip, t_.trips(kDepth)), chunk.mask);
    }
    return chunks;
  }

  /// A trip past the last fills it with zeros.
  [[nodiscard]] Filling fill(const UOp& memory, const UOp& trip, const UOp& stage) const {
    Filling filling;
    for (size_t i = 0; i < factors_.size(); ++i) {
      const Staging::Factor& factor = staging_.factors[i];
      const SharedTile& tile = factors_[i];
      const int64_t in_line = std::min<int64_t>(tile.pitch / factor.lanes, t_.launch.threads);
      Scope scope(context_, {factor.along, factor.lanes});
      scope.bind(tile.along, share(tile.along, trip, factor.lanes, 1, in_line));
      scope.bind(tile.across, share(tile.across, trip, 1, in_line, t_.launch.threads / in_line));
      const Tile values = staged_factor(factor, type_, scope);
      for_each_point(scope.counts(set_of(factor.side) | set_of(kDepth)), [&](const Point& point) {
        const UOps store = {memory, tile.address(stage, scope, point), values[point], boolean(true)};
        (factor.fetched ? filling.fetches : filling.late)
            .push_back(effect(factor.fetched ? Op::Fetch : Op::Store, store, arg::Access{factor.lanes}));
      });
      if (!factor.fetched) append(filling.early, scope.loads);
      append(filling.late, scope.effects);
    }
    return filling;
  }

  /// The Fragments of a staged factor, for the depth of one instruction. Each is the left operand of one instruction,
  /// or the right operands of two.
  [[nodiscard]] UOps fragments(const UOp& widened, const UOp& memory, const UOp& stage, int64_t position) const {
    const SharedTile& tile = factors_[number_of(widened.src(0))];
    const int64_t piece = fragment_piece().size(0);
    const auto bits = [&](int64_t divisor, int64_t extent) { return thread_ / index(divisor) % index(extent); };
    const int side = tile.along == kDepth ? tile.across : tile.along;
    const UOp warp_start = times(t_.digit(side, Level::Warp), t_.layout.step(side, Level::Warp));
    UOp outer = plus(warp_start, times(bits(side == kRows ? piece : 2 * piece, 2), piece));
    UOp deep = times(bits(side == kRows ? 2 * piece : piece, 2), piece);
    const bool transposes = tile.along != kDepth;
    UOp& line = transposes ? deep : outer;
    line = line + bits(1, piece);

    UOps all;
    for (int64_t first = 0; first < t_.layout.step(side, Level::Warp); first += 2 * piece) {
      const UOp at = transposes ? tile.address(stage, {deep, position}, {outer, first})
                                : tile.address(stage, {outer, first}, {deep, position});
      const UOp rows = tile.load(memory, at, tile.lanes);
      all.push_back({Op::Fragment, rows.dtype(), rows.shape(), {rows}, arg::Id{transposes ? 1 : 0}});
    }
    return all;
  }

  /// One trip's work, in steps between which other instructions should go. Each loads the operands of the next before
  /// it multiplies its own.
  UOps on_tensor_cores(Loop& depth, const UOp& memory, const UOp& stage) {
    const TensorCore& core = *staging_.tensor_core;
    const int64_t count = t_.layout.step(kRows, Level::Warp) * t_.layout.step(kElements, Level::Warp) /
                          (kWarpLanes * lanes_in(core.sums));
    for (size_t i = 0; i < nested_.size(); ++i)
      carried_.push_back(depth.carry(UOps(count, constant(0, core.sum)), lanes_in(core.sums)));
    std::vector<UOps> sums = carried_;
    UOps steps;
    UOps multiplied;
    for (int64_t position = 0; position < tile_extent(t_.layout, kDepth); position += core.left.size(1)) {
      UOps step;
      const UOp before = group(std::exchange(multiplied, {}));
      for (size_t i = 0; i < nested_.size(); ++i) {
        UOps factors = factors_of(nested_[i]);
        if (staging_.factors[number_of(factors[0].src(0))].side == kElements) std::swap(factors[0], factors[1]);
        const UOps left = fragments(factors[0], memory, stage, position);
        const UOps right = fragments(factors[1], memory, stage, position);
        append(step, {group(left), group(right)});
        UOp* sum = sums[i].data();
        for (const UOp& a : left) {
          for (size_t j = 0; j < 2 * right.size(); ++j, ++sum) {
            const UOp b = slice(right[j / 2], j % 2 == 0 ? 0 : lanes_in(core.right), lanes_in(core.right));
            multiplied.push_back(*sum = UOp(Op::Wmma, sum->dtype(), sum->shape(), {a, b, *sum}));
          }
        }
      }
      step.push_back(before);
      steps.push_back(group(step));
    }
    steps.push_back(group(multiplied));
    for (size_t i = 0; i < nested_.size(); ++i) depth.update(carried_[i], sums[i]);
    return steps;
  }

  UOps in_registers(Loop& depth, const UOp& memory, const UOp& stage) {
    const int lanes = t_.vectors.lanes;
    Loop positions(context_.ids, index(tile_extent(t_.layout, kDepth) / lanes), &depth);
    const auto is_staged = [&](const UOp& u) { return number_of(u) < factors_.size(); };
    const auto ignores_zeros = [&](const UOp& u) { return std::ranges::count_if(factors_of(u), is_staged) == 2; };
    Chunks chunks;
    for (int k = 0; k < lanes; ++k) {
      Chunk& chunk = chunks.emplace_back(t_.chunk(kDepth, depth.trip(), {times(positions.trip(), lanes), k}, 1));
      if (std::ranges::all_of(nested_, ignores_zeros)) chunk.mask = chunk.any = boolean(true);
    }
    Scope scope(pairs_, kDepth, std::move(chunks));
    for (size_t i = 0; i < factors_.size(); ++i) {
      const UOp& factor = staging_.factors[i].value;
      scope.define(factor, factors_[i].read(memory, stage, scope).to(factor.dtype()));
    }

    // Where there are registers for it, each trip folds its own terms first, which shortens the chain of roundings.
    constexpr int64_t kFewStates = 32;
    const bool in_two_steps = !context_.kernel.has_fixed_grouping() &&
                              empty_states(scope, nested_[0], kDepth).points() * staging_.states * lanes <= kFewStates;
    std::vector<Carried> inner;
    for (const UOp& reduction : nested_) {
      carried_.push_back(depth.carry(empty_states(scope, reduction, kDepth).all, lanes));
      inner.emplace_back(scope, reduction, kDepth, positions, in_two_steps ? UOps() : carried_.back());
    }
    const UOp end = positions.close({});
    for (size_t i = 0; i < nested_.size(); ++i) {
      const States folded = inner[i].result();
      depth.update(carried_[i],
                   in_two_steps ? (*combiner_for(nested_[i], folded))(carried_[i], folded.all) : folded.all);
    }
    return {group({}), end};
  }

  /// The result of a matrix instruction has the vectors of two rows.
  [[nodiscard]] States by_chunk(const UOps& carried) const {
    States states{pairs_.counts(set_of(kRows) | set_of(kElements)), carried};
    if (staging_.tensor_core == nullptr) return states;
    const int lanes = t_.vectors.lanes;
    const int rows = lanes_in(staging_.tensor_core->sums) / lanes;
    states.all.clear();
    for_each_point(states.counts, [&](const Point& p) {
      states.all.push_back(
          slice(carried[p[kRows] / rows * states.counts[kElements] + p[kElements]], p[kRows] % rows * lanes, lanes));
    });
    return states;
  }

  Context& context_;
  const Placement& t_;
  const Staging& staging_;
  const DType type_;
  const UOps nested_;
  const SharedPlan plan_;
  Scope& pairs_;
  const Loop& tiles_;
  const UOp memory_;
  const UOp thread_ = special(arg::Special::Thread);
  std::vector<SharedTile> factors_;
  std::vector<UOps> carried_;  // For each nested reduction.
};

}  // namespace

void fold_in_stages(Context& context, Scope& pairs, const Loop& tiles) {
  pairs.prologue.push_back(group({Ring(context, pairs, tiles).run()}));
}

SharedStates share_states_on_gpu(Context& context, const Loop& tiles) {
  const Placement& t = context.threads;
  Scope pairs(context, t.vectors);
  pairs.bind(kRows, t.chunks(kRows, index(0))).bind(kElements, t.chunks(kElements, tiles.trip()));
  const UOp memory = Ring(context, pairs, tiles).run();
  const int64_t pitch = SharedPlan(t.layout, context.kernel, context.limits).state_pitch;
  const arg::Access pieces = widest_access(memory.dtype(), t.vectors.lanes);
  SharedStates shared;
  UOps stores = {group({memory})};
  for (const UOp& reduction : context.kernel.graph.reductions(kDepth)) {
    for (const Tile& member : pairs.values(members_of(reduction))) {
      const int64_t start = std::ssize(shared.tiles) * tile_extent(t.layout, kRows) * pitch;
      const SharedTile& tile = shared.tiles.emplace_back(SharedTile{kRows, kElements, pitch, start});
      for_each_point(pairs.counts(set_of(kRows) | set_of(kElements)), [&](const Point& point) {
        stores.push_back(write(memory, tile.address(index(0), pairs, point), member[point], boolean(true), pieces));
      });
    }
  }
  append(stores, pairs.effects);
  shared.memory = after(memory, barrier(arg::Barrier::Block, stores));
  return shared;
}

}  // namespace onepass
