// A block keeps tiles of both factors in a ring of stages in shared memory. While it multiplies one stage, the next
// ones are on their way, and one barrier a trip both publishes the stage that has arrived and frees the one before it.
// In the end the sums pass through the same memory, so that the results are written in whole lines.

#include "rewrite/product/lower.h"
#include "rewrite/product/multiplier.h"

namespace onepass {
namespace {

using namespace ir;

class GpuProduct {
 public:
  GpuProduct(const BlockTile& tile, const DeviceLimits& limits)
      : tile_(tile),
        product_(tile.product),
        shared_(product_, tile.layout, limits),
        threads_(tile_threads(tile.layout)),
        memory_(Op::DefineLocal, product_.tile_type(), {shared_.bytes / size_of(product_.tile_type())}, {},
                ids_.next()) {}

  Lowered lower() {
    const int64_t ahead = shared_.stages - 1;
    UOps effects;
    for (int64_t trip = 0; trip < ahead; ++trip) {
      const Filling filling = fill(memory_, index(trip), index(trip * shared_.stage_elements));
      effects.push_back(settle({group(filling.early), group(filling.fetches), group(filling.late)}, ahead - 1));
    }

    Loop depth(ids_, tile_.trips());
    Multiplier multiplier(tile_, depth, ids_);
    const auto stage_of = [&](const UOp& trip) { return times(trip % index(shared_.stages), shared_.stage_elements); };
    const UOp memory = after(memory_, barrier(arg::Barrier::Block, {depth.trip()}));
    const UOp later = depth.trip() + index(ahead);
    const Filling filling = fill(memory, later, stage_of(later));
    UOps body = {group(filling.early)};
    append(body, interleave(multiplier.accumulate(memory, stage_of(depth.trip())), filling.fetches));
    append(body, filling.late);
    effects.push_back(depth.close({settle(body, ahead - 1)}));

    const UOp idle = barrier(arg::Barrier::Block, {settle(effects, 0)});
    const UOp sums(Op::After, product_.sum.dtype(), {}, {memory_, idle});
    const UOp written = barrier(arg::Barrier::Block, write_sums(sums, multiplier.results()));
    // Unless it holds the most sums, a thread needs about 128 registers: a few more should not cost a second block.
    const bool holds_most = product_.on_tensor_cores() && product_.is_direct();
    return {.sink = group({written, finish(after(sums, written))}),
            .launch = {.threads = static_cast<int>(threads_),
                       .resident_blocks = !holds_most && threads_ <= 256 ? 2 : 1,
                       .requested_shared_bytes = static_cast<int>(shared_.bytes)}};
  }

 private:
  /// What fills one stage. A factor that cannot be fetched is loaded early, and computed and stored late.
  struct Filling {
    UOps early;
    UOps fetches;
    UOps late;
  };

