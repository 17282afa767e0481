#include "rewrite/kernel/short_runs.h"

#include <algorithm>
#include <numeric>

#include "rewrite/cost.h"
#include "rewrite/kernel/frame.h"

namespace onepass {

int64_t columns_for_row(const Survey& kernel, const DeviceLimits& limits) {
  constexpr int64_t kShortestColumn = 64;  // In shorter ones, the states are much of the traffic.
  const auto is_in_the_way = [&](const UOp& u) {
    const bool ends_row = u.is(Op::Store) && !kernel.graph.per_element(u);
    return (ends_row && global_of(u).aliased) || minds_order(u) || u.is(Op::Tally);
  };
  const Index main(kernel.main.src(1));
  const Index::Terms digits = main.by_stride();
  const bool take_turns = main.is_regular() && digits.size() > 1 && digits[0].divisor == 1 && digits[1].divisor == 1 &&
                          digits[1].is_on(kernel.columns ? kElements : kRows) && digits[1].stride == kernel.run;
  if (!take_turns || kernel.rows % (kernel.columns ? kernel.run : 1) != 0 || !kernel.is_plain() ||
      kernel.reduced_bytes == 0 || kernel.kernel.hint != arg::Hint{} ||
      kernel.rows * kernel.length < cost::elements_for_kernel(limits) ||
      std::ranges::any_of(kernel.graph.nodes(), is_in_the_way))
    return 1;

  const int64_t run_bytes = kernel.run * kernel.widest_element;
  if (!kernel.columns) {
    const bool is_short = run_bytes < (limits.gpu ? cost::kSector : cost::kCacheLine);
    return is_short && kernel.length % kernel.run == 0 && kernel.length >= kShortestColumn * kernel.run ? kernel.run
                                                                                                        : 1;
  }
  // What is written in the one pass would be computed a second time, which costs more than narrow vectors do.
  const auto is_written = [&](const UOp& store) { return kernel.graph.per_element(store); };
  if (kernel.passes == 1 && run_bytes % 4 == 0 && run_bytes >= cost::kCacheLine &&
      std::ranges::any_of(kernel.kernel.stores, is_written))
    return 1;
  // A later pass writes parts of sectors. A CPU takes whole vectors at any address, but only within a run.
  const int64_t unit = !limits.gpu         ? limits.vector_bytes / 4 * kernel.widest_element
                       : kernel.passes > 1 ? cost::kSector
                                           : limits.vector_bytes / 2;
  const bool is_one_run = kernel.rows == kernel.run && kernel.run >= kShortestColumn;
  if (run_bytes % unit == 0 || (!limits.gpu && is_one_run)) return 1;
  const int64_t wanted = cost::kCacheLine / std::gcd(run_bytes, cost::kCacheLine);
  const int64_t count = std::gcd(std::min(wanted, floor_pow2(kernel.length / kShortestColumn)),
                                 std::gcd(digits[1].extent, kernel.length));
  return count * run_bytes % std::min<int64_t>(unit, limits.vector_bytes) == 0 ? count : 1;
}

std::vector<Kernel> by_columns(const Survey& kernel, int64_t count, NewBuffer new_buffer) {
  const Dependence& graph = kernel.graph;
  const auto is_early_result = [&](const UOp& u) { return graph.pass(u) == 1 && !graph.per_element(u); };

  // Later passes load what they need of the first, with a copy for each column.
  Kernel first = kernel.kernel;
  Kernel rest = kernel.kernel;
  first.stores = filter(kernel.kernel.stores, is_early_result);
  rest.stores = filter(kernel.kernel.stores, std::not_fn(is_early_result));
  const int64_t rows_in_run = kernel.columns ? kernel.run : 1;
  const auto [run, row_in_run] = rest.axis(kRows).divide(rows_in_run);
  const Index column = (run * count + rest.axis(kElements).digit(1, count)) * rows_in_run + row_in_run;
  const Index first_column = run * count * rows_in_run + row_in_run;
  UOpMap<UOp> buffers;
  for (const UOp& u :
       toposort(rest.stores, [&](const UOp& v) { return is_early_result(v) && v.dtype() != DType::Index; })) {
    if (!is_early_result(u) || u.dtype() == DType::Index) continue;
    const UOp buffer = new_buffer(u.dtype(), kernel.rows * count);
    first.stores.push_back(store(buffer, column, u));
    buffers.emplace(u, buffer);
  }
  rest.stores = transform(rest.stores, [&](const UOp& u, UOps src) {
    // What is the same for a whole row has to stay so, or each of its elements would store it.
    const bool is_of_row = !graph.per_element(u) && !u.is(Op::Reduce);
    for (size_t i = 0; i < src.size(); ++i) {
      if (buffers.contains(u.src(i))) src[i] = load(buffers.at(u.src(i)), is_of_row ? first_column : column);
    }
    return u.with_src(std::move(src));
  });
  rest.unmerged = {};
  rest.origins = origins_of(rest.stores);
  rest.boundaries = {"the results of rows that take turns in memory, and are reduced column by column"};

  // A column is first a part of a split, and then a digit of the rows.
  first.extents[kElements] /= count;
  first.extents[kPart] = count;
  first.stores = substitute_axes(first.stores, {first.axis(kRows), first.axis(kElements) * count + first.axis(kPart)});
  auto [columns, totals] = split(first, kElements, count, new_buffer);
  columns.extents[kRows] *= std::exchange(columns.extents[kPart], 1);
  columns.split_axis.reset();
  const Index own = columns.axis(kRows);
  const Index row = own.divide(rows_in_run * count).first * rows_in_run + own.digit(1, rows_in_run);
  const Index part = own.digit(rows_in_run, count);
  columns.stores = substitute_axes(columns.stores, {row, columns.axis(kElements), Index(), Index(), part});
  std::vector<Kernel> all = {std::move(columns), std::move(totals)};
  if (!rest.stores.empty()) all.push_back(std::move(rest));
  return all;
}

}  // namespace onepass
