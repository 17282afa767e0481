#include "engine/compile.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "engine/debug.h"
#include "engine/writes.h"
#include "renderer/render.h"
#include "rewrite/kernel/mask_gathers.h"
#include "rewrite/layout/choose_layout.h"
#include "rewrite/legalize/legalize.h"
#include "rewrite/rules.h"
#include "rewrite/schedule.h"
#include "rewrite/tensor/crop.h"
#include "rewrite/tensor/keyed.h"
#include "uop/check.h"
#include "uop/print.h"

namespace onepass::engine {
namespace {

constexpr size_t kOpsInName = 4;

void finish_stage(const char* name, Stage stage, std::span<const UOp> nodes) {
  if (debug_level() >= 5) debug_print("--- ", name, "\n", listing(nodes));
  check(stage, nodes);
}

std::vector<std::string> names_of(const std::vector<Op>& ops) {
  std::vector<std::string> names;
  for (const Op op : ops)
    names.emplace_back(op == Op::ReduceAxis ? "reduce" : op == Op::ScanAxis ? "scan" : name_of(op));
  return names;
}

int64_t operations_of(const Survey& survey) {
  double count = 0;
  for (const UOp& u : survey.graph.nodes()) {
    const AxisSet reduced = u.is(Op::Reduce) ? u.arg<arg::Reduction>().axes : 0;
    if (is_elementwise(u.op()) || u.is(Op::Reduce) || u.is(Op::Scan))
      count += static_cast<double>(survey.kernel.points((survey.graph.axes(u) | reduced) & ~set_of(kPart)));
  }
  return static_cast<int64_t>(std::min(count, 0x1p62));
}

std::string name_of(const Kernel& kernel) {
  std::vector<Op> ops = kernel.origins;
  std::erase_if(ops, std::not_fn(is_reducing));
  ops.resize(std::min(ops.size(), kOpsInName));
  return absl::StrCat(ops.empty() ? "elementwise" : absl::StrJoin(names_of(ops), "_"), "_kernel");
}

}  // namespace

Schedule schedule(const Template& graph, const DeviceLimits& limits) {
  finish_stage("captured", Stage::Captured, toposort(graph.outputs));
  static const auto* const expand = new RuleSet(expand_rules() + pair_rules());
  const UOps expanded =
      mask_gathers(crop(simplify_rules()((*expand)(expand_keyed(graph.outputs, graph.overwrites, limits)))));
  finish_stage("expanded", Stage::Expanded, toposort(expanded));
  const int first_temporary = graph.inputs + static_cast<int>(graph.outputs.size());
  return schedule_writes(graph, expanded,
                         [&](const UOps& outputs) { return onepass::schedule(outputs, first_temporary, limits); });
}

Compiled compile(const Kernel& kernel, const DeviceLimits& limits) {
  const Survey survey(kernel, limits);
  if (!kernel.unmerged.empty()) finish_stage("fused", Stage::Fused, toposort(kernel.unmerged));
  finish_stage("merged", Stage::Fused, survey.graph.nodes());
  const std::vector<RegisterLayout> layouts = layouts_for(survey, limits);
  const Lowered lowered = legalize(lower(survey, layouts[0], limits));
  Program program = linearize(name_of(kernel), lowered.launch, lowered.sink);
  finish_stage("lowered", Stage::Lowered, program.code);

  // To its user, a matrix product is a row of terms for each result.
  const int reduced = survey.depth > 1 && !survey.communicates() ? kDepth : kElements;
  const int64_t parts = kernel.split_axis == reduced ? kernel.extents[kPart] : 1;
  KernelInfo info{.name = program.name,
                  .ops = names_of(kernel.origins),
                  .source = limits.gpu ? render_cuda(program) : render_c(program),
                  .rows = kernel.points(~(set_of(reduced) | set_of(kDepth) | set_of(kPart))) * parts,
                  .length = ceil_div(kernel.extents[reduced], parts),
                  .layout = layouts[0],
                  .alternatives = {layouts.begin() + 1, layouts.end()},
                  .bytes_read = lowered.bytes_read,
                  .bytes_written = lowered.bytes_written,
                  .operations = operations_of(survey),
                  .boundaries = kernel.boundaries};
  return {std::move(info), std::move(program), lowered.blocks, lowered.mailbox_cells};
}

}  // namespace onepass::engine
