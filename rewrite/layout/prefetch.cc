#include "rewrite/layout/prefetch.h"

#include <algorithm>

#include "rewrite/layout/fit_layout.h"

namespace onepass {

UOps fetchable_loads(const Survey& kernel, const Vectors& vectors) {
  // Along the elements of a plain kernel, what is left after the last whole vector goes as single elements.
  const bool has_edges = vectors.axis == kElements && kernel.is_plain();
  if (!has_edges && kernel.kernel.extents[vectors.axis] % vectors.lanes != 0) return {};
  return filter(kernel.graph.nodes(), [&](const UOp& u) {
    if (!u.is(Op::Load) || is_gated(u) || !kernel.is_streamed(u) || !Index(u.src(1)).is_regular()) return false;
    return vectors.lanes * element_bytes(u) >= kNarrowestFetch && kernel.graph.per_element(u) &&
           (vectors.lanes == 1 ||
            (kernel.lane_step(u.src(1), vectors) == 1 && kernel.aligned_lanes(u, vectors) == vectors.lanes));
  });
}

std::optional<Prefetch> Prefetch::of(const RegisterLayout& layout, const Survey& kernel, const DeviceLimits& limits,
                                     const LaunchShape& launch, int64_t taken) {
  constexpr int64_t kReservedBytes = 1024;  // By the driver, for each block.
  constexpr int64_t kMostStages = 3;
  const int axis = kernel.crosses() ? kRows : kElements;
  const int64_t trips = layout.extent(axis, Level::Loop);
  if (!limits.gpu || kernel.depth > 1 || trips == 1) return std::nullopt;

  const Vectors vectors = vectors_of(layout, kernel, limits);
  Prefetch plan{fetchable_loads(kernel, vectors), axis};
  const int64_t tile = layout.extent(kRows, Level::Register) * layout.extent(kElements, Level::Register);
  for (const UOp& load : plan.loads) plan.stage_bytes += tile * launch.threads * vectors.lanes * element_bytes(load);
  if (plan.loads.empty()) return std::nullopt;
  const auto stages_with = [&](int blocks) {
    return ((limits.shared_bytes_on_request + kReservedBytes) / blocks - kReservedBytes - taken) / plan.stage_bytes;
  };

  plan.holds_row = axis == kElements && kernel.passes > 1;
  if (plan.holds_row) {
    plan.stages = trips;
    return trips <= stages_with(launch.cooperative ? launch.resident_blocks : 1) ? std::optional(plan) : std::nullopt;
  }
  const bool waits = kernel.crosses() || kernel.scanned_bytes > 0;
  plan.stages =
      std::min({kMostStages, trips,
                stages_with(launch.resident_blocks > 0 ? launch.resident_blocks : std::max(1024 / launch.threads, 1))});
  return waits && plan.stages > 1 ? std::optional(plan) : std::nullopt;
}

}  // namespace onepass
