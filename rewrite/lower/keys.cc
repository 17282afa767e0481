#include "rewrite/lower/keys.h"

#include "rewrite/kernel/keys.h"

namespace onepass {
namespace {

using namespace ir;

constexpr AxisSet kRowAndElement = set_of(kRows) | set_of(kElements);

UOp atomic(arg::Atomic kind, const UOp& memory, const UOp& at, const UOp& value, const UOp& gate) {
  return effect(Op::Atomic, {memory, at, value, gate}, kind);
}

UOp block_barrier(UOps effects) { return barrier(arg::Barrier::Block, std::move(effects)); }

/// The number of bits that are set in a uint32: in pairs, then nibbles, then bytes, which a product adds up.
UOp population_count(UOp x) {
  const auto word = [](uint32_t value) { return literal(value, DType::UInt32); };
  const auto shifted = [&](const UOp& v, uint32_t bits) { return elementwise(Op::Shr, {v, word(bits)}); };
  x = x - (shifted(x, 1) & word(0x55555555));
  x = (x & word(0x33333333)) + (shifted(x, 2) & word(0x33333333));
  return cast(shifted(((x + shifted(x, 4)) & word(0x0f0f0f0f)) * word(0x01010101), 24), DType::Int32);
}

}  // namespace

KeyTable::KeyTable(Context& context)
    : context_(context), gpu_(context.threads.gpu), node_(find_keyed(context.kernel.graph)), first_(index(0)) {
  if (!node_) return;
  key_ = key_of(node_);
  size_ = extent_of(key_);
  if (node_.is(Op::ReduceByKey)) {
    store_ = filter(context.kernel.kernel.stores, [&](const UOp& u) { return u.src(2) == node_; }).at(0);
    Scope row(context, context.threads.vectors);
    row.bind(kRows, context.threads.chunks(kRows, index(0)));
    row_start_ = row.address((Index(store_.src(1)) + Index(key_) * -1).uop(), {});
  }

  const bool is_result = !gpu_ && store_;
  memory_ = is_result ? store_.src(0) : local(node_.dtype(), ceil_pow2(size_), context.ids.next());
  if (is_result) first_ = row_start_;
  if (gpu_ && node_.is(Op::Tally)) peers_ = local(DType::UInt32, ceil_pow2(size_), context.ids.next());
  const UOp nothing = node_.is(Op::Tally) ? constant_like(node_, 0) : combiner_of(node_).identity[0];
  cleared_ = for_entries([&](const UOp& at, const UOp& exists) {
    const UOp own = ir::write(memory_, plus(first_, at), nothing, exists);
    return peers_ ? group({own, ir::write(peers_, at, constant_like(peers_, 0), exists)}) : own;
  });
  if (gpu_) cleared_ = block_barrier({cleared_});
}

UOp KeyTable::for_entries(Visit visit) {
  const int threads = context_.threads.launch.threads;
  Loop loop(context_.ids, size(arg::Var::Role::Trips, ceil_div(size_, threads)));
  if (threads == 1) return loop.close({visit(loop.trip(), boolean(true))});
  const UOp entry = times(loop.trip(), threads) + special(arg::Special::Thread);
  return loop.close({visit(entry, less(entry, size(arg::Var::Role::Extent, size_)))});
}

// Each lane sets its bit beside its key, and so learns which others have that key. The last of them updates the count.
UOp KeyTable::count_in_warp(const UOp& key, const UOp& exists, UOp& last_effect, const Loop& loop) const {
  const UOp one = constant(1, DType::UInt32);
  const UOp own = elementwise(Op::Shl, {one, cast(special(arg::Special::Thread), DType::UInt32)});
  const UOp marked =
      block_barrier({atomic(arg::Atomic::Or, loop.inside(after(peers_, last_effect)), key, own, exists)});
  const UOp peers = read(after(peers_, marked), key, 1, exists);
  const UOp before = read(after(memory_, marked), key, 1, exists);
  const UOp seen = block_barrier({peers, before});
  UOp earlier = before + population_count(peers & (own - one));
  const UOp is_last = both(exists, less(peers - own, own));
  last_effect = block_barrier({ir::write(after(peers_, seen), key, constant_like(peers, 0), is_last),
                               ir::write(after(memory_, seen), key, earlier + constant_like(earlier, 1), is_last)});
  return earlier;
}

void KeyTable::tally(Scope& scope, const Loop& loop) {
  const Tile keys = scope.value(key_);
  UOp last_effect = cleared_;
  scope.define(node_, {scope.counts(kRowAndElement), [&](const Point& point) {
                         const UOp& exists = scope.chunk(kElements, point).mask;
                         if (gpu_) return count_in_warp(keys[point], exists, last_effect, loop);
                         const UOp counts = loop.inside(after(memory_, last_effect));
                         UOp earlier = read(counts, keys[point], 1, exists);
                         last_effect = ir::write(counts, keys[point], earlier + constant_like(earlier, 1), exists);
                         return earlier;
                       }});
  scope.effects.push_back(last_effect);
}

void KeyTable::write(Scope& scope, const UOps& stores, const Loop& loop) {
  const UOps plain = filter(stores, [&](const UOp& u) { return u != store_; });
  scope.write(plain, kRowAndElement);
  if (plain.size() == stores.size()) return;
  const Combiner& combiner = combiner_of(node_);
  const Op op = combiner.single_op().value();
  const arg::Atomic kind = op == Op::Add ? arg::Atomic::Add : op == Op::Max ? arg::Atomic::Max : arg::Atomic::Min;
  const std::vector<Tile> operands = scope.values({key_, node_.src(0)});
  UOp table = loop.inside(after(memory_, cleared_));
  for_each_point(scope.counts(kRowAndElement), [&](const Point& point) {
    const Chunk& chunk = scope.chunk(kElements, point);
    for (int i = 0; i < chunk.lanes; ++i) {
      const UOp at = plus(first_, lane(operands[0][point], i));
      const UOp x = lane(operands[1][point], i);
      const UOp exists = lane(chunk.mask, i);
      if (gpu_) {
        // Elements that are masked all have one key, and would queue up for its entry.
        scope.effects.push_back(atomic(kind, table, at, x, both(exists, not_equal(x, combiner.identity[0]))));
      } else {
        scope.effects.push_back(ir::write(table, at, combiner({read(table, at, 1, exists)}, {x})[0], exists));
        table = after(table, scope.effects.back());
      }
    }
  });
}

UOp KeyTable::finish(const UOp& effects) {
  if (!store_ || !gpu_) return effects;
  const UOp table = after(memory_, block_barrier({effects}));
  return for_entries([&](const UOp& at, const UOp& exists) {
    return ir::write(store_.src(0), plus(row_start_, at), read(table, at, 1, exists), exists);
  });
}

UOp trips_of_longest_row(Context& context, Scope& rows, const UOp& trips) {
  const Placement& t = context.threads;
  const UOps lengths = lengths_of_row(context.kernel.graph);
  const bool is_row_split = t.layout.step(kElements, Level::Loop) != t.layout.extent(kElements, Level::Register);
  if (!trips || lengths.empty() || is_row_split || (!t.gpu && t.launch.threads > 1)) return trips;

  UOp longest = constant(0, DType::Int32);
  bool is_uniform = true;
  for (const UOp& length : lengths) {
    const Tile tile = rows.value(length).to(DType::Int32);
    for_each_point(rows.counts(set_of(kRows)), [&](const Point& point) {
      for (int i = 0; i < tile[point].size(); ++i) longest = max(longest, lane(tile[point], i));
    });
    const auto block_rows = static_cast<int>(t.layout.step(kRows, Level::Cluster));
    is_uniform = is_uniform && is_same_for_lanes(length, {kRows, block_rows}, context.kernel.graph);
  }
  // All threads of a block make the same trips.
  if (t.gpu && !is_uniform) {
    for (int distance = 1; distance < kWarpLanes; distance *= 2)
      longest = max(longest, UOp(Op::Shuffle, DType::Int32, {}, {longest, index(distance)}, arg::Shuffle::Xor));
    const int warps = t.launch.threads / kWarpLanes;
    const UOp memory = local(DType::Int32, warps, context.ids.next());
    const UOp left = write(memory, t.digit(kRows, Level::Warp), longest, equals(t.digit(kRows, Level::Lane), 0));
    const UOp of_warps = after(memory, block_barrier({left}));
    for (int warp = 0; warp < warps; ++warp) longest = max(longest, read(of_warps, index(warp), 1, boolean(true)));
  }
  const int64_t step = t.layout.step(kElements, Level::Loop);
  const UOp within =
      min(max(cast(longest, DType::Int64), constant(0, DType::Int64)), cast(trips * index(step), DType::Int64));
  return (cast(within, DType::Index) + index(step - 1)) / index(step);
}

}  // namespace onepass
