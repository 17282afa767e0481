#include "rewrite/lower/ladder.h"

namespace onepass {
namespace {

using namespace ir;

/// Sklansky's scan: in each group of lanes, the upper half takes in the last lane of the lower. Groups double each
/// step, so only the last steps cross the halves of a register, which is slow.
UOps scan_lanes(const Combiner& combiner, UOps state, int lanes) {
  for (int half = 1; half < lanes; half *= 2) {
    const UOps lower = permute(state, lanes, [&](int i) { return (i & -2 * half) + half - 1; });
    state = select(equals(iota(DType::Index, {lanes}) & index(half), 0), state, combiner(lower, state));
  }
  return state;
}

/// Each lane takes the state of the one before it, and the first takes `first`.
UOps shift_in(const UOps& first, const UOps& state, int lanes) {
  if (lanes == 1) return first;
  return select(equals(iota(DType::Index, {lanes}), 0), first,
                permute(state, lanes, [](int i) { return std::max(i - 1, 0); }));
}

}  // namespace

// One thread has the whole row. Only its end is ever masked, so what lies there reaches no element that exists.
std::vector<UOps> Ladder::scan_on_cpu(const Combiner& combiner, std::vector<UOps> tile, Loop& loop, bool exclusive) {
  const int lanes = static_cast<int>(extent(Level::Vector));
  UOps total;
  for (UOps& chunk : tile) {
    chunk = scan_lanes(combiner, chunk, lanes);
    if (!total.empty()) chunk = combiner(total, chunk);
    total = lanes == 1 ? chunk : each(chunk, [&](const UOp& v) { return lane(v, lanes - 1); });
  }

  UOps before = combiner.identity;
  if (loop.repeats()) {
    // Nothing breaks up a scan's run of additions, and in float32 a long one drifts and then stalls.
    const bool widens = combiner.single_op() == Op::Add && total[0].dtype() == DType::Float32;
    const UOps carried = loop.carry(widens ? UOps{constant(0, DType::Float64)} : before, team_.row_lanes);
    loop.update(carried, widens ? UOps{carried[0] + cast(total[0], DType::Float64)} : combiner(carried, total));
    before = widens ? UOps{cast(carried[0], DType::Float32)} : carried;
    for (UOps& chunk : tile) chunk = combiner(before, chunk);
  }
  for (size_t c = 0; exclusive && c < tile.size(); ++c) {
    const UOps last = lanes == 1 ? tile[c] : each(tile[c], [&](const UOp& v) { return lane(v, lanes - 1); });
    tile[c] = shift_in(std::exchange(before, last), tile[c], lanes);
  }
  return tile;
}

}  // namespace onepass
