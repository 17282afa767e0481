#include "rewrite/lower/kept_weights.h"

#include "rewrite/tensor/combiners.h"

namespace onepass {

using namespace ir;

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
    if (!graph.contains(weight) || std::ranges::count(summarised, fast_exp(x - combiners::centre(fold))) == 0) continue;
    weights.emplace(weight, Tile::map({elements.value(x), own, elements.value(maximum)}, [](UOps v) {
                      return fast_exp(v[0] - combiners::centre(v[1])) * fast_exp(v[1] - v[2]);
                    }));
  }
  return weights;
}

}  // namespace onepass
