#include "engine/writes.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <list>

#include "rewrite/tensor/along.h"
#include "rewrite/tensor/overwrite.h"
#include "uop/build.h"
#include "uop/fail.h"

namespace onepass::engine {
namespace {

/// The sources of an Assign from this one on are not read. They only have to be computed before it.
constexpr size_t kFirstEarlier = 3;

/// The slot of an input or of an Assign to memory; -1 for any other node.
int version_of(const UOp& u) {
  const auto* global = std::get_if<arg::Global>(&(u.is(Op::Assign) ? u.src(0) : u).arg());
  return global != nullptr ? global->slot : -1;
}

UOp held_back(const UOp& assign, const UOps& earlier) {
  UOps sources = assign.src();
  arg::Strides window = assign.arg<arg::Strides>();
  if (sources.size() < kFirstEarlier) {
    sources.push_back(ir::constant(0, DType::Int64));
    window.strides.push_back(assign.size() + 1);  // No start but 0 is in range, so it leaves no trace in the address.
  }
  sources.insert(sources.end(), earlier.begin(), earlier.end());
  return {Op::Assign, assign.dtype(), assign.shape(), std::move(sources), std::move(window)};
}

/// The Assigns that lead from the input `slot` to what `output` writes back to all of it, the last first.
UOps chain_to(const UOp& output, int slot) {
  UOps chain;
  if (slot < 0 || !ir::shows_all(output.src(1).shape(), output.arg<arg::Strides>(), output)) return chain;
  UOp u = ir::beneath_copies(output.src(1));
  for (; u.is(Op::Assign) && version_of(u) < 0; u = ir::beneath_copies(u.src(0))) chain.push_back(u);
  return version_of(u) == slot ? chain : UOps();
}

/// `ir::overwritten` in a Template, where a Scalar is the number of one of the call's and so cannot hold a size.
UOp as_expression(const UOp& assign, const UOps& sources) {
  UOps params;
  for (const UOp& u : sources)
    params.emplace_back(Op::Param, u.dtype(), u.shape(), UOps(), arg::Id{std::ssize(params)});
  return transform(UOps{ir::overwritten(assign.with_src(params))}, [&](const UOp& u, UOps src) {
    if (u.is(Op::DefineVar)) return ir::variable(arg::Var::Role::Offset, u.arg<arg::Var>().value, u.dtype());
    return u.is(Op::Param) ? sources[u.arg<arg::Id>().value] : u.with_src(std::move(src));
  })[0];
}

/// Which kernels read and write each slot.
class Traffic {
 public:
  Traffic(const Template& graph, const std::vector<Kernel>& kernels) : graph_(graph), kernels_(kernels) {
    for (size_t k = 0; k < kernels.size(); ++k) {
      for (const UOp& u : toposort(kernels[k].stores)) {
        if (u.is(Op::Load)) loads_[global_of(u).slot].push_back({k, u});
        if (u.is(Op::Store)) stores_[global_of(u).slot] = {k, u};
      }
    }
  }

  /// The kernels in their own order, except that a write waits for the readers of what it replaces, as far as it can.
  [[nodiscard]] std::vector<size_t> order() const {
    std::vector<std::vector<size_t>> earlier(kernels_.size());
    for (const auto& [slot, store] : stores_) {
      for (const Access& load : loads(slot)) earlier[load.kernel].push_back(store.kernel);
      const int old = replaced_by(slot);
      for (const Access& load : loads(old)) earlier[store.kernel].push_back(load.kernel);
      if (stores_.contains(old)) earlier[store.kernel].push_back(stores_.at(old).kernel);
    }
    std::list<size_t> waiting;
    for (size_t k = 0; k < kernels_.size(); ++k) waiting.push_back(k);
    std::vector<bool> has_run(kernels_.size());
    std::vector<size_t> order;
    while (!waiting.empty()) {
      auto next = std::ranges::find_if(waiting, [&](size_t k) {
        return std::ranges::all_of(earlier[k], [&](size_t other) { return other == k || has_run[other]; });
      });
      if (next == waiting.end()) next = waiting.begin();
      has_run[order.emplace_back(*next)] = true;
      waiting.erase(next);
    }
    return order;
  }

  /// The versions that are read after the next is written, or meanwhile by another thread than the one that writes.
  [[nodiscard]] absl::flat_hash_set<int> read_late(const std::vector<size_t>& order) const {
    std::vector<size_t> turn(order.size());
    for (size_t i = 0; i < order.size(); ++i) turn[order[i]] = i;
    absl::flat_hash_set<int> late;
    for (const auto& [slot, store] : stores_) {
      const UOp& at = store.node.src(1);
      for (const Access& load : loads(replaced_by(slot))) {
        const bool by_writer = load.kernel == store.kernel && load.node.src(1) == at &&
                               Index(at).span() == kernels_[store.kernel].points(~set_of(kDepth));
        if (turn[load.kernel] >= turn[store.kernel] && !by_writer) late.insert(replaced_by(slot));
      }
    }
    return late;
  }

  [[nodiscard]] bool writes(int slot) const { return stores_.contains(slot); }

 private:
  struct Access {
    size_t kernel;
    UOp node;
  };

