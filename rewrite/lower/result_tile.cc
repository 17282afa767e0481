#include "rewrite/lower/result_tile.h"

#include "rewrite/layout/staged.h"

namespace onepass {
namespace {

using namespace ir;

/// How many lanes trade with each other: all those of a row, unless the width ends among their chunks, or
/// there are too few rows for their stores to matter.
int traders_of(const Placement& t) {
  const int64_t lanes = t.layout.extent(kWidth, Level::Lane);
  return t.kernel.rows > t.layout.step(kRows, Level::Warp) &&
                 t.kernel.width % (lanes * t.layout.step(kWidth, Level::Register)) == 0
             ? static_cast<int>(lanes)
             : 1;
}

/// The thread's share of the width, in vectors of so many of the tensor cores' pieces.
Chunks chunks_of_width(const Placement& t, int pieces) {
  const int lanes = pieces * t.vectors.lanes;
  Chunks all;
  for (int64_t first = 0; first < multiplied_extent(t.layout, kWidth, t.kernel);
       first += pieces * t.layout.step(kWidth, Level::Register))
    all.push_back(t.chunk(kWidth, index(0), {times(t.digit(kWidth, Level::Lane), lanes), first}, lanes));
  return all;
}

/// Piece j of the thread in lane i becomes piece i of that in lane j.
UOps transposed(UOps pieces, const UOp& own_lane) {
  for (size_t distance = 1; distance < pieces.size(); distance *= 2) {
    const UOp bit = index(static_cast<int64_t>(distance));
    const UOp is_lower = equals(own_lane & bit, 0);
    for (size_t low = 0; low < pieces.size(); ++low) {
      if ((low & distance) != 0) continue;
      const UOp sent = where(is_lower, pieces[low + distance], pieces[low]);
      const UOp received(Op::Shuffle, sent.dtype(), sent.shape(), {sent, bit}, arg::Shuffle::Xor);
      pieces[low] = where(is_lower, pieces[low], received);
      pieces[low + distance] = where(is_lower, received, pieces[low + distance]);
    }
  }
  return pieces;
}

}  // namespace

ResultTile::ResultTile(Context& context, Scope& rows)
    : Scope(rows, Vectors{kWidth, context.threads.vectors.lanes}, chunks_of_width(context.threads, 1)),
      t_(context.threads),
      rows_(rows) {}

void ResultTile::store(const UOps& stores) {
  const int traders = traders_of(t_);
  Scope traded(rows_, Vectors{kWidth, traders * lanes()}, chunks_of_width(t_, traders));
  const auto trade = [&](const UOp& u) {
    const Tile own = value(u);
    traded.define(u, {traded.counts(set_of(kRows) | set_of(kWidth)), [&](Point point) {
                        UOps pieces;
                        for (point[kWidth] *= traders; std::ssize(pieces) < traders; ++point[kWidth])
                          pieces.push_back(widen(own[point], lanes()));
                        UOps scalars;
                        for (const UOp& piece : transposed(pieces, t_.digit(kWidth, Level::Lane))) {
                          for (int i = 0; i < lanes(); ++i) scalars.push_back(lane(piece, i));
                        }
                        return vectorize(scalars);
                      }});
  };
  // An address may depend on the sums too.
  for (const UOp& u : t_.kernel.graph.nodes()) {
    if (reduces(u, kElements) && t_.kernel.graph.varies(u, kWidth)) trade(u);
  }
  for (const UOp& store : stores) {
    if (is_float(store.src(2).dtype()) && !is_float8(store.src(2).dtype())) trade(store.src(2));
  }
  traded.write(stores, set_of(kRows) | set_of(kWidth));
  rows_.effects.push_back(group({group(take_body()), group(traded.take_body())}));
}

}  // namespace onepass
