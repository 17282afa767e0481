#include "rewrite/lower/tile_fold.h"

namespace onepass {
namespace {

using namespace ir;

/// The states of one chunk's elements.
struct Piece {
  UOps state;
  int lanes;
  UOp mask;
};

/// `left` merged with one lane of `right`, or with all of it. A sum of products that `contracts` is rounded once for
/// each term.
UOps merge(const Combiner& combiner, bool contracts, const UOps& left, const UOps& right,
           std::optional<int> only_lane) {
  const auto part = [&](const UOp& v) { return only_lane ? lane(v, *only_lane) : v; };
  const UOp& term = right[0];
  if (contracts && combiner.single_op() == Op::Add && term.is(Op::Mul) && is_float(term.dtype())) {
    const UOp a = part(term.src(0));
    const UOp b = part(term.src(1));
    return {left.empty() ? a * b : mulacc(a, b, left[0])};
  }
  return left.empty() ? each(right, part) : combiner(left, each(right, part));
}

UOps fold_pieces(const Combiner& combiner, bool contracts, const std::vector<Piece>& pieces, bool across_lanes,
                 UOps total = {}) {
  for (const auto& [state, lanes, mask] : pieces) {
    UOps own;
    for (int i = 0; across_lanes && i < lanes; ++i) {
      const UOps more = merge(combiner, contracts, own, state, i);
      own = i > 0 && mask.size() > 1 ? select(lane(mask, i), more, own) : more;
    }
    total = select(across_lanes ? lane(mask, 0) : mask,
                   merge(combiner, contracts, total, across_lanes ? own : state, std::nullopt),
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
  const bool tests_bytes =
      v.is(Op::Cast) && v.dtype() == DType::Bool && size_of(v.src(0).dtype()) == 1 && !is_float(v.src(0).dtype());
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
  UOp best = fold_pieces(*combiner, false, narrow, false)[0];
  int lanes = packed->lanes;
  for (; lanes * size_of(dtype) > 4; lanes /= 2)
    best = (*combiner)({slice(best, 0, lanes / 2)}, {slice(best, lanes / 2, lanes / 2)})[0];
  pieces.erase(packed, pieces.end());
  pieces.push_back({{cast(best, wide)}, lanes, boolean(true)});
}

/// Folds the chunks of one axis.
class TileFold {
 public:
  /// For each chunk, or one for all.
  using Values = UOps;

  // Whether a term is a product depends on fusion, which must not show in a fixed grouping. That of a Matmul always is.
  TileFold(const Scope& scope, const UOp& reduction, int axis, int kept_lanes, AcrossLanes across_lanes = {})
      : chunks_(scope.chunks(axis)),
        gpu_(scope.is_on_gpu()),
        contracts_(!has_fixed_grouping(reduction) || axis == kDepth),
        lanes_(std::ranges::max(chunks_, {}, &Chunk::lanes).lanes),
        kept_lanes_(kept_lanes),
        across_lanes_(std::move(across_lanes)) {}

  [[nodiscard]] UOps operator()(const Combiner& combiner, const std::vector<Values>& sources,
                                const UOps& initial = {}) const {
    if (combiner.summarise.empty()) return shared(combiner, one_by_one(combiner, sources, initial));
    const UOps tile = summarised(combiner, sources);
    return initial.empty() ? tile : combiner(initial, tile);
  }

 private:
  [[nodiscard]] UOps shared(const Combiner& combiner, const UOps& state) const {
    return across_lanes_ ? across_lanes_(combiner, state) : state;
  }

  static UOps at(const std::vector<Values>& operands, size_t chunk) {
    UOps values;
    for (const Values& operand : operands) values.push_back(operand[operand.size() == 1 ? 0 : chunk]);
    return values;
  }

  [[nodiscard]] UOps one_by_one(const Combiner& combiner, const std::vector<Values>& sources,
                                const UOps& initial) const {
    std::vector<Piece> pieces;
    for (size_t i = 0; i < chunks_.size(); ++i) pieces.push_back({at(sources, i), chunks_[i].lanes, chunks_[i].mask});
    if (!gpu_)
      return fold_lanes(combiner, fold_pieces(combiner, contracts_, pieces, false, initial), lanes_ / kept_lanes_);
    if (const std::optional<Op> op = combiner.single_op()) fold_packed(*op, pieces);
    return fold_pieces(combiner, contracts_, pieces, lanes_ > 1, initial);
  }

  [[nodiscard]] UOps summarised(const Combiner& combiner, const std::vector<Values>& sources) const {
    UOpMap<Values> known;
    for (const UOp& u : toposort(combiner.summarise)) {
      std::vector<Values> operands;
      for (const UOp& source : u.src()) operands.push_back(known.at(source));
      Values& values = known[u];
      if (u.is(Op::Param)) {
        values = sources[u.arg<arg::Id>().value];
      } else if (u.is(Op::Const)) {
        values = {literal(u.arg<Bits>(), u.dtype())};
      } else if (u.is(Op::Reduce)) {
        values = {(*this)(combiner_of(u), operands)[u.arg<arg::Reduction>().value_index]};
      } else {
        for (size_t i = 0; i < std::ranges::max(operands, {}, &Values::size).size(); ++i)
          values.push_back(reapply(u, at(operands, i)));
      }
    }

    // Vectors fill up from the first; single elements at the edges of a row are on their own.
    UOp occupied = kept_lanes_ == 1 ? chunks_[0].any : chunks_[0].mask;
    for (size_t i = 1; i < chunks_.size(); ++i) {
      if (chunks_[i].lanes != chunks_[i - 1].lanes) occupied = occupied | chunks_[i].mask;
    }
    if (!is_constant(occupied, 1)) occupied = shared(*Combiner::of(Op::Or, DType::Bool), {occupied})[0];
    UOps state;
    for (size_t i = 0; i < combiner.size(); ++i) {
      const UOp& member = combiner.summarise[i];
      const auto* fold = std::get_if<arg::Reduction>(&member.arg());
      const bool empty_is_identity = fold != nullptr && fold->combiner->identity[fold->value_index].arg<Bits>() ==
                                                            combiner.identity[i].arg<Bits>();
      const UOp& value = known.at(member)[0];
      state.push_back(empty_is_identity ? value : select(occupied, {value}, {combiner.identity[i]})[0]);
    }
    return state;
  }

  const Chunks& chunks_;
  bool gpu_;
  bool contracts_;
  int lanes_;
  int kept_lanes_;
  AcrossLanes across_lanes_;
};

}  // namespace

States empty_states(const Scope& scope, const UOp& reduction, int axis) {
  States states{scope.counts(~(set_of(axis) | set_of(kDepth)))};
  for (int64_t i = 0; i < states.points(); ++i) append(states.all, combiner_of(reduction).identity);
  return states;
}

static States fold_each(Scope& scope, const UOp& reduction, int axis, const UOps& initial, const TileFold& fold) {
  const std::vector<Tile> sources = scope.values(reduction.src());
  States states{empty_states(scope, reduction, axis).counts};
  const States before{states.counts, initial};
  for_each_point(states.counts, [&](const Point& kept) {
    std::vector<TileFold::Values> along(sources.size());
    for (Point point = kept; point[axis] < std::ssize(scope.chunks(axis)); ++point[axis]) {
      for (size_t i = 0; i < sources.size(); ++i) along[i].push_back(sources[i][point]);
    }
    append(states.all, fold(combiner_of(reduction), along, before.at(kept)));
  });
  return states;
}

States fold_tile(Scope& scope, const UOp& reduction, int axis, const UOps& initial, int kept_lanes) {
  return fold_each(scope, reduction, axis, initial, {scope, reduction, axis, kept_lanes});
}

States fold_warp_tile(Scope& scope, const UOp& reduction, AcrossLanes across_lanes) {
  return fold_each(scope, reduction, kElements, {}, {scope, reduction, kElements, 1, std::move(across_lanes)});
}

States after_earlier(const UOp& reduction, const std::vector<Tile>& earlier, const UOp& has_earlier,
                     const States& states) {
  const Combiner& combiner = combiner_of(reduction);
  States merged{states.counts};
  for_each_point(states.counts, [&](const Point& point) {
    append(merged.all, combiner(select(has_earlier, Tile::at(earlier, point), combiner.identity), states.at(point)));
  });
  return merged;
}

CombinerPtr combiner_for(const UOp& reduction, const States& states) {
  const CombinerPtr& one = reduction.arg<arg::Reduction>().combiner;
  if (states.points() == 1) return one;
  UOps identity;
  for (int64_t i = 0; i < states.points(); ++i) append(identity, one->identity);
  const CombinerPtr all = Combiner::make(one->name, identity, [&](const UOps& a, const UOps& b) {
    const States left{states.counts, a};
    const States right{states.counts, b};
    UOps merged;
    for_each_point(states.counts, [&](const Point& point) { append(merged, (*one)(left.at(point), right.at(point))); });
    return merged;
  });
  return one->is_ordered ? all->in_order() : all;
}

UOps fold_lanes(const Combiner& combiner, UOps state, int lanes) {
  for (int half = lanes / 2; half > 0; half /= 2) {
    state = combiner(each(state, [&](const UOp& v) { return slice(v, 0, half); }),
                     each(state, [&](const UOp& v) { return slice(v, half, half); }));
  }
  return state;
}

}  // namespace onepass
