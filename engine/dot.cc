#include "engine/dot.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "uop/print.h"

namespace onepass::engine {
namespace {

/// A combiner's name is the user's text.
std::string quoted(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}), "\"");
}

}  // namespace

void Drawing::add(const Kernel& kernel, const std::string& title) {
  const int id = kernels_++;
  std::string cluster;
  std::string outside;
  // Index arithmetic and scalars are not drawn: what such a node feeds is joined to the drawn nodes beneath it.
  UOpMap<std::vector<std::string>> drawn;
  for (const UOp& u : toposort(kernel.split_axis || kernel.unmerged.empty() ? kernel.stores : kernel.unmerged)) {
    std::vector<std::string> inputs;
    for (const UOp& source : u.src()) {
      for (const std::string& input : drawn.at(source)) {
        if (std::find(inputs.begin(), inputs.end(), input) == inputs.end()) inputs.push_back(input);
      }
    }
    std::string name = absl::StrCat("k", id, "_", drawn.size());
    const bool reduces = u.is(Op::Reduce) || u.is(Op::Scan);
    if (is_access(u)) {
      name = absl::StrCat("p", plans_, "_", global_of(u).slot);
      absl::StrAppend(&outside, "  ", name, " [shape=cylinder, label=", quoted(type_string(u.src(0))), "];\n");
    } else if (reduces || is_elementwise(u.op())) {
      absl::StrAppend(&cluster, "    ", name,
                      " [label=", quoted(absl::StrCat(label(u), "\n", short_name_of(u.dtype()))),
                      reduces ? ", fillcolor=gold" : "", "];\n");
    } else {
      drawn.emplace(u, std::move(inputs));
      continue;
    }
    for (const std::string& input : inputs)
      absl::StrAppend(&outside, "  ", input, " -> ", name, u.is(Op::Load) ? " [style=dashed];\n" : ";\n");
    drawn.emplace(u, std::vector{name});
  }
  absl::StrAppend(&body_, "  subgraph cluster_", id, " {\n    label=", quoted(title), ";\n", cluster, "  }\n", outside);
}

std::string Drawing::str() const {
  return absl::StrCat("digraph onepass {\n  graph [fontname=Helvetica, style=rounded];\n",
                      "  node [fontname=Helvetica, shape=box, style=filled, fillcolor=white];\n", body_, "}\n");
}

}  // namespace onepass::engine
