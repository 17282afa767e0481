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
UOps ChainPipeline::multiply_weights(std::vector<UOps>& sums, LeftOperands weights, const UOps& values) const {
  UOps operands;
  UOps products;
  for (size_t i = 0; i < sums.size(); ++i) {
    const auto packed = [&](int64_t position) { return operands.emplace_back(weights(i, position)[0]); };
    products.push_back(start_product(sums[i][0], packed, values[i]));
    operands.push_back(sums[i][0]);
  }
  const UOp finished = finish(products);
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = {after(products[i], finished)};
  return {turn(arg::Barrier::TakeTurn, {group(operands)}), finished};
}

UOp ChainPipeline::close(const UOps& steps) {
  return turn(arg::Barrier::PassTurn,
              {turn(arg::Barrier::TakeTurn, {}), loop.close({release(loop.trip(), group(steps))})});
}

UOp ChainPipeline::turn(arg::Barrier kind, UOps effects) const {
  return takes_turns_ ? barrier(kind, std::move(effects)) : group(std::move(effects));
}

}  // namespace onepass
