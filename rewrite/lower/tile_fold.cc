#include "rewrite/lower/tile_fold.h"

#include <algorithm>

#include "rewrite/lower/lanes.h"

namespace onepass {
namespace {

using namespace ir;

/// The states of one chunk's elements.
struct Piece {
  UOps state;
  int lanes;
  UOp mask;
};

/// `left` merged with one lane of `right`, or with all of it. A sum of products is rounded once for each term.
UOps merge(const Combiner& combiner, const UOps& left, const UOps& right, std::optional<int> only_lane) {
  const auto part = [&](const UOp& v) { return only_lane ? lane(v, *only_lane) : v; };
  const UOp& term = right[0];
  if (combiner.single_op() == Op::Add && term.is(Op::Mul) && is_float(term.dtype())) {
    const UOp a = part(term.src(0));
    const UOp b = part(term.src(1));
    return {left.empty() ? a * b : mulacc(a, b, left[0])};
  }
  return left.empty() ? each(right, part) : combiner(left, each(right, part));
}

UOps fold_pieces(const Combiner& combiner, const std::vector<Piece>& pieces, bool across_lanes) {
  UOps total;
  for (const auto& [state, lanes, mask] : pieces) {
    UOps own;
    for (int i = 0; across_lanes && i < lanes; ++i) own = merge(combiner, own, state, i);
    total = select(mask, merge(combiner, total, across_lanes ? own : state, std::nullopt),
                   total.empty() ? combiner.identity : total);
  }
  return total;
}

/// The vector of narrow numbers whose greatest or least element decides the fold of `v` by `op`, if there is one.
/// Widening keeps order, and a byte is true if it is more than 0.
UOp narrow_source(Op op, const UOp& v) {
  if (v.size() < 2) return {};
  if (op == Op::Max || op == Op::Min) {
    if (v.is(Op::Cast) && is_half(v.src(0).dtype()) && is_float(v.dtype())) return v.src(0);
    return is_integer(v.dtype()) && size_of(v.dtype()) == 1 ? v : UOp();
  }
  const bool tests_bytes = v.is(Op::Cast) && v.dtype() == DType::Bool && size_of(v.src(0).dtype()) == 1;
  return tests_bytes && (op == Op::And || op == Op::Or) ? bitcast(v.src(0), DType::UInt8) : UOp();
}

/// A GPU compares narrow numbers while they are still packed, a word at a time.
void fold_packed(Op op, std::vector<Piece>& pieces) {
  const auto packed = std::stable_partition(pieces.begin(), pieces.end(),
                                            [&](const Piece& piece) { return !narrow_source(op, piece.state[0]); });
  if (packed == pieces.end()) return;
  const DType wide = packed->state[0].dtype();
  std::vector<Piece> narrow;
  for (auto piece = packed; piece != pieces.end(); ++piece)
    narrow.push_back({{narrow_source(op, piece->state[0])}, piece->lanes, piece->mask});
  const DType dtype = narrow[0].state[0].dtype();
  const CombinerPtr combiner = Combiner::of(op == Op::And ? Op::Min : op, dtype);
  UOp best = fold_pieces(*combiner, narrow, false)[0];
  int lanes = packed->lanes;
  for (; lanes * size_of(dtype) > 4; lanes /= 2)
    best = (*combiner)({slice(best, 0, lanes / 2)}, {slice(best, lanes / 2, lanes / 2)})[0];
  pieces.erase(packed, pieces.end());
  pieces.push_back({{cast(best, wide)}, lanes, boolean(true)});
}

UOps fold_elements(const Placement& threads, const std::vector<Chunk>& chunks, const Combiner& combiner,
                   const std::vector<RegisterTensor>& sources) {
  std::vector<Piece> pieces;
  for (size_t i = 0; i < chunks.size(); ++i) {
    UOps state;
    for (const RegisterTensor& source : sources) state.push_back(source.chunk(i));
    pieces.push_back({std::move(state), chunks[i].lanes, chunks[i].mask});
  }
  const std::optional<Op> op = combiner.single_op();
  if (threads.gpu && op) fold_packed(*op, pieces);
  const int lanes = static_cast<int>(threads.extent(Level::Vector));
  if (threads.gpu) return fold_pieces(combiner, pieces, lanes > 1);
  return fold_lanes(combiner, fold_pieces(combiner, pieces, false), lanes / lanes_of_state(threads));
}

}  // namespace

int lanes_of_state(const Placement& threads) {
  return threads.gpu || !threads.trips(0) ? 1 : static_cast<int>(threads.extent(Level::Vector));
}

RegisterTensor map_elementwise(const UOp& u, const std::vector<RegisterTensor>& operands) {
  return RegisterTensor::map(operands, [&](const std::vector<UOp>& chunk) {
    return reapply(u, {chunk.begin(), chunk.end()});
  });
}

UOps fold_tile(const Placement& threads, const std::vector<Chunk>& chunks, const Combiner& combiner,
               const std::vector<RegisterTensor>& sources) {
  if (combiner.summarise.empty()) return fold_elements(threads, chunks, combiner, sources);

  UOpMap<RegisterTensor> tiles;
  for (const UOp& u : toposort(combiner.summarise)) {
    std::vector<RegisterTensor> operands;
    for (const UOp& source : u.src()) operands.push_back(tiles.at(source));
    if (u.is(Op::Param)) {
      tiles.emplace(u, sources[u.arg<arg::Id>().value]);
    } else if (u.is(Op::Reduce)) {
      const auto& inner = u.arg<arg::Reduction>();
      tiles.emplace(u,
                    RegisterTensor({}, {}, {fold_tile(threads, chunks, *inner.combiner, operands)[inner.value_index]}));
    } else {
      tiles.emplace(u, u.is(Op::Const) ? RegisterTensor({}, {}, {literal(u.arg<Bits>(), u.dtype())})
                                       : map_elementwise(u, operands));
    }
  }

  // Vectors fill up from the first; single elements at the edges of a row are on their own.
  UOp occupied = lanes_of_state(threads) == 1 ? chunks[0].any : chunks[0].mask;
  for (size_t i = 1; i < chunks.size(); ++i) {
    if (chunks[i].lanes != chunks[i - 1].lanes) occupied = occupied | chunks[i].mask;
  }
  UOps state;
  for (size_t i = 0; i < combiner.size(); ++i) {
    const UOp& member = combiner.summarise[i];
    const auto* fold = std::get_if<arg::Reduction>(&member.arg());
    const bool empty_is_identity =
        fold != nullptr && fold->combiner->identity[fold->value_index].arg<Bits>() == combiner.identity[i].arg<Bits>();
    const UOp& value = tiles.at(member).chunk(0);
    state.push_back(empty_is_identity ? value : select(occupied, {value}, {combiner.identity[i]})[0]);
  }
  return state;
}

UOps fold_lanes(const Combiner& combiner, UOps state, int lanes) {
  for (int half = lanes / 2; half > 0; half /= 2) {
    state = combiner(each(state, [&](const UOp& v) { return slice(v, 0, half); }),
                     each(state, [&](const UOp& v) { return slice(v, half, half); }));
  }
  return state;
}

}  // namespace onepass
