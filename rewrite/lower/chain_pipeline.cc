#include "rewrite/lower/chain_pipeline.h"

namespace onepass {

using namespace ir;

UOps ChainPipeline::multiply_nested(std::vector<UOps>& sums) const {
  UOps products;
  for (const UOps& of_one : sums) append(products, of_one);
  products = start_nested(products);
  const UOp finished = finish({turn(arg::Barrier::PassTurn, {finish(products, 1)})});
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = {after(products[i], finished)};
  return {finished};
}

// All weights are packed first: a register that is written between two Wmmas would need a fence of its own.
UOps ChainPipeline::multiply_weights(UOps& sums, LeftOperands weights, const UOp& values) const {
  UOps packed;
  const UOp product = start_product(
      sums[0], [&](int64_t position) { return packed.emplace_back(weights(position)[0]); }, values);
  const UOp finished = finish({product});
  const UOp ready = turn(arg::Barrier::TakeTurn, {group(packed), sums[0]});
  sums = {after(product, finished)};
  return {ready, finished};
}

UOp ChainPipeline::close(const UOps& steps) {
  return turn(arg::Barrier::PassTurn,
              {turn(arg::Barrier::TakeTurn, {}), loop.close({release(loop.trip(), group(steps))})});
}

UOp ChainPipeline::turn(arg::Barrier kind, UOps effects) const {
  return takes_turns_ ? barrier(kind, std::move(effects)) : group(std::move(effects));
}

}  // namespace onepass
