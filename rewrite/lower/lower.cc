// Lowering walks a kernel graph once for each pass over the row, turning every node into a RegisterTensor.

#include "rewrite/lower/lower.h"

#include <algorithm>

#include "rewrite/layout/fit_layout.h"
#include "rewrite/lower/addresses.h"
#include "rewrite/lower/cpu_scan.h"
#include "rewrite/lower/ladder.h"
#include "rewrite/lower/peel.h"
#include "rewrite/lower/tile_fold.h"
#include "rewrite/rules.h"

namespace onepass {
namespace {

using namespace ir;

/// Lowers the kernel for one slot of rows.
class RowLowering {
 public:
  RowLowering(const Kernel& kernel, const Placement& threads, Ladder& ladder, Ids& ids, RowSlot slot)
      : kernel_(kernel),
        survey_(threads.kernel),
        graph_(survey_.graph),
        threads_(threads),
        ladder_(ladder),
        ids_(ids),
        slot_(std::move(slot)) {
    const RegisterLayout one_slot = threads.layout.with(kRows, Level::Grid, 1).with(kRows, Level::Register, 1);
    tile_layout_ = one_slot.with(kElements, Level::Loop, 1);
    for (int pass = 0; pass < survey_.passes; ++pass) run_pass(pass);
    for (const UOp& store : kernel.stores) {
      if (!graph_.per_element(store))
        effects.push_back(write(store, value(store.src(2)).squeeze(1).chunk(0), std::nullopt));
    }
  }

  UOps early_loads;  ///< To be issued before anything waits for one of them.
  UOps effects;
  int64_t bytes_read = 0;

 private:
  /// A chunk of the tile, by its number; none for a value of the row.
  using Where = std::optional<size_t>;

  void run_pass(int pass) {
    const Placement& t = threads_;
    Loop loop(ids_, t.trips(pass));
    loop_ = &loop;
    chunks_ = t.chunks(loop.trip(),
                       t.vectors.anchor ? coordinate(t.vectors.anchor->uop(), slot_.first, index(0), {}) : UOp());
    if (!loop.repeats()) {
      for (auto& [u, tile] : tiles_) resident_.insert_or_assign(u, std::move(tile));
    }
    tiles_.clear();
    pass_ = pass;

    UOps members;
    UOps stores;
    for (const UOp& u : graph_.nodes()) {
      if (u.is(Op::Reduce) && survey_.pass_of(u) == pass) members.push_back(u);
      if (u.is(Op::Store) && graph_.per_element(u) && survey_.pass_of(u) == pass) stores.push_back(u);
    }
    UOps written;
    for (size_t c = 0; c < chunks_.size(); ++c) {
      for (const UOp& store : stores) written.push_back(write(store, value(store.src(2)).chunk(c), c));
    }
    const Combiner* combiner = members.empty() ? nullptr : members[0].arg<arg::Reduction>().combiner.get();
    const int unfolded_lanes = lanes_of_state(t);
    UOps state;
    if (combiner != nullptr) state = fold_tile(t, chunks_, *combiner, values(members[0].src()));
    const UOps carried =
        loop.carry(combiner != nullptr ? combiner->identity : UOps{}, int64_t{unfolded_lanes} * t.row_lanes);
    if (combiner != nullptr && loop.repeats()) loop.update(carried, (*combiner)(carried, state));

    UOps body = std::exchange(trip_loads_, {});
    append(body, std::exchange(trip_checks_, {}));
    append(body, written);
    effects.push_back(loop.close(std::move(body)));
    loop_ = nullptr;
    if (combiner == nullptr) return;

    state = fold_lanes(*combiner, loop.repeats() ? loop.result(carried) : state, unfolded_lanes);
    state = ladder_.reduce(*combiner, state, pass, pass + 1 == survey_.passes);
    for (const UOp& u : members)
      row_values_.emplace(u, of_row(widen(state[u.arg<arg::Reduction>().value_index], t.row_lanes)));
  }

  [[nodiscard]] RegisterTensor of_row(const UOp& v) const {
    RegisterLayout layout = *tile_layout_;
    for (int level = 0; level < kLevelCount; ++level) layout = layout.with(kElements, static_cast<Level>(level), 1);
    return {{layout.size(kRows), 1}, layout, {v}};
  }

  /// A tile, or a value of the row, from the value of each of its chunks.
  RegisterTensor generate(const UOp& u, absl::FunctionRef<UOp(Where)> chunk) {
    if (!graph_.per_element(u)) return of_row(chunk(std::nullopt));
    std::vector<UOp> all;
    for (size_t c = 0; c < chunks_.size(); ++c) all.push_back(chunk(c));
    return {{tile_layout_->size(kRows), tile_layout_->size(kElements)}, tile_layout_, std::move(all)};
  }

  std::vector<RegisterTensor> values(const UOps& nodes) {
    std::vector<RegisterTensor> tiles;
    for (const UOp& u : nodes) tiles.push_back(value(u));
    return tiles;
  }

