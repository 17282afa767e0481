#include "rewrite/kernel/split.h"

#include <algorithm>

#include "rewrite/kernel/frame.h"
#include "uop/build.h"

namespace onepass {

Kernel in_parts(Kernel kernel, int axis, int64_t parts) {
  kernel.split_axis = axis;
  kernel.extents[kPart] = parts;
  return kernel;
}

std::array<Kernel, 2> split(const Kernel& kernel, int axis, int64_t parts, NewBuffer new_buffer) {
  Kernel first = in_parts(kernel, axis, parts);
  first.stores.clear();

  // The results are the second kernel's rows, and the parts its elements.
  const AxisSet kept = ~(set_of(axis) | set_of(kDepth) | set_of(kPart));
  const int64_t results = kernel.points(kept);
  Kernel second{.extents = {results, parts, 1, 1, 1, 1},
                .boundaries = {"the states of a reduction that is split into parts"}};
  Index result;
  std::vector<Index> coordinates(kAxisCount);
  coordinates[kPart] = second.axis(kElements);
  for (int64_t stride = 1; const int other : {kWidth, kElements, kRows, kBatch}) {
    if (!has_axis(kept, other)) continue;
    result = result + kernel.axis(other) * stride;
    coordinates[other] = second.axis(kRows).digit(stride, kernel.extents[other]);
    stride *= kernel.extents[other];
  }

  UOpMap<UOp> placeholders;
  UOps totals;
  UOps state_stores;
  // What a chain has once for each row is the same for so many results.
  const auto repeats = [&](const UOp& u) { return Dependence({&u, 1}).varies(u, kWidth) ? 1 : kernel.extents[kWidth]; };
  const Dependence graph(kernel.stores);
  for (const UOp& reduction : graph.reductions(axis)) {
    const OriginScope origin(reduction.origin());
    UOps states;
    for (const UOp& member : ir::members_of(reduction)) {
      const int64_t count = results / repeats(member);
      const auto place = [&](const Index& part, const Index& at) {
        return part * count + at.divide(repeats(member)).first;
      };
      const UOp buffer = new_buffer(member.dtype(), parts * count);
      state_stores.push_back(store(buffer, place(first.axis(kPart), result), member));
      states.push_back(load(buffer, place(second.axis(kElements), second.axis(kRows))));
      placeholders.emplace(member, UOp(Op::Param, member.dtype(), {}, {}, arg::Id{std::ssize(placeholders)}));
    }
    if (parts > 1) states = ir::reduce(combiner_of(reduction).for_states(), states, set_of(kElements));
    totals.insert(totals.end(), states.begin(), states.end());
  }

  const UOps endings = transform(kernel.stores, [&](const UOp& u, UOps src) {
    return placeholders.contains(u) ? placeholders.at(u) : u.with_src(std::move(src));
  });
  for (size_t i = 0; i < endings.size(); ++i) {
    UOps sources = endings[i].src();
    // All parts would repeat a store of a whole row's value, or any store of a chain, that waits for none of them.
    const bool is_of_row = axis == kElements && kernel.extents[kDepth] == 1 && !graph.per_element(kernel.stores[i]);
    const bool is_late = endings[i] != kernel.stores[i] || is_of_row || kernel.extents[kWidth] > 1;
    if (is_late && repeats(kernel.stores[i]) > 1)
      sources.push_back(ir::less((kernel.axis(kWidth) + Index(-1)).uop(), ir::index(0)));
    (is_late ? second : first).stores.push_back(endings[i].with_src(std::move(sources)));
  }
  first.stores.insert(first.stores.end(), state_stores.begin(), state_stores.end());
  second.stores = transform(substitute_axes(second.stores, coordinates), [&](const UOp& u, UOps src) {
    return u.is(Op::Param) ? totals[u.arg<arg::Id>().value] : u.with_src(std::move(src));
  });

  second.origins = origins_of(second.stores);
  const std::vector<Op> left = origins_of(first.stores);
  std::erase_if(first.origins, [&](Op op) { return !is_reducing(op) && std::ranges::count(left, op) == 0; });
  return {std::move(first), std::move(second)};
}

}  // namespace onepass
