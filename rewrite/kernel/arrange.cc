#include "rewrite/kernel/arrange.h"

#include <algorithm>
#include <set>

#include "rewrite/cost.h"
#include "rewrite/kernel/keys.h"
#include "rewrite/kernel/ranges.h"

namespace onepass {
namespace {

bool has(const Dependence& graph, Op op) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [op](const UOp& u) { return u.is(op); });
}

/// The old value of an axis in terms of a new one that follows `access` through memory.
Index follow(const Index& access, int number, const Index& axis) {
  const Index order = access.memory_order(number);
  // Where a gathered index picks among neighbours in memory, no digit of the axis leads to them.
  if (order.terms().empty() || !order.is_permutation() || access.by_stride()[0].base.is(Op::Clamp)) return axis;
  const auto [rest, target] = axis.divide(order.span());
  return order.solve(axis.span(), target, rest);
}

/// The same elements as `rows` rows. With nothing to reduce, where a row ends is only a matter of convenience.
Kernel recut(const Kernel& kernel, int64_t rows) {
  Kernel cut = kernel;
  const int64_t length = kernel.extents[kRows] * kernel.extents[kElements] / rows;
  cut.extents[kRows] = rows;
  cut.extents[kElements] = length;
  const auto [row, position] = (cut.axis(kRows) * length + cut.axis(kElements)).divide(kernel.extents[kElements]);
  cut.stores = substitute_axes(kernel.stores, {row, position});
  return cut;
}

/// A row ends where some access jumps, so that what is the same along it is worked out once, and no vector straddles
/// the jump. Short rows are not worth that. The neighbours in memory of a transposed access should be neighbouring
/// rows.
///
/// With just one jump, at whole vectors but within cache lines, a GPU gains more from warps that write whole lines.
int64_t elementwise_rows(const Kernel& flat, const DeviceLimits& limits) {
  constexpr int64_t kWidestVector = 16;
  constexpr int64_t kShortestOddRow = 64;
  constexpr int64_t kShortestRow = 1024;
  constexpr int64_t kMostRows = 1 << 30;  // Each may need a block.
  constexpr int64_t kInterleaved =
      4;  // So many runs, or half as many, share a vector and still move several lanes each.
  const int64_t size = flat.extents[kElements];
  int64_t length = size;
  std::set<int64_t> jumps = {1, size};
  for (const UOp& u : toposort(flat.stores)) {
    if (u.is(Op::Load)) {
      const Index at(u.src(1));
      const int64_t divisor = at.span() == size && size > 1 ? at.by_stride()[0].divisor : 1;
      if (at.is_regular() && kInterleaved % divisor != 0 && size % divisor == 0) return size / divisor;
    }
    if (!u.is(Op::Digit) || !u.src(0).is(Op::Axis)) continue;
    const auto [divisor, extent] = u.arg<arg::Digit>();
    for (const int64_t run : {divisor, divisor * extent}) {
      jumps.insert(run);
      const bool is_odd = run % kWidestVector != 0;
      if (run >= (is_odd ? kShortestOddRow : kShortestRow) && size % run == 0 && size / run <= kMostRows)
        length = std::min(length, run);
    }
  }
  const bool is_better_flat = limits.gpu && jumps.size() == 3 && length % 8 == 0 && length % 64 != 0 &&
                              size >= cost::elements_for_kernel(limits) && flat.hint == arg::Hint{};
  return is_better_flat ? 1 : size / length;
}

}  // namespace

Kernel arrange(Kernel kernel, const DeviceLimits& limits) {
  Dependence graph(kernel.stores);
  if (follows_keys(graph)) return kernel;
  const bool ordered = std::ranges::any_of(graph.nodes(), minds_order);
  const auto per_element = [&](const UOp& store) { return graph.per_element(store.src(1)); };
  const auto wide_stores = static_cast<size_t>(std::count_if(kernel.stores.begin(), kernel.stores.end(), per_element));
  const bool elementwise =
      !ordered && !has(graph, Op::Reduce) && (wide_stores == 0 || wide_stores == kernel.stores.size());
  if (elementwise) {
    if (wide_stores == 0) kernel.extents[kElements] = 1;
    kernel = unroll_pieces(recut(kernel, 1));
    graph = Dependence(kernel.stores);
  }
  const Index main(main_access(kernel, graph).src(1));
  kernel.stores = substitute_axes(kernel.stores, {follow(main, kRows, kernel.axis(kRows)),
                                                  follow(ordered ? Index() : main, kElements, kernel.axis(kElements))});
  return elementwise ? recut(kernel, elementwise_rows(kernel, limits)) : kernel;
}

}  // namespace onepass
