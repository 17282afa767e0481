#include "rewrite/lower/keys.h"

#include "rewrite/kernel/keys.h"
#include "rewrite/lower/ladder.h"
#include "rewrite/lower/warp.h"

namespace onepass {
namespace {

using namespace ir;

constexpr AxisSet kRowAndElement = set_of(kRows) | set_of(kElements);

UOp atomic(arg::Atomic kind, const UOp& memory, const UOp& at, const UOp& value, const UOp& gate) {
  return effect(Op::Atomic, {memory, at, value, gate}, kind);
}

UOp block_barrier(UOps effects) { return barrier(arg::Barrier::Block, std::move(effects)); }

/// An integer in [0, bound) as an index. The clamp changes nothing, but shows whether a narrow index will do.
UOp index_below(const UOp& x, int64_t bound) {
  const UOp last = variable(arg::Var::Role::Extent, bound - 1, DType::Int64);
  return cast(min(max(cast(x, DType::Int64), constant(0, DType::Int64)), last), DType::Index);
}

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
  const Placement& t = context.threads;
  key_ = key_of(node_);
  size_ = extent_of(key_);
  const auto depends_on_node = [&](const UOp& u) { return std::ranges::count(toposort(u), node_) > 0; };
  store_ = filter(context.kernel.kernel.stores, depends_on_node).at(0);
  int64_t tables = 1;
  if (node_.is(Op::ReduceByKey)) {
    Scope row(context, t.vectors);
    row_start_ =
        row.bind(kRows, t.chunks(kRows, index(0))).address((Index(store_.src(1)) + Index(key_) * -1).uop(), {});
  } else if (gpu_) {
    tables = t.layout.extent(kElements, Level::Warp);
    first_ = times(t.digit(kElements, Level::Warp), size_);
    peers_ = local(DType::UInt32, tables * size_, context.ids.next());
  }

