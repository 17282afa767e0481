#include "engine/compile.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "engine/debug.h"
#include "renderer/render.h"
#include "rewrite/layout/choose_layout.h"
#include "rewrite/layout/fit_layout.h"
#include "rewrite/product/lower.h"
#include "rewrite/rules.h"
#include "rewrite/tensor/crop.h"
#include "uop/check.h"
#include "uop/print.h"

namespace onepass::engine {
namespace {

constexpr size_t kOpsInName = 4;

void finish_stage(const char* name, Stage stage, std::span<const UOp> nodes) {
  if (debug_level() >= 5) debug_print("--- ", name, "\n", listing(nodes));
  check(stage, nodes);
}

/// The ops of the user's that a kernel is made of; `important` leaves out the elementwise ones.
std::vector<std::string> ops_of(const Kernel& kernel, bool important) {
  std::vector<std::string> names;
  for (const UOp& u : toposort(kernel.stores)) {
    const Op op = u.origin();
    const bool reduces = is_composite(op) || op == Op::Matmul || op == Op::ReduceAxis || op == Op::ScanAxis;
    const bool computes = is_elementwise(u.op()) || u.is(Op::Reduce) || u.is(Op::Scan) || u.is(Op::Clamp);
    if (!computes || !(reduces || (!important && (is_elementwise(op) || op == Op::Gather)))) continue;
    const char* name = op == Op::ReduceAxis ? "reduce" : op == Op::ScanAxis ? "scan" : name_of(op);
    if (std::find(names.begin(), names.end(), name) == names.end()) names.emplace_back(name);
  }
  return names;
}

std::string name_of(const Kernel& kernel) {
  std::vector<std::string> ops = ops_of(kernel, true);
  ops.resize(std::min(ops.size(), kOpsInName));
  return absl::StrCat(ops.empty() ? "elementwise" : absl::StrJoin(ops, "_"), "_kernel");
}

/// A kernel in the first of its layouts.
struct Design {
  int64_t rows;
  int64_t length;
  std::vector<RegisterLayout> layouts;
  Lowered lowered;
};

Design along_rows(const Kernel& fused, const DeviceLimits& limits) {
  const Kernel kernel = arrange(merge(fused));
  const Survey survey(kernel);
  finish_stage("merged", Stage::Fused, survey.graph.nodes());
  const std::vector<RegisterLayout> layouts = kernel.hint.layout
                                                  ? std::vector{fit_pinned(*kernel.hint.layout, survey, limits)}
                                                  : choose_layouts(survey, limits);
  return {kernel.rows, kernel.length, layouts, lower(kernel, survey, layouts[0], limits)};
}

std::optional<Design> in_tiles(const Kernel& fused, const DeviceLimits& limits) {
  const std::optional<RegisterLayout>& pinned = fused.hint.layout;
  const std::optional<Product> product = pinned && pinned->rank() == 2 ? std::nullopt : find_product(fused, limits);
  if (!product) return std::nullopt;
  const std::vector<RegisterLayout> layouts =
      pinned ? std::vector{fit_pinned_tiling(*pinned, *product, limits)} : choose_tilings(*product, limits);
  if (layouts.empty()) return std::nullopt;
  finish_stage("split into batch, row and column", Stage::Fused, product->survey.graph.nodes());
  return Design{fused.rows, fused.length, layouts, lower(*product, layouts[0], limits)};
}

}  // namespace

Schedule schedule(const Template& graph) {
  finish_stage("captured", Stage::Captured, toposort(graph.outputs));
  static const auto* const expand = new RuleSet(expand_rules() + product_rules());
  const UOps expanded = crop(simplify_rules()((*expand)(graph.outputs)));
  finish_stage("expanded", Stage::Expanded, toposort(expanded));
  return fuse(expanded, graph.inputs + static_cast<int>(graph.outputs.size()));
}

Compiled compile(const Kernel& fused, const DeviceLimits& limits) {
  finish_stage("fused", Stage::Fused, toposort(fused.stores));
  std::optional<Design> design = in_tiles(fused, limits);
  if (!design) design = along_rows(fused, limits);
  const auto& [rows, length, layouts, lowered] = *design;
  Program program = linearize(name_of(fused), lowered.launch, lowered.sink);
  finish_stage("lowered", Stage::Lowered, program.code);

  KernelInfo info{.name = program.name,
                  .ops = ops_of(fused, false),
                  .source = limits.gpu ? render_cuda(program) : render_c(program),
                  .rows = rows,
                  .length = length,
                  .layout = layouts[0],
                  .alternatives = {layouts.begin() + 1, layouts.end()},
                  .bytes_read = lowered.bytes_read,
                  .bytes_written = lowered.bytes_written,
                  .boundaries = fused.boundaries};
  return {std::move(info), std::move(program), lowered.blocks, lowered.mailbox_cells};
}

}  // namespace onepass::engine
