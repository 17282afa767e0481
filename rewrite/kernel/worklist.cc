#include "rewrite/kernel/worklist.h"

#include <algorithm>
#include <map>

#include "rewrite/kernel/families.h"
#include "rewrite/kernel/frame.h"
#include "rewrite/kernel/pairs.h"
#include "rewrite/kernel/recompute.h"
#include "uop/build.h"

namespace onepass {

namespace {

/// The node that `u` only gives another shape, unless that has a buffer already.
const UOp& beneath_reshapes(const UOp& u, const UOpMap<UOp>& homes) {
  const auto is_reshape = [](const UOp& v) {
    if (!v.is(Op::View) || v.size() != v.src(0).size()) return false;
    const auto& [strides, offset] = v.arg<arg::Strides>();
    return offset == 0 && strides == ir::contiguous_strides(v.shape());
  };
  const UOp* source = &u;
  while (is_reshape(*source)) source = &source->src(0);
  return source->src().empty() || source->is(Op::Assign) || source->is(Op::Pin) || homes.contains(*source) ? u
                                                                                                           : *source;
}

}  // namespace

bool takes_longer(const UOp& u, int instructions) {
  UOps found = {u};
  absl::InlinedVector<int64_t, 16> repeats = {1};  // Of each, for one element of `u`.
  int64_t total = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    const UOp next = found[i];
    const bool is_shallow = next.is(Op::ReduceAxis) && Frame(next).length() < cost::kStagedDepth && find_pairs(next);
    const int64_t own = repeats[i] * (is_shallow ? Frame(next).length() : 1);
    total += own * cost::instructions(next);
    if (total > instructions || (is_reduction(next) && !is_shallow)) return true;
    for (const UOp& source : next.src()) {
      const bool is_loaded = source.is(Op::Pin) || is_keyed(source);
      if (source.size() < next.size() || is_loaded || std::ranges::count(found, source) > 0) continue;
      found.push_back(source);
      repeats.push_back(own);
    }
  }
  return false;
}

Worklist::Worklist(std::span<const UOp> outputs, Schedule& schedule, bool is_for_gpu)
    : is_for_gpu(is_for_gpu), schedule_(schedule), recomputed_(recomputed_pairs(toposort(outputs), is_for_gpu)) {
  const auto is_idle = [](const UOp& u) { return u.is(Op::Assign) && u.src(1).size() == 0; };
  // An output that is all of a new buffer is computed straight into it, where other kernels can read it too.
  UOpMap<UOp> homes;
  std::vector<UOp> roots;
  std::multimap<int, UOp> by_family;
  for (size_t i = 0; const int family : families_of(outputs)) by_family.emplace(family, outputs[i++]);
  for (const auto& [family, output] : by_family) {
    const UOp& value = beneath_reshapes(output.src(1), homes);
    const bool direct = !output.src(0).arg<arg::Global>().aliased && value.size() == output.size() &&
                        !value.src().empty() && !value.is(Op::Assign) && !is_idle(output) &&
                        homes.emplace(value, output.src(0)).second;
    roots.push_back(direct ? value : output);
  }
  for (const UOp& u : toposort(roots, is_idle)) {
    ids_.emplace(u, static_cast<int>(nodes_.size()));
    nodes_.push_back({.u = u, .home = u.is(Op::Assign) ? u.src(0) : homes[u]});
    if (!is_idle(u)) link(nodes_.back());
  }
  for (auto output = by_family.begin(); const UOp& root : roots) {
    nodes_[id(root)].family = output++->first;
    if (!is_idle(root) && (*this)[id(root)].waiting == 0) ready_.insert(id(root));
  }
}

void Worklist::link(Node& node) {
  constexpr int kCostly = cost::kTripToMemory + 1;
  const UOp& u = node.u;
  if (u.is(Op::DefineGlobal)) node.buffers = uint64_t{1} << u.arg<arg::Global>().slot % 64;
  for (const UOp& source : u.src()) {
    Node& beneath = nodes_[id(source)];
    ++beneath.waiting;
    node.buffers |= beneath.buffers;
  }

  const UOps large = filter(u.src(), [&](const UOp& source) { return source.size() >= u.size(); });
  const auto product_of = [&](const UOp& source) { return nodes_[id(source)].product; };
  if (is_rounded_product(u)) {
    node.product = u;
  } else if ((is_elementwise(u.op()) || u.is(Op::View)) && !large.empty() &&
             std::ranges::count(large, product_of(large[0]), product_of) == std::ssize(large)) {
    node.product = product_of(large[0]);
    for (const UOp& source : large) node.cost_from_product += nodes_[id(source)].cost_from_product;
    node.cost_from_product = std::min(node.cost_from_product + cost::instructions(u), kCostly);
  }
}

Worklist::Node& Worklist::change(int id) {
  changes_.push_back({id, nodes_[id], ready_.contains(id)});
  return nodes_[id];
}

void Worklist::defer(int id) {
  if (nodes_[id].home) return;
  Node& node = change(id);
  node.home = schedule_.new_temporary(node.u.dtype(), node.u.shape());
  if (node.waiting == 0) ready_.insert(id);
}

void Worklist::retire(int id) {
  for (const UOp& source : change(id).u.src()) {
    Node& beneath = change(ids_.at(source));
    if (--beneath.waiting == 0 && beneath.home && product(domain_of(source)) > 0) ready_.insert(ids_.at(source));
  }
  ready_.erase(id);
}

void Worklist::commit() {
  changes_.clear();
  committed_temporaries_ = schedule_.temporaries.size();
}

void Worklist::undo() {
  for (; !changes_.empty(); changes_.pop_back()) {
    const auto& [id, node, was_ready] = changes_.back();
    nodes_[id] = node;
    ready_.erase(id);
    if (was_ready) ready_.insert(id);
  }
  schedule_.temporaries.resize(committed_temporaries_);
}

}  // namespace onepass