  const bool is_result = !gpu_ && node_.is(Op::ReduceByKey);
  memory_ = is_result ? store_.src(0) : local(node_.dtype(), tables * ceil_pow2(size_), context.ids.next());
  if (is_result) first_ = row_start_;
  const UOp nothing = node_.is(Op::Tally) ? constant_like(node_, 0) : combiner_of(node_).identity[0];
  cleared_ = for_entries(tables * size_, [&](const UOp& at, const UOp& exists) {
    const UOp own = ir::write(memory_, is_result ? plus(first_, at) : at, nothing, exists);
    return peers_ ? group({own, ir::write(peers_, at, constant_like(peers_, 0), exists)}) : own;
  });
  if (gpu_) cleared_ = block_barrier({cleared_});
}

UOp KeyTable::for_entries(int64_t count, Visit visit) {
  const int threads = context_.threads.launch.threads;
  Loop loop(context_.ids, size(arg::Var::Role::Trips, ceil_div(count, threads)));
  if (threads == 1) return loop.close({visit(loop.trip(), boolean(true))});
  const UOp entry = times(loop.trip(), threads) + special(arg::Special::Thread);
  return loop.close({visit(entry, less(entry, size(arg::Var::Role::Extent, count)))});
}

// Each lane sets its bit beside its key, and so learns which others have that key. The last of them updates the count.
UOp KeyTable::count_in_warp(const UOp& key, UOp& last_effect) const {
  const UOp always = boolean(true);
  const UOp at = plus(first_, key);
  const UOp one = constant(1, DType::UInt32);
  const UOp own = elementwise(Op::Shl, {one, cast(context_.threads.digit(kElements, Level::Lane), DType::UInt32)});
  const UOp marked = block_barrier({atomic(arg::Atomic::Or, after(peers_, last_effect), at, own, always)});
  const UOp peers = read(after(peers_, marked), at, 1, always);
  const UOp before = read(after(memory_, marked), at, 1, always);
  const UOp seen = block_barrier({peers, before});
  UOp earlier = before + population_count(peers & (own - one));
  const UOp is_last = less(peers - own, own);
  last_effect = block_barrier({ir::write(after(peers_, seen), at, constant_like(peers, 0), is_last),
                               ir::write(after(memory_, seen), at, earlier + constant_like(earlier, 1), is_last)});
  return earlier;
}

// The block holds its whole row, of which each warp has a stretch. Its counts become those of the warps before it.
void KeyTable::tally_on_gpu(Scope& scope) {
  const Placement& t = context_.threads;
  const Point chunks = scope.counts(kRowAndElement);
  const Tile keys = scope.value(key_);
  UOp counted = cleared_;
  const Tile in_warp(chunks, [&](const Point& point) { return count_in_warp(keys[point], counted); });

  Chunks own_keys;
  std::vector<UOps> totals;
  UOps stores;
  const UOp counts = after(memory_, counted);
  for (int64_t first = 0; first < size_; first += t.launch.threads) {
    const UOp key = plus(special(arg::Special::Thread), index(first));
    const Chunk& own = own_keys.emplace_back(Chunk{key, 1, less(key, index(size_))});
    UOp total = constant_like(counts, 0);
    for (int64_t warp = 0; warp < t.layout.extent(kElements, Level::Warp); ++warp) {
      const UOp at = plus(key, index(warp * size_));
      const UOp count = read(counts, at, 1, own.mask);
      stores.push_back(ir::write(after(counts, group({count})), at, total, own.mask));
      total = total + count;
    }
    totals.push_back({total});
  }
  // Where each key's elements begin, if the block lays them side by side.
  Loop once(context_.ids, {});
  const std::vector<UOps> starts =
      Ladder(t, kElements, context_.ids).scan(*Combiner::of(Op::Add, DType::Int32), totals, own_keys, once, true);
  const UOp key_starts = local(DType::Int32, size_, context_.ids.next());
  for (size_t i = 0; i < starts.size(); ++i)
    stores.push_back(ir::write(key_starts, own_keys[i].position, starts[i][0], own_keys[i].mask));

  const UOp summed = block_barrier(stores);
  const auto look_up = [&](const UOp& memory, const UOp& at) {
    return read(after(memory, summed), at, 1, boolean(true));
  };
  const Tile earlier(chunks,
                     [&](const Point& point) { return look_up(memory_, plus(first_, keys[point])) + in_warp[point]; });
  places_.emplace(chunks, [&](const Point& point) { return look_up(key_starts, keys[point]) + earlier[point]; });
  scope.define(node_, earlier);
}

void KeyTable::tally(Scope& scope, const Loop& loop) {
  if (gpu_) return tally_on_gpu(scope);
  const Tile keys = scope.value(key_);
  UOp counts = loop.inside(after(memory_, cleared_));
  const auto count_lanes = [&](const Point& point) {
    const Chunk& chunk = scope.chunk(kElements, point);
    UOps earlier;
    for (int i = 0; i < chunk.lanes; ++i) {
      const UOp key = lane(keys[point], i);
      const UOp count = earlier.emplace_back(read(counts, key, 1, lane(chunk.mask, i)));
      scope.effects.push_back(ir::write(counts, key, count + constant_like(count, 1), lane(chunk.mask, i)));
      counts = after(counts, scope.effects.back());
    }
    return vectorize(earlier);
  };
  scope.define(node_, {scope.counts(kRowAndElement), count_lanes});
}

// Elements with one key go to neighbouring addresses. They first change threads through shared memory, so that
// neighbouring threads store them.
void KeyTable::store_in_order_of_keys(Scope& scope) {
  const UOp& results = store_.src(0);
  const int64_t length = context_.kernel.length;
  const std::vector<Tile> moved = {
      scope.value(store_.src(1)).to(results.size() > INT32_MAX ? DType::Int64 : DType::Int32),
      scope.value(store_.src(2))};
  const Point chunks = scope.counts(kRowAndElement);
  UOps memories;
  UOps stores;
  for (const Tile& tile : moved) {
    memories.push_back(local(tile[{}].dtype(), length, context_.ids.next()));
    for_each_point(chunks, [&](const Point& point) {
      stores.push_back(ir::write(memories.back(), index_below((*places_)[point], length), tile[point], boolean(true)));
    });
  }
  const UOp exchanged = block_barrier(stores);
  for_each_point(chunks, [&](const Point& point) {
    const UOps arrived = each(memories, [&](const UOp& memory) {
      return read(after(memory, exchanged), scope.chunk(kElements, point).position, 1, boolean(true));
    });
    scope.effects.push_back(ir::write(results, index_below(arrived[0], results.size()), arrived[1], boolean(true)));
  });
}

void KeyTable::write(Scope& scope, const UOps& stores, const Loop& loop) {
  const bool is_plain = !node_ || (!gpu_ && node_.is(Op::Tally));
  const UOps plain = filter(stores, [&](const UOp& u) { return is_plain || u != store_; });
  scope.write(plain, kRowAndElement);
  if (plain.size() < stores.size()) node_.is(Op::Tally) ? store_in_order_of_keys(scope) : merge_elements(scope, loop);
}

void KeyTable::merge_elements(Scope& scope, const Loop& loop) {
  const Combiner& combiner = combiner_of(node_);
  const Op op = combiner.single_op().value();
  const arg::Atomic kind = atomic_of(op);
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
      }
      // Equal nodes are one node, so elements with one key and one value would otherwise count once.
      table = after(table, scope.effects.back());
    }
  });
}