  [[nodiscard]] int replaced_by(int slot) const {
    const int output = slot - graph_.inputs;
    return output < std::ssize(graph_.overwrites) ? graph_.overwrites[output] : -1;
  }
  [[nodiscard]] std::span<const Access> loads(int slot) const {
    const auto found = loads_.find(slot);
    return found == loads_.end() ? std::span<const Access>() : found->second;
  }

  const Template& graph_;
  const std::vector<Kernel>& kernels_;
  absl::flat_hash_map<int, std::vector<Access>> loads_;
  absl::flat_hash_map<int, Access> stores_;
};

bool is_read(const UOp& reader, size_t source) {
  return !reader.is(Op::Assign) || (source > 0 && source < kFirstEarlier);
}

/// Makes the readers of the `late` versions read copies, which are made before the next version is written.
UOps with_copies(const Template& graph, const UOps& outputs, const absl::flat_hash_set<int>& late) {
  const UOps direct = transform(outputs, [](const UOp& u, UOps src) {
    if (u.is(Op::View)) src[0] = ir::beneath_copies(src[0]);
    return u.with_src(std::move(src));
  });

  struct Needed {
    UOp version;
    UOps views;
    int64_t elements = 0;

    [[nodiscard]] bool is_all() const { return elements >= version.size(); }
  };
  absl::flat_hash_map<int, Needed> needs;
  for (const UOp& u : toposort(direct)) {
    for (size_t i = 0; i < u.src().size(); ++i) {
      if (!is_read(u, i) || !late.contains(version_of(u.src(i))) || u.size() == 0) continue;
      Needed& needed = needs[version_of(u.src(i))];
      needed.version = u.src(i);
      needed.elements += u.is(Op::View) ? u.size() : u.src(i).size();
      if (u.is(Op::View)) needed.views.push_back(u);
    }
  }

  return transform(direct, [&](const UOp& u, UOps src) {
    for (size_t i = 0; i < src.size(); ++i) {
      const auto found = needs.find(version_of(src[i]));
      if (!is_read(u, i) || found == needs.end() || u.size() == 0) continue;
      if (!found->second.is_all()) return ir::stored(u.with_src(std::move(src)));
      src[i] = ir::stored(src[i]);
    }
    UOp rebuilt = u.with_src(std::move(src));
    const auto found = u.is(Op::Assign) ? needs.find(graph.overwrites[version_of(u) - graph.inputs]) : needs.end();
    if (found == needs.end()) return rebuilt;
    const Needed& needed = found->second;
    const UOp old = needed.version.is(Op::Assign) ? rebuilt.src(kFirstEarlier) : needed.version;
    UOps copies;
    for (const UOp& view : needed.views) copies.push_back(ir::stored(view.with_src({old})));
    return held_back(rebuilt, needed.is_all() ? UOps{ir::stored(old)} : copies);
  });
}

}  // namespace

void place_writes(Template& graph) {
  UOpMap<arg::Global> homes;
  for (size_t output = 0, count = graph.outputs.size(); output < count; ++output) {
    const int input = graph.overwrites[output];
    const UOps chain = chain_to(graph.outputs[output], input);
    if (chain.empty()) continue;
    arg::Global home = graph.outputs[output].src(0).arg<arg::Global>();
    for (size_t place = output; const UOp& assign : chain) {
      home.slot = graph.inputs + static_cast<int>(place);
      homes.emplace(assign, home);
      graph.outputs[place] = assign;
      if (assign == chain.back()) break;
      graph.overwrites[std::exchange(place, graph.outputs.size())] =
          graph.inputs + static_cast<int>(graph.outputs.size());
      graph.outputs.emplace_back();
      graph.overwrites.push_back(input);
    }
  }
  const UOps outputs = transform(graph.outputs, [&](const UOp& u, UOps src) {
    if (!u.is(Op::Assign) || version_of(u) >= 0) return u.with_src(std::move(src));
    if (!homes.contains(u)) return as_expression(u, src);
    const UOp old = ir::beneath_copies(src[0]);
    src[0] = UOp(Op::DefineGlobal, u.dtype(), u.shape(), {}, homes.at(u));
    const UOp assign = u.with_src(std::move(src));
    return old.is(Op::Assign) ? held_back(assign, {old}) : assign;
  });
  graph.outputs.assign(outputs.begin(), outputs.end());
}

Schedule schedule_writes(const Template& graph, UOps outputs, absl::FunctionRef<Schedule(const UOps&)> schedule) {
  if (std::ranges::all_of(graph.overwrites, [](int slot) { return slot < 0; })) return schedule(outputs);
  for (size_t round = 0; round <= outputs.size(); ++round) {
    Schedule plan = schedule(outputs);
    const Traffic traffic(graph, plan.kernels);
    const auto is_done = [&](const UOp& u) { return u.src(1).size() == 0 || traffic.writes(version_of(u)); };
    if (!std::ranges::all_of(outputs, is_done)) break;
    const std::vector<size_t> order = traffic.order();
    if (const absl::flat_hash_set<int> late = traffic.read_late(order); !late.empty()) {
      outputs = with_copies(graph, outputs, late);
      continue;
    }
    std::vector<Kernel> kernels = std::exchange(plan.kernels, {});
    for (const size_t k : order) plan.kernels.push_back(std::move(kernels[k]));
    return plan;
  }
  fail("internal error: the writes of a plan cannot be put in order");
}

}  // namespace onepass::engine