  // The recursion is as deep as a kernel, which `fuse` keeps small.
  RegisterTensor value(const UOp& u) {
    UOpMap<RegisterTensor>& known = graph_.per_element(u) ? tiles_ : row_values_;
    if (const auto found = known.find(u); found != known.end()) return found->second;
    RegisterTensor tile =
        resident_.contains(u) && kept_bytes(u) == register_bytes(u) ? keep(resident_.at(u)) : compute(u);
    return known.insert_or_assign(u, std::move(tile)).first->second;
  }

  RegisterTensor compute(const UOp& u) {
    switch (u.op()) {
      case Op::Const:
      case Op::DefineVar: return of_row(u);
      case Op::Affine: return generate(u, [&](Where c) { return lanes_of(u, c); });
      case Op::Load: return load(u);
      case Op::Scan: return scan(u);
      case Op::Check: return check(u);
      case Op::Clamp:
        return RegisterTensor::map({value(u.src(0))}, [&](const std::vector<UOp>& x) { return lower_clamp(u, x[0]); });
      default: return map_elementwise(u, values(u.src()));
    }
  }

  // A resident row is kept in whichever form takes the fewest registers, such as the 16-bit floats that were loaded
  // rather than what they were widened to, and the rest is computed again.

  static int register_bytes(const UOp& u) { return u.dtype() == DType::Bool ? 4 : size_of(u.dtype()); }

  int kept_bytes(const UOp& u) {
    if (!graph_.per_element(u) || u.is(Op::Affine)) return 0;
    if (!is_elementwise(u.op())) return register_bytes(u);
    if (const auto found = kept_bytes_.find(u); found != kept_bytes_.end()) return found->second;
    int beneath = 0;
    for (size_t i = 0; i < u.src().size(); ++i) beneath += i > 0 && u.src(i) == u.src(i - 1) ? 0 : kept_bytes(u.src(i));
    return kept_bytes_[u] = std::min(beneath, register_bytes(u));
  }

  [[nodiscard]] RegisterTensor keep(const RegisterTensor& tile) const {
    if (size_of(tile.dtype()) >= 4 || !threads_.gpu) return tile;
    return RegisterTensor::map({tile}, [&](const std::vector<UOp>& x) {
      return UOp(Op::Keep, x[0].dtype(), x[0].shape(), {x[0]}, arg::Id{pass_});
    });
  }

  /// An index of the kernel graph, where the axes have these values.
  UOp coordinate(const UOp& u, const UOp& row, const UOp& position, Where c) {
    return lower_index(u, [&](const UOp& base) {
      if (base.is(Op::Clamp)) return value(base).chunk(c.value_or(0));
      return base.arg<arg::Coordinate>().kind == AxisKind::Row ? row : position;
    });
  }

  [[nodiscard]] int width(Where c) const { return threads_.row_lanes * (c ? chunks_[*c].lanes : 1); }
  [[nodiscard]] std::optional<int64_t> lane_step(const UOp& at, Where c) const {
    return width(c) == 1 ? 0 : survey_.lane_step(at, threads_.vectors);
  }
  UOp first_lane_of(const UOp& at, Where c) {
    // Dividing a position into digits would take a CPU longer than moving a vector, so it does that once for a tile.
    const Vectors tile{AxisKind::Position, static_cast<int>(threads_.layout.step(kElements, Level::Warp))};
    if (const auto step = threads_.gpu || c.value_or(0) == 0 ? std::nullopt : survey_.lane_step(at, tile)) {
      return plus(first_lane_of(at, 0), times(index(static_cast<int64_t>(*c) * chunks_[0].lanes), stride(*step)));
    }
    return coordinate(at, slot_.first, c ? chunks_[*c].position : UOp(), c);
  }

  UOp lanes_of(const UOp& at, Where c) {
    const std::optional<int64_t> step = lane_step(at, c);
    if (step) return *step == 0 ? first_lane_of(at, c) : ramp(first_lane_of(at, c), width(c), stride(*step));
    return coordinate(at, ramp(slot_.first, threads_.row_lanes),
                      c ? ramp(chunks_[*c].position, chunks_[*c].lanes) : UOp(), c);
  }

  /// A Load, or the Store of `data`, with the widest instructions that its addresses allow.
  UOp access(const UOp& u, Where c, const UOp& gate, const UOp& data = {}) {
    const UOp& at = u.src(1);
    const int64_t step = lane_step(at, c).value_or(0);
    const bool contiguous = std::abs(step) == 1;
    const auto in_memory_order = [&](const UOp& v) { return step == -1 ? reversed(v) : v; };
    const UOp address = contiguous ? plus(first_lane_of(at, c), index(step < 0 ? 1 - width(c) : 0)) : lanes_of(at, c);
    const int64_t lanes = contiguous ? width(c) : address.size();
    const arg::Access pieces{contiguous ? survey_.aligned_lanes(u, threads_.vectors) : 1};
    // The first lane of a vector is masked only if they all are.
    const auto moved = [&](const UOp& v) { return lanes == 1 ? lane(v, 0) : in_memory_order(v); };
    const UOp lanes_gate = moved(gate);
    if (data) return {Op::Store, DType::Void, {}, {u.src(0), address, widen(moved(data), lanes), lanes_gate}, pieces};
    const UOp loaded(Op::Load, u.dtype(), lanes_shape(lanes), {u.src(0), address, lanes_gate}, pieces);
    if (graph_.pass(u) == 0 && (!c || survey_.is_streamed(u) || global_of(u).aliased)) {
      (c && loop_->repeats() ? trip_loads_ : early_loads).push_back(loaded);
    }
    return in_memory_order(loaded);
  }

