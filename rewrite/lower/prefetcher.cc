#include "rewrite/lower/prefetcher.h"

namespace onepass {
namespace {

using namespace ir;

constexpr AxisSet kRowsAndElements = set_of(kRows) | set_of(kElements);

UOp as_memory_of(const UOp& load, const UOp& memory) { return {Op::After, load.dtype(), {}, {memory, group({})}}; }

}  // namespace

Prefetcher::Prefetcher(Context& context, Prefetch plan, UOp lead)
    : plan(std::move(plan)),
      context_(context),
      t_(context.threads),
      lead_(std::move(lead)),
      memory_(local(DType::Int32, this->plan.bytes() / 4, {kRequestedLocal})) {
  const int64_t ahead = this->plan.stages - 1;
  Loop first(context.ids, this->plan.holds_row ? t_.trips(kElements) : index(ahead));
  const UOps fetches = fetch(first.trip(), memory_);
  start_ = this->plan.holds_row ? effect(Op::Settle, {first.close(fetches)}, arg::Id{0})
                                : first.close({effect(Op::Settle, fetches, arg::Id{ahead})});
  for (const UOp& load : this->plan.loads) context.loads.emplace(load, 0);
}

void Prefetcher::for_each_load(const Scope& scope, const UOp& trip,
                               absl::FunctionRef<void(const UOp&, Slots)> visit) const {
  const int64_t registers = t_.layout.extent(kElements, Level::Register);
  const int64_t per_vector = int64_t{t_.launch.threads} * scope.lanes();
  const int64_t per_load = t_.layout.extent(kRows, Level::Register) * registers * per_vector;
  const UOp stage = plan.holds_row ? trip : trip % index(plan.stages);
  const UOp own = times(special(arg::Special::Thread), scope.lanes());
  const Chunks& chunks = scope.chunks(kElements);
  const int64_t singles = std::ranges::max_element(chunks, {}, &Chunk::lanes) - chunks.begin();
  for (int64_t start = 0; const UOp& load : plan.loads) {
    const int bytes = element_bytes(load);
    visit(load, [&](const Point& point) {
      const int64_t vector = point[kRows] * registers + point[kElements] - singles;
      return plus(plus(times(stage, plan.stage_bytes / bytes), own), index(start / bytes + vector * per_vector));
    });
    start += per_load * bytes;
  }
}

UOps Prefetcher::fetch(const UOp& trip, const UOp& memory) const {
  Scope scope(context_, t_.vectors);
  for (const int axis : {kRows, kElements}) {
    Chunks chunks = t_.chunks(axis, axis == plan.axis ? trip : index(0), lead_);
    for (Chunk& chunk : axis == plan.axis && !plan.holds_row ? std::span(chunks) : std::span<Chunk>()) {
      chunk.mask = both(chunk.mask, less(trip, t_.trips(axis)));
      chunk.readable = both(chunk.readable, less(trip, t_.trips(axis)));
    }
    scope.bind(axis, std::move(chunks));
  }
  UOps fetches;
  for_each_load(scope, trip, [&](const UOp& load, Slots slot) {
    for_each_point(scope.counts(kRowsAndElements), [&](const Point& point) {
      if (scope.width(point) < scope.lanes()) return;
      fetches.push_back(effect(Op::Fetch,
                               {as_memory_of(load, memory), slot(point), scope.load(load, point), boolean(true)},
                               arg::Access{scope.lanes()}));
    });
  });
  return fetches;
}

void Prefetcher::feed(Scope& scope, const UOp& trip) {
  UOp memory = after(memory_, start_);
  if (const int64_t ahead = plan.stages - 1; !plan.holds_row) {
    memory = after(memory, effect(Op::Settle, fetch(trip + index(ahead), memory), arg::Id{ahead}));
    scope.prologue.push_back(group({memory}));
  }
  for_each_load(scope, trip, [&](const UOp& load, Slots slot) {
    scope.define(load, {scope.counts(kRowsAndElements), [&](const Point& point) {
                          if (scope.width(point) < scope.lanes()) return scope.load(load, point);
                          return read(as_memory_of(load, memory), slot(point), scope.lanes(), boolean(true),
                                      {scope.lanes()});
                        }});
  });
}

UOp Prefetcher::finish(const UOp& effects) const {
  return plan.holds_row ? effects : effect(Op::Settle, {effects}, arg::Id{0});
}

}  // namespace onepass
