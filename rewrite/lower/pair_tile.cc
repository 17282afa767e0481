#include "rewrite/lower/pair_tile.h"

#include <numbers>

#include "rewrite/kernel/bounds.h"
#include "rewrite/kernel/chain.h"
#include "rewrite/tensor/combiners.h"

namespace onepass {
namespace {

using namespace ir;

Chunks ends_of(const Chunks& all, const Placement& t, const UOp& trip) {
  const auto& [varying, fixed] = all.back().local;
  return {t.chunk(kElements, trip, all[0].local, 1),
          t.chunk(kElements, trip, {varying, fixed + all.back().lanes - 1}, 1)};
}

/// Whether a GPU tests a whole vector of `u` at once for the cases that take longer.
bool branches_for_vector(const UOp& u, const Dependence& graph) {
  return u.dtype() == DType::Float32 && !u.is_fast() &&
         (u.is(Op::Tanh) || u.is(Op::Log) || (u.is(Op::Div) && !graph.per_element(u.src(1))));
}

/// Whether `u` divides what comes from the nested products by a number.
bool scales_scores(const UOp& u) {
  return u.dtype() == DType::Float32 && std::holds_alternative<arg::Ordinary>(u.arg()) &&
         !Dependence({&u, 1}).reductions(kDepth).empty();
}

/// x / d by a reciprocal of 46 bits. Its two parts have one sign, so an infinite x stays so.
UOp times_reciprocal(const UOps& operands) {
  const UOp& x = operands[0];
  const UOp& d = operands[1];
  const UOp one = constant_like(d, 1);
  const auto shortfall = [&](const UOp& reciprocal) { return mulacc(-reciprocal, d, one); };
  const UOp nearest = one / d;
  const UOp next_smaller = bitcast(bitcast(nearest, DType::Int32) - constant(1, DType::Int32), d.dtype());
  const UOp high = where(less(constant_like(d, 0), shortfall(nearest)), nearest, next_smaller);
  return mulacc(x, high, x * (shortfall(high) * nearest));
}

}  // namespace

PairTile::PairTile(Context& context, Scope& rows, const Loop& loop, UOp trip)
    : Scope(rows, kElements, context.threads.chunks(kElements, trip)),
      context_(context),
      rows_(rows),
      loop_(loop),
      trip_(std::move(trip)),
      ends_(rows, kElements, ends_of(chunks(kElements), context.threads, trip_)) {}

void PairTile::take_shortcuts() {
  const Dependence& graph = context_.kernel.graph;
  for (const UOp& u : graph.nodes()) {
    if (!is_between_products(u, graph)) continue;
    if (scales_scores(u)) {
      define(u, Tile::map(values(u.src()), times_reciprocal));
    } else if (branches_for_vector(u, graph)) {
      apply_to_rows(u);
    }
    if (!u.is(Op::Where) || !is_float(u.dtype()) || graph.per_element(u.src(1)) == graph.per_element(u.src(2)))
      continue;
    const size_t kept = graph.per_element(u.src(1)) ? 1 : 2;
    if (graph.varies(u.src(kept), kRows) && holds_in_one_run(u.src(0), kept == 1, graph)) mask_unless_clear(u, kept);
  }
}

// One multiply-add takes the maximum away and changes the base. It rounds the maximum's share apart, which shows only
// in a large one: that is taken away first.
void PairTile::define_maximum(const UOp& fold, const Tile& maximum) {
  define(fold, maximum);
  const UOp& x = fold.src(0);
  const UOp centre = combiners::centre(fold);
  const UOp zero = constant_like(x, 0);
  const UOp log2e = constant_like(x, std::numbers::log2e);
  const UOp is_small = less(abs(centre), constant_like(x, 256));
  const auto recentred = [&](Scope& /*edge*/, const Tile& all) {
    return Tile::map({all, value(where(is_small, zero, centre))}, [](UOps v) { return v[0] - v[1]; });
  };
  const Tile near = masked_unless(all_of(value(is_small)), value(x), recentred);
  define(fast_exp(x - centre), Tile::map({near, value(where(is_small, -centre * log2e, zero))}, [&](UOps v) {
           return elementwise(Op::Exp2, {mulacc(v[0], log2e, v[1])}, arg::Fast{});
         }));
}

Tile PairTile::padded(const UOp& u, const UOp& outside) {
  const UOp& is_whole = ends_.chunks(kElements).back().mask;
  if (is_constant(is_whole, 1)) return value(u);
  define(u, masked_unless(is_whole, value(u), [&](Scope& edge, const Tile& all) {
           return Tile(extents(),
                       [&](const Point& p) { return where(edge.chunk(kElements, p).mask, all[p], outside); });
         }));
  return value(u);
}

/// All that the thread has of a row becomes one vector.
void PairTile::apply_to_rows(const UOp& u) {
  const std::vector<Tile> operands = values(u.src());
  const Tile results(counts(set_of(kRows)), [&](Point point) {
    UOps sources = Tile::at(operands, point);
    UOps row;
    for (; point[kElements] < extents()[kElements]; ++point[kElements]) {
      for (int i = 0; i < lanes(); ++i) row.push_back(lane(operands[0][point], i));
    }
    sources[0] = vectorize(row);
    return reapply(u, sources);
  });
  define(u, {extents(), [&](const Point& p) { return slice(results[p], p[kElements] * lanes(), lanes()); }});
}

UOp PairTile::all_of(const Tile& tests) const {
  UOp all = boolean(true);
  for_each_point(ends_.counts(set_of(kRows) | set_of(kElements)), [&](const Point& p) { all = both(all, tests[p]); });
  return all;
}

void PairTile::mask_unless_clear(const UOp& where, size_t kept) {
  const UOp is_clear = all_of(ends_.value(kept == 1 ? where.src(0) : ~where.src(0)));
  define(where, masked_unless(is_clear, value(where.src(kept)), [&](Scope& edge, const Tile& all) {
           edge.define(where.src(kept), all);
           return edge.value(where);
         }));
}

Tile PairTile::masked_unless(const UOp& is_clear, const Tile& unmasked, Mask mask) {
  Loop branch(context_.ids, where(is_clear, index(0), index(1)), &loop_);
  // The branch's one trip is 0, but keeps the work on positions inside it.
  Scope edge(rows_, kElements, context_.threads.chunks(kElements, trip_ + branch.trip()));
  const Tile carried(extents(), [&](const Point& point) { return branch.carry({unmasked[point]}, lanes())[0]; });
  const Tile masked = mask(edge, carried);
  for_each_point(extents(), [&](const Point& point) { branch.update({carried[point]}, {masked[point]}); });
  branch.close({});
  return {extents(), [&](const Point& point) { return branch.result({carried[point]})[0]; }};
}

}  // namespace onepass