UOp KeyTable::finish(const UOp& effects) {
  if (!node_ || node_.is(Op::Tally) || !gpu_) return effects;
  const UOp table = after(memory_, block_barrier({effects}));
  return for_entries(size_, [&](const UOp& at, const UOp& exists) {
    return ir::write(store_.src(0), plus(row_start_, at), read(table, at, 1, exists), exists);
  });
}

void prefetch_later_rows(Context& context, Scope& rows) {
  constexpr int64_t kRunsAhead = 8;
  constexpr int64_t kMostElements = 4;   // The loads of a longer row overlap each other.
  constexpr int64_t kLongestRun = 1024;  // In bytes. The hardware finds out about longer ones in time.
  const Survey& kernel = context.kernel;
  const UOp ragged = context.threads.gpu ? UOp() : find_ragged(kernel.graph);
  const UOp& load = kernel.main;
  if (!ragged || !kernel.columns || !load.is(Op::Load) || kernel.graph.pass(load) > 0 || !kernel.is_plain() ||
      kernel.run * element_bytes(load) > kLongestRun)
    return;
  const int64_t usual = ragged.arg<arg::Ragged>().usual_length;
  if (usual > kMostElements) return;
  Chunks later = rows.chunks(kRows);
  const UOp distance = size(arg::Var::Role::Offset, kRunsAhead * kernel.run);
  const UOp step =
      where(less(later.back().position + distance, size(arg::Var::Role::Rows, kernel.rows)), distance, index(0));
  for (Chunk& chunk : later) chunk.position = chunk.position + step;
  Scope ahead(context, context.threads.vectors);
  ahead.bind(kRows, later);
  for (int64_t i = 0; i < usual; ++i) {
    Scope element(ahead, kElements, {{index(i)}});
    for_each_point(ahead.counts(set_of(kRows)), [&](const Point& point) {
      const UOp first = element.address(load.src(1), point);
      rows.effects.push_back(effect(Op::Fetch, {load.src(0), first, constant_like(load, 0), boolean(true)}));
    });
  }
}

UOp trips_of_longest_row(Context& context, Scope& rows, const UOp& trips) {
  const Placement& t = context.threads;
  const UOps lengths = lengths_of_row(context.kernel.graph);
  const bool is_row_split = t.layout.step(kElements, Level::Loop) != t.layout.extent(kElements, Level::Register);
  const bool has_one_row = t.layout.step(kRows, Level::Cluster) == 1 && t.layout.extent(kElements, Level::Grid) == 1;
  if (!trips || lengths.empty() || (is_row_split && !has_one_row) || (!t.gpu && t.launch.threads > 1)) return trips;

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
    longest = fold_in_warp(Op::Max, longest, kWarpLanes);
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
