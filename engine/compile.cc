#include "engine/compile.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "device/parallel.h"
#include "engine/debug.h"
#include "engine/early_start.h"
#include "engine/group.h"
#include "engine/writes.h"
#include "renderer/render.h"
#include "rewrite/kernel/mask_gathers.h"
#include "rewrite/kernel/pairs.h"
#include "rewrite/kernel/seams.h"
#include "rewrite/layout/choose_layout.h"
#include "rewrite/layout/fit_layout.h"
#include "rewrite/layout/thin_layouts.h"
#include "rewrite/legalize/legalize.h"
#include "rewrite/rules.h"
#include "rewrite/schedule.h"
#include "rewrite/tensor/crop.h"
#include "rewrite/tensor/fix_groupings.h"
#include "rewrite/tensor/keyed.h"
#include "rewrite/tensor/rising_scans.h"
#include "rewrite/tensor/totals.h"
#include "rewrite/tensor/two_levels.h"
#include "uop/check.h"
#include "uop/float_mode.h"
#include "uop/print.h"

namespace onepass::engine {
namespace {

constexpr size_t kOpsInName = 4;

void finish_stage(const char* name, Stage stage, std::span<const UOp> nodes, const std::string& kernel = "") {
  if (debug_level() >= 5 && is_debugged(kernel)) debug_print("--- ", name, "\n", listing(nodes));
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

/// That of its last reduction, which is most of its work, or else that of what it stores.
ScopeId scope_of(const Kernel& kernel) {
  const std::vector<UOp> nodes = toposort(kernel.unmerged.empty() ? kernel.stores : kernel.unmerged);
  const auto last =
      std::find_if(nodes.rbegin(), nodes.rend(), [](const UOp& u) { return u.is(Op::Reduce) || u.is(Op::Scan); });
  return (last != nodes.rend() ? *last : nodes.back().src(2)).origin().scope;
}

bool is_untuned(const Kernel& kernel) { return kernel.hint.tune && !kernel.hint.layout; }

/// How a kernel is to be launched.
struct Start {
  bool may_be_early = false;
  std::optional<IsConstant> in_graph;  ///< Set for a kernel of a CUDA graph.
};

Compiled compile_for(const Start& start, Kernel kernel, const DeviceLimits& limits) {
  const DefaultFloatMode mode;  // It folds constants, on a worker that may have the host's mode.
  const Sharing sharing;
  kernel.stores = transform(kernel.stores, [](const UOp& u, UOps src) { return u.with_src(std::move(src)); });
  const Survey survey(kernel, limits);
  const std::string scope = path_of(scope_of(kernel));
  const std::string name = (scope.empty() ? "" : scope + "/") + name_of(kernel);
  if (!kernel.unmerged.empty()) finish_stage("fused", Stage::Fused, toposort(kernel.unmerged), name);
  finish_stage("merged", Stage::Fused, survey.graph.nodes(), name);
  std::vector<RegisterLayout> layouts = layouts_for(survey, limits);
  // Unlike a pin, tuning comes after the schedule, so it cannot have the kernel split.
  if (is_untuned(kernel) && !kernel.split_axis)
    std::erase_if(layouts, [&](const RegisterLayout& layout) { return axis_to_split(layout, survey, limits); });
  Lowered lowered = legalize(lower(survey, layouts[0], limits));
  if (limits.gpu) lowered.sink = hide_negations(lowered.sink);
  // The second kernel of a split is so short that its start would be much of its time. It starts as the first one's
  // last block ends. Any sooner would be no faster, and a profiler would count its wait as work.
  const bool may_overlap = start.may_be_early && !lowered.launch.cooperative;
  const bool starts_early = may_overlap && (start.in_graph || kernel.merges_parts);
  Program program =
      linearize(name_of(kernel), lowered.launch, starts_early ? with_aliased_memory(lowered.sink) : lowered.sink);
  program.lets_next_start = may_overlap && start.in_graph;
  if (starts_early) program.early_nodes = 0;
  if (starts_early && start.in_graph) start_early(program, *start.in_graph, /*fills_ring=*/is_thin(survey));
  program.counts_launches = start.in_graph && lowered.mailbox_cells > 0;
  finish_stage("lowered", Stage::Lowered, program.code, name);

  // To its user, a matrix product is a row of terms for each result.
  const int reduced = survey.depth > 1 && !survey.communicates() ? kDepth : kElements;
  const int64_t parts = kernel.split_axis == reduced ? kernel.extents[kPart] : 1;
  KernelInfo info{.name = program.name,
                  .scope = scope,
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
  const int64_t cells = lowered.mailbox_cells + (program.counts_launches ? lowered.blocks : 0);
  return {std::move(info), std::move(program), lowered.blocks, cells};
}

/// Kernel `number` of `schedule`, from the compiled one of its form.
Compiled instance_of(Compiled compiled, const Form& form, const Schedule& schedule, size_t number) {
  const Kernel& kernel = schedule.kernels[number];
  compiled.number = number;
  compiled.numbering = form.numbering;
  compiled.info.scope = path_of(scope_of(kernel));
  compiled.info.boundaries = kernel.boundaries;
  if (is_untuned(kernel)) compiled.untuned = kernel;
  for (const UOp& u : toposort(kernel.stores)) {
    const auto* global = std::get_if<arg::Global>(&u.arg());
    if (global != nullptr)
      (global->use == arg::Global::Use::Read ? compiled.reads : compiled.writes).insert(global->slot);
  }
  for (const int slot : compiled.writes) {
    if (slot >= schedule.first_temporary)
      compiled.temporary_bytes += schedule.temporaries[slot - schedule.first_temporary];
  }
  return compiled;
}

}  // namespace

Schedule schedule(const Template& graph, const DeviceLimits& limits) {
  finish_stage("captured", Stage::Captured, toposort(graph.outputs));
  static const auto* const expand = new RuleSet(expand_rules() + pair_rules());
  UOps expanded(graph.outputs.begin(), graph.outputs.end());
  expanded = (graph.is_batch_invariant ? fix_groupings : search_rising_scans)(expanded, limits);
  expanded = simplify_rules()((*expand)(expand_keyed(expanded, graph.overwrites, limits)));
  expanded = crop(graph.is_batch_invariant ? expanded : cut_at_seams(expanded));
  if (!graph.is_batch_invariant) {
    expanded = reduce_sides_apart(mask_gathers(expanded));
    if (limits.gpu) expanded = chunk_totals(shorten_column_scans(expanded, limits));
  }
  finish_stage("expanded", Stage::Expanded, toposort(expanded));
  const int first_temporary = graph.inputs + static_cast<int>(graph.outputs.size());
  return schedule_writes(graph, expanded,
                         [&](const UOps& outputs) { return onepass::schedule(outputs, first_temporary, limits); });
}

Compiled compile(const Kernel& kernel, const DeviceLimits& limits) { return compile_for({}, kernel, limits); }

Launches compile(const Template& graph, const Schedule& schedule, Runtime& runtime) {
  const std::vector<Kernel>& kernels = schedule.kernels;
  const DeviceLimits& limits = runtime.limits();  // They follow this thread's stream, which the workers do not have.
  const Launching launching = runtime.launching();
  const bool are_many = kernels.size() >= kManyKernels;
  Launches launches{.form_graph = are_many && graph.is_replayed && launching.has_graphs &&
                                  std::ranges::none_of(kernels, is_untuned)};
  const auto is_constant = [&](int slot) {
    return slot < graph.inputs && std::ranges::count(graph.overwrites, slot) == 0;
  };

  std::vector<Form> forms;
  std::vector<size_t> distinct;
  absl::flat_hash_map<Words, size_t> places;  // Among the distinct.
  for (const Kernel& kernel : kernels) {
    Words& key = forms.emplace_back(kernel, is_constant).key;
    if (debug_level() >= 5) key.push_back(forms.size());  // It prints the stages of each, in order.
    if (places.try_emplace(key, distinct.size()).second) distinct.push_back(forms.size() - 1);
  }
  const int64_t count = std::ssize(distinct);
  std::vector<std::optional<Compiled>> done(count);
  parallel_ranges(count, debug_level() >= 5 ? 1 : count, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      const Form& form = forms[distinct[i]];
      const auto is_own_constant = [&](int slot) -> bool { return form.is_constant[slot]; };
      Start start{.may_be_early = launching.starts_early && (launches.form_graph || !are_many)};
      if (launches.form_graph) start.in_graph.emplace(is_own_constant);
      done[i] = compile_for(start, form.kernel, limits);
    }
  });
  for (size_t i = 0; i < forms.size(); ++i)
    launches.all.push_back(instance_of(*done[places.at(forms[i].key)], forms[i], schedule, i));
  if (are_many && launching.table_bytes > 0)
    launches.all = group(
        std::move(launches.all), [&](int slot) { return graph.memory_of(slot); }, launching.table_bytes);
  return launches;
}

}  // namespace onepass::engine
