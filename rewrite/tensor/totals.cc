#include "rewrite/tensor/totals.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "rewrite/tensor/along.h"
#include "uop/build.h"
#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {
namespace {

constexpr size_t kManyTotals = 16;
constexpr int64_t kChunk = 8192;

/// Those of cheap elementwise functions of buffers, which are read in the order of memory.
absl::flat_hash_set<UOp> plain_totals_in(const UOps& outputs) {
  constexpr int kDeepest = 16;
  UOpMap<int> depths;
  absl::flat_hash_set<UOp> totals;
  for (const UOp& u : toposort(outputs)) {
    if (!std::ranges::all_of(u.src(), [&](const UOp& source) { return depths.contains(source); })) continue;
    const bool is_reshape = u.is(Op::View) && u.arg<arg::Strides>().strides == ir::contiguous_strides(u.shape());
    int depth = 0;
    for (const UOp& source : u.src()) depth = std::max(depth, depths.at(source) + 1);
    if ((u.src().empty() || is_reshape || is_elementwise(u.op())) && depth <= kDeepest) depths.emplace(u, depth);
    if (u.is(Op::ReduceAxis) && u.size() == 1 && u.src(0).size() > 1 && u.arg<arg::Reduction>().combiner->single_op())
      totals.insert(u);
  }
  return totals;
}

/// The totals of `rows` consecutive runs of `x`, a block for each.
UOp totals_of(const CombinerPtr& combiner, const UOp& x, int64_t first, int64_t rows, int64_t length) {
  static const auto* const layout =
      new RegisterLayout(RegisterLayout::parse("[][vector 4, lane 32, register 8, warp 8]"));
  const UOp totals = ir::reduce_axes(combiner, {ir::view(x, {rows, length}, {{length, 1}, first})}, AxisSet{1} << 1)[0];
  return {Op::Pin, totals.dtype(), totals.shape(), {totals}, arg::Hint{*layout}};
}

}  // namespace

UOps chunk_totals(const UOps& outputs) {
  const absl::flat_hash_set<UOp> totals = plain_totals_in(outputs);
  if (totals.size() < kManyTotals) return outputs;
  absl::flat_hash_set<UOp> numbers = totals;
  return transform(outputs, [&](const UOp& u, UOps src) {
    // A number that comes from the totals is computed by itself, so that no large kernel has to wait for another.
    for (size_t i = 0; i < src.size(); ++i) {
      if (!numbers.contains(u.src(i))) continue;
      if (u.size() == 1) numbers.insert(u);
      if (u.size() > 1) src[i] = ir::stored(src[i]);
    }
    if (!totals.contains(u)) return u.with_src(std::move(src));
    const OriginScope origin(u.origin());
    const CombinerPtr& combiner = u.arg<arg::Reduction>().combiner;
    const int64_t size = src[0].size();
    const int64_t chunk = ir::block_length(size, kChunk, /*alignment=*/32);
    const int64_t chunks = size <= kChunk ? 0 : size / chunk;
    const int64_t done = chunks * chunk;
    UOps parts;
    if (chunks > 0) parts.push_back(totals_of(combiner, totals_of(combiner, src[0], 0, chunks, chunk), 0, 1, chunks));
    if (done < size) parts.push_back(totals_of(combiner, src[0], done, 1, size - done));
    return ir::reshaped(parts.size() == 1 ? parts[0] : (*combiner)({parts[0]}, {parts[1]})[0], u.shape());
  });
}

}  // namespace onepass
