#include "rewrite/schedule.h"

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/arrange.h"
#include "rewrite/kernel/bounds.h"
#include "rewrite/kernel/join.h"
#include "rewrite/kernel/pairs.h"
#include "rewrite/kernel/ranges.h"
#include "rewrite/kernel/selections.h"
#include "rewrite/kernel/short_runs.h"
#include "rewrite/kernel/strips.h"
#include "rewrite/layout/choose_layout.h"
#include "rewrite/layout/fit_layout.h"
#include "rewrite/layout/pipelined_layouts.h"
#include "rewrite/layout/staged.h"
#include "rewrite/rules.h"
#include "rewrite/tensor/fit_selections.h"

namespace onepass {
namespace {

bool has_layout(const Survey& kernel, const DeviceLimits& limits) {
  return kernel.kernel.hint.layout || !choose_layouts(kernel, limits).empty();
}

bool fits_pin(const Survey& kernel, const DeviceLimits& limits) {
  const std::optional<RegisterLayout>& pinned = kernel.kernel.hint.layout;
  return !pinned || (pinned->rank() == kDepth + 1 && refusal(cover(*pinned, kernel, limits), kernel, limits).empty());
}

std::string objection_to_nesting(const Survey& kernel, const DeviceLimits& limits) {
  if (!kernel.communicates() || kernel.crosses()) return "the kernel does more than reduce rows of its results";
  if (kernel.rows == 1) return "no operand is the same for several rows of its results";
  const auto is_stored_for_pair = [&](const UOp& store) { return kernel.graph.per_element(store); };
  if (kernel.staging) {
    if (kernel.passes > 1 || kernel.scanned_bytes > 0 || std::ranges::any_of(kernel.kernel.stores, is_stored_for_pair))
      return "its results are needed after they have been reduced";
    if (parts_of_depth(kernel) > 1) return "its depth is better split";
    const auto is_shared = [&](const Staging::Factor& factor) { return !kernel.graph.varies(factor.value, kBatch); };
    if (cost::is_group_too_short(kernel.length, kernel.depth) && kernel.kernel.extents[kBatch] > 1 &&
        std::ranges::any_of(kernel.staging->factors, is_shared))
      return "its results are reduced in groups too short to fill a tile";
  } else {
    const auto is_nested_work = [&](const UOp& u) { return is_elementwise(u.op()) && kernel.graph.varies(u, kDepth); };
    const int64_t instructions = kernel.depth * (1 + std::ranges::count_if(kernel.graph.nodes(), is_nested_work));
    const auto is_for_one_pair = [&](const UOp& u) {
      return u.is(Op::Load) && (~kernel.graph.axes(u) & (set_of(kRows) | set_of(kElements) | set_of(kDepth))) == 0;
    };
    const bool has_few_pairs = kernel.rows * kernel.length < cost::kManyPairs;
    if (kernel.depth > cost::kDeepestUnstaged &&
        (has_few_pairs || std::ranges::any_of(kernel.graph.nodes(), is_for_one_pair)))
      return "its operands cannot be staged in shared memory";
    if (kernel.transposed) return "the kernel moves a value for each pair, but not along its rows";
    if ((kernel.passes - 1) * instructions > cost::kTripToMemory)
      return "computing it in each pass would cost more than storing it";
  }
  return has_layout(kernel, limits) ? "" : "no layout fits both reductions";
}

std::string objection_to_chaining(const Survey& kernel, const DeviceLimits& limits) {
  const auto is_stored_for_pair = [&](const UOp& store) { return kernel.graph.per_element(store); };
  if (kernel.passes > 1 || kernel.scanned_bytes > 0 || std::ranges::any_of(kernel.kernel.stores, is_stored_for_pair))
    return "its weights are needed in more than one pass";
  if (!kernel.staging) return "its tiles cannot take both products and what lies between them";
  if (kernel.kernel.hint.layout) return "";
  const std::vector<RegisterLayout> layouts = choose_layouts(kernel, limits);
  if (layouts.empty()) return "no layout fits both products";
  // Without a softmax between them, two products take two kernels, and so does a chain that is split.
  const bool only_multiplies = std::ssize(kernel.graph.reductions(kElements)[0].src()) == kernel.staging->products;
  const bool saves_much = kernel.kernel.extents[kBatch] * kernel.rows * kernel.length >= cost::kUncachedPairs ||
                          !bounds_of(RunningState::of(kernel.graph).value(), kernel.graph).empty();
  const bool has_small_tiles =
      cost::is_wide_chain(kernel.depth, kernel.width) && !is_pipelined(layouts[0], kernel, limits);
  const bool gains = saves_much || !(has_small_tiles || axis_to_split(layouts[0], kernel, limits));
  return only_multiplies && !gains ? "both are faster in tiles of their own" : "";
}

std::string objection_to_crossing(const Survey& kernel, const DeviceLimits& limits) {
  if (kernel.reduced_bytes == 0 || kernel.scanned_bytes > 0 || kernel.columns || kernel.transposed)
    return "the kernel does not reduce rows that follow memory";
  return has_layout(kernel, limits) ? "" : "a block has no room for the totals of all columns";
}

/// The kernel with all pairs as its rows and elements, if it reduces for all pairs and its operands can be staged.
std::optional<Kernel> in_tiles(const Kernel& kernel, const DeviceLimits& limits) {
  if (kernel.hint.layout && kernel.hint.layout->rank() <= kDepth) return std::nullopt;
  std::optional<Kernel> nested = nest(kernel);
  if (!nested) return std::nullopt;
  const Survey survey(*nested, limits);
  return survey.staging && has_layout(survey, limits) ? nested : std::nullopt;
}

std::string review(Kernel& kernel, int tiled_products, const DeviceLimits& limits) {
  kernel.stores = gate_loads(simplify_rules()(merge_rules()(simplify_rules()(kernel.stores))));
  if (const Dependence graph(kernel.stores); selects(graph)) {
    if (kernel.extents[kDepth] * kernel.extents[kWidth] > 1 || !graph.reductions(kRows).empty())
      return "the kernel also selects";
    kernel.stores = join(kernel.stores);
    kernel = arrange(std::move(kernel), limits);
    return "";
  }
  if (kernel.extents[kDepth] * kernel.extents[kWidth] > 1) {
    kernel.stores = join(kernel.stores);
    kernel = cut_batch(kernel);
    const Survey survey(kernel, limits);
    return (survey.is_chain() ? objection_to_chaining : objection_to_nesting)(survey, limits);
  }
  std::optional<Kernel> tiled = in_tiles(kernel, limits);
  if (tiled && (tiled_products <= 1 || fits_pin(Survey(*tiled, limits), limits))) {
    kernel = std::move(*tiled);
    return "";
  }
  if (tiled_products > 1) return "the products do not fit the same tiles";
  kernel.stores = join(kernel.stores);
  kernel = arrange(std::move(kernel), limits);
  return Dependence(kernel.stores).reductions(kRows).empty() ? ""
                                                             : objection_to_crossing(Survey(kernel, limits), limits);
}

/// Whether a block that takes all rows can also do what depends on their totals. A GPU's has those in registers, but
/// its warps may still be reading when the first are done.
bool finishes_columns(const Survey& kernel, const DeviceLimits& limits) {
  return limits.gpu && kernel.crosses() && !kernel.kernel.writes_in_place();
}

/// Adds a kernel to the plan, or else the kernels that do its work better.
void add_to(Schedule& plan, Kernel kernel, const DeviceLimits& limits) {
  const auto new_buffer = [&](DType dtype, int64_t size) { return plan.new_temporary(dtype, {size}); };
  const auto add_piece = [&](Kernel piece) {
    piece.stores = join(simplify_rules()(piece.stores));
    add_to(plan, arrange(std::move(piece), limits), limits);
  };
  const Survey survey(kernel, limits);
  if (const int64_t count = columns_for_row(survey, limits); count > 1) {
    for (Kernel& piece : by_columns(survey, count, new_buffer)) add_piece(std::move(piece));
    return;
  }
  if (!survey.is_plain() || survey.has_fixed_grouping()) {
    const RegisterLayout layout = layouts_for(survey, limits)[0];
    if (const std::optional<int> axis = axis_to_split(layout, survey, limits)) {
      const int64_t parts = layout.extent(*axis, Level::Grid);
      if (parts == 1 && finishes_columns(survey, limits)) return plan.kernels.push_back(in_parts(kernel, *axis, 1));
      auto [states, totals] = split(kernel, *axis, parts, new_buffer);
      plan.kernels.push_back(std::move(states));
      totals.merges_parts = true;
      return add_piece(std::move(totals));
    }
  }
  plan.kernels.push_back(std::move(kernel));
}

}  // namespace

Schedule schedule(std::span<const UOp> outputs, int first_temporary, const DeviceLimits& limits) {
  Schedule plan = fuse(fit_selections(outputs, limits), first_temporary, limits.gpu,
                       [&](Kernel& kernel, int tiled_products) { return review(kernel, tiled_products, limits); });
  cut_into_strips(plan, limits);
  for (Kernel& kernel : std::exchange(plan.kernels, {})) add_to(plan, std::move(kernel), limits);
  return plan;
}

}  // namespace onepass
