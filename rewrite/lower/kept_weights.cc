#include "rewrite/lower/kept_weights.h"

#include "rewrite/tensor/combiners.h"

namespace onepass {

using namespace ir;

/// In a row with an infinity, scaling makes NaN of weights that would be 0. A softmax does so anyway.
static bool is_only_of_softmax(const UOp& weight, const Dependence& graph) {
  const UOps readers = filter(graph.nodes(), [&](const UOp& u) { return std::ranges::count(u.src(), weight) > 0; });
  return readers.size() == 1 && readers[0].is(Op::Mul) && readers[0].origin().op == Op::Softmax;
}

UOpMap<Tile> rescaled_weights(Scope& elements, const Dependence& graph, const UOp& reduction, const States& in_warp) {
  constexpr int kMostKept = 32;
  const Point counts = elements.counts(set_of(kRows) | set_of(kElements));
  if (elements.lanes() == 1 || counts[kRows] * counts[kElements] * elements.lanes() > kMostKept) return {};

  const UOps folds = instantiate(combiner_of(reduction).summarise, reduction.src());
  const std::vector<UOp> summarised = toposort(folds);
  UOpMap<Tile> weights;
  for (size_t member = 0; const UOp& maximum : members_of(reduction)) {
    const UOp& x = reduction.src(member);
    const UOp& fold = folds[member];
    const Tile own = in_warp.member(member++);
    if (x.dtype() != DType::Float32 || !fold.is(Op::Reduce) || combiner_of(fold).single_op() != Op::Max) continue;
    const UOp weight = fast_exp(x - maximum);
    if (!is_only_of_softmax(weight, graph) ||
        std::ranges::count(summarised, fast_exp(x - combiners::centre(fold))) == 0)
      continue;
    weights.emplace(weight, Tile::map({elements.value(x), own, elements.value(maximum)}, [](UOps v) {
                      return fast_exp(v[0] - combiners::centre(v[1])) * fast_exp(v[1] - v[2]);
                    }));
  }
  return weights;
}

}  // namespace onepass