  /// Which lanes hold something that is this thread's to act on.
  [[nodiscard]] UOp owned(Where c) const { return both(slot_.owned, c ? chunks_[*c].mask : threads_.is_leader()); }

  UOp write(const UOp& store, const UOp& data, Where c) { return access(store, c, owned(c), data); }

  RegisterTensor load(const UOp& u) {
    bytes_read += footprint(kernel_, graph_, u);
    // What may be written in place is read only by the thread that would write it.
    const UOp rows = !global_of(u).aliased ? slot_.readable : kernel_.length == 1 ? owned(std::nullopt) : slot_.owned;
    return generate(u, [&](Where c) { return access(u, c, c ? both(rows, chunks_[*c].mask) : rows); });
  }

  RegisterTensor check(const UOp& u) {
    const RegisterTensor ok = value(u.src(1));
    const bool per_element = graph_.per_element(u.src(1));
    for (size_t c = 0; c < (per_element ? chunks_.size() : 1); ++c) {
      const UOp failed = both(owned(per_element ? Where(c) : std::nullopt), ~ok.chunk(c));
      (per_element ? trip_checks_ : effects).push_back(lower_check(u, failed, value(u.src(0)).chunk(c)));
    }
    return value(u.src(0));
  }

  RegisterTensor scan(const UOp& u) {
    arg::Reduction member = u.arg<arg::Reduction>();
    std::vector<UOps> tile(chunks_.size());
    for (const RegisterTensor& source : values(u.src())) {
      for (size_t c = 0; c < tile.size(); ++c) tile[c].push_back(source.chunk(c));
    }
    tile = threads_.gpu ? ladder_.scan(*member.combiner, tile, chunks_, *loop_, member.exclusive)
                        : scan_on_cpu(threads_, *member.combiner, tile, *loop_, member.exclusive);
    for (member.value_index = 0; member.value_index < static_cast<int>(u.src().size()); ++member.value_index) {
      const UOp sibling(Op::Scan, u.src(member.value_index).dtype(), {}, u.src(), member);
      tiles_.insert_or_assign(sibling, generate(u, [&](Where c) { return tile[*c][member.value_index]; }));
    }
    return tiles_.at(u);
  }

  const Kernel& kernel_;
  const Survey& survey_;
  const Dependence& graph_;
  const Placement& threads_;
  Ladder& ladder_;
  Ids& ids_;
  RowSlot slot_;
  std::optional<RegisterLayout> tile_layout_;
  UOpMap<RegisterTensor> row_values_;
  UOpMap<RegisterTensor> resident_;  // The tiles of earlier passes, where the row fits in registers.
  UOpMap<int> kept_bytes_;

  // The current pass.
  int pass_ = 0;
  Loop* loop_ = nullptr;
  std::vector<Chunk> chunks_;
  UOpMap<RegisterTensor> tiles_;
  UOps trip_loads_;
  UOps trip_checks_;
};

}  // namespace

Lowered lower(const Kernel& kernel, const Survey& survey, const RegisterLayout& layout, const DeviceLimits& limits) {
  const Placement threads(survey, layout, limits);
  Ids ids;
  Ladder ladder(threads, ids);
  Lowered lowered{.launch = threads.launch, .blocks = block_count(layout)};
  UOps loads;
  UOps effects;
  for (int64_t slot = 0; slot < layout.extent(kRows, Level::Register); ++slot) {
    const RowLowering rows(kernel, threads, ladder, ids, threads.row_slot(slot));
    append(loads, rows.early_loads);
    append(effects, rows.effects);
    lowered.bytes_read = rows.bytes_read;
  }
  for (const UOp& store : kernel.stores) lowered.bytes_written += footprint(kernel, survey.graph, store);
  lowered.mailbox_cells = ladder.mailbox_cells();
  lowered.sink = peel_masked_trips(group({group(ladder.prologue()), group(loads), group(effects)}), threads, ids);
  return legalize(std::move(lowered));
}

Lowered legalize(Lowered lowered) {
  lowered.launch.wide_index = !indices_are_narrow(lowered);

  static const auto* const wide = new RuleSet(simplify_rules() + legalize_rules());
  static const auto* const narrow = new RuleSet(*wide + division_rules());
  lowered.sink = (*(lowered.launch.wide_index ? wide : narrow))({&lowered.sink, 1})[0];
  return lowered;
}

}  // namespace onepass