  [[nodiscard]] UOp settle(UOps effects, int64_t under_way) const {
    if (!product_.fetches()) return group(std::move(effects));
    return {Op::Settle, DType::Void, {}, std::move(effects), arg::Id{under_way}};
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

  /// The line and the first element of the `number`th vector that this thread takes of a tile, in rounds of the block.
  [[nodiscard]] std::pair<Offset, Offset> share(int64_t number, int64_t line, int lanes) const {
    const UOp thread = special(arg::Special::Thread);
    const int64_t vectors = line / lanes;
    const int64_t first = number * threads_;
    return {{digit(thread, vectors, std::max<int64_t>(threads_ / vectors, 1), threads_), first / vectors},
            {times(digit(thread, 1, vectors, threads_), lanes), first % vectors * lanes}};
  }

  /// A trip past the last fills it with zeros.
  [[nodiscard]] Filling fill(const UOp& memory, const UOp& trip, const UOp& stage) const {
    Filling filling;
    for (const int side : {kLeft, kRight}) {
      const SharedFactor factor(tile_, side);
      const int lanes = product_.factors[side].lanes;
      const bool fetched = product_.factors[side].fetched;
      for (int64_t i = 0; i < tile_.extent(side) * tile_.extent(kDepth) / lanes / threads_; ++i) {
        std::array<Offset, 3> at;
        std::tie(at[factor.across], at[factor.along]) = share(i, tile_.extent(factor.along), lanes);
        TilePoint first;
        for (const int axis : {side, kDepth}) first[axis] = at[axis].total();
        Strip strip(tile_, trip, first, factor.along, lanes, less(trip, tile_.trips()));
        const UOps store = {memory, factor.address(stage, at[side], at[kDepth]), strip.factor(side), boolean(true)};
        (fetched ? filling.fetches : filling.late)
            .push_back({fetched ? Op::Fetch : Op::Store, DType::Void, {}, store, arg::Access{lanes}});
        if (!fetched) append(filling.early, strip.loads);
        append(filling.late, strip.checks);
      }
    }
    return filling;
  }

  [[nodiscard]] UOp place(const Offset& row, const Offset& column) const {
    return plus(plus(times(row.varying, shared_.sum_pitch), column.varying),
                index(row.fixed * shared_.sum_pitch + column.fixed));
  }

  [[nodiscard]] UOps write_sums(const UOp& memory, const std::vector<Multiplier::Sums>& held) const {
    UOps stores;
    for (const auto& [row, column, values] : held) {
      stores.push_back({Op::Store,
                        DType::Void,
                        {},
                        {memory, place(row, column), values, boolean(true)},
                        arg::Access{static_cast<int>(values.size())}});
    }
    return stores;
  }

  /// The widest vector that one instruction can store, so that neighbouring threads write neighbouring bytes.
  [[nodiscard]] int result_lanes(int64_t sums) const {
    int lanes = static_cast<int>(std::min<int64_t>(sums, 8));
    while (product_.sizes[kRight] % lanes != 0 ||
           product_.survey.aligned_lanes(product_.stores[0], {AxisKind::Column, lanes}) < lanes) {
      lanes /= 2;
    }
    return lanes;
  }

  UOp finish(const UOp& memory) {
    constexpr int64_t kMostOps = 256;  // For each trip, in which all loads are in flight together.
    const int64_t sums = tile_.extent(kLeft) * tile_.extent(kRight) / threads_;
    const int lanes = result_lanes(sums);
    const int64_t rounds = sums / lanes;
    const int64_t rounds_per_row = ceil_div(tile_.extent(kRight), threads_ * lanes);
    const int64_t affordable = floor_pow2(std::min<int64_t>(kMostOps / std::ssize(product_.survey.graph.nodes()), 4));
    const int64_t together = std::clamp(affordable, rounds_per_row, rounds);
    Loop loop(ids_, rounds > together ? index(rounds / together) : UOp());

    UOps loads;
    UOps effects;
    for (int64_t i = 0; i < together; ++i) {
      auto [row, column] = share(i, tile_.extent(kRight), lanes);
      row.varying = plus(row.varying, times(loop.trip(), together * threads_ * lanes / tile_.extent(kRight)));
      Strip strip(tile_, {}, {row.total(), column.total(), {}}, kRight, lanes);
      const arg::Access pieces = widest_access(memory.dtype(), lanes);
      append(effects,
             strip.finish(
                 {Op::Load, memory.dtype(), lanes_shape(lanes), {memory, place(row, column), boolean(true)}, pieces}));
      append(effects, strip.checks);
      append(loads, strip.loads);
    }
    return loop.close({group(loads), group(effects)});
  }

  const BlockTile& tile_;
  const Product& product_;
  SharedTiles shared_;
  int64_t threads_;
  Ids ids_;
  UOp memory_;
};

}  // namespace

Lowered lower_for_gpu(const BlockTile& tile, const DeviceLimits& limits) { return GpuProduct(tile, limits).lower(); }

}  // namespace onepass
