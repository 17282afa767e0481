#include "ops/internal/foreign_gradients.h"

#include <map>

#include "engine/shared.h"
#include "ops/elementwise.h"
#include "ops/internal/call.h"
#include "ops/run.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/partial_sums.h"

namespace onepass::api {

Tensor add_gradients(const Tensor& a, const Tensor& b) {
  Call call("add");
  UOp total = call.value(a);
  UOp term = call.value(b);
  std::unique_lock lock(engine::shared().graph);
  if (!term.is(Op::Mul)) std::swap(total, term);
  const UOps factors = term.is(Op::Mul) ? term.src() : UOps();
  lock.unlock();
  return factors.empty() ? a + b : call.result(ir::mulacc(factors[0], factors[1], total));
}

void share_passes(const Tensors& sums) {
  if (is_batch_invariant()) return;
  Call call("sum");
  UOps values;
  for (const Tensor& sum : sums) values.push_back(call.value(sum));

  const std::lock_guard lock(engine::shared().graph);
  std::map<int64_t, UOps> by_terms;
  for (const UOp& value : values) {
    const UOp& sum = ir::beneath_copies(value);
    // The partial sums of a narrow float would be rounded.
    const bool is_wide = sum.dtype() == DType::Float32 || sum.dtype() == DType::Float64;
    if (sum.is(Op::Sum) && is_wide && sum.src(0).dtype() == sum.dtype() && sum.src(0).size() > 0)
      by_terms[sum.src(0).size()].push_back(sum);
  }
  for (const auto& [terms, alike] : by_terms) begin_with_common_axes(alike);
}

}  // namespace onepass::api
