#pragma once

#include "rewrite/lower/matrix_instructions.h"
#include "rewrite/lower/pipeline.h"

namespace onepass {

/// The warpgroups' side of a chain's Pipeline, with the members of a Ring. Each product is finished before its results
/// are used. The warpgroups of one block take turns on the tensor cores ("ping-pong"): one starts its second product
/// and the next trip's first, while the others work on their weights.
class ChainPipeline : public Pipeline {
 public:
  ChainPipeline(Context& context, const Loop& outer, const UOp& first, const UOp& count)
      : Pipeline(context, outer, first, count), takes_turns_(context.threads.launch.threads > kWarpgroupThreads) {}

  [[nodiscard]] UOps multiply_nested(std::vector<UOps>& sums) const;
  [[nodiscard]] UOps multiply_weights(std::vector<UOps>& sums, LeftOperands weights, const UOps& values) const;
  UOp close(const UOps& steps);

 private:
  [[nodiscard]] UOp turn(arg::Barrier kind, UOps effects) const;

  bool takes_turns_;
};

}  // namespace onepass
