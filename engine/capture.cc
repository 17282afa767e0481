#include "engine/capture.h"

#include <absl/strings/numbers.h>

#include <bit>

#include "engine/debug.h"
#include "engine/prepared.h"
#include "engine/writes.h"
#include "uop/build.h"
#include "uop/fail.h"

namespace onepass::engine {
namespace {

bool is_input(const UOp& u) { return u.is(Op::Buffer) || u.is(Op::Copy) || is_array_stand_in(u); }

bool is_write(const UOp& u) { return u.is(Op::Assign) && is_input(u.src(0)); }

int misalignment(const UOp& input) {
  if (is_array_stand_in(input)) return input.arg<arg::Global>().misalignment;
  return input.is(Op::Copy) ? 0
                            : static_cast<int>(std::bit_cast<uintptr_t>(input.arg<arg::Storage>().memory->data()) % 16);
}

}  // namespace

bool is_always_batch_invariant() {
  static const bool is_set = [] {
    const char* text = std::getenv("ONEPASS_BATCH_INVARIANT");
    bool value = false;
    if (text != nullptr && *text != '\0' && !absl::SimpleAtob(text, &value))
      fail("ONEPASS_BATCH_INVARIANT is '", text, "'; use 0 or 1");
    return value;
  }();
  return is_set;
}

int Template::memory_of(int slot) const {
  while (slot >= inputs && slot - inputs < std::ssize(overwrites) && overwrites[slot - inputs] >= 0)
    slot = overwrites[slot - inputs];
  return slot;
}

void Capture::run(std::span<const UOp> roots, Device device) {
  for (auto* list : {&inputs_, &copies_, &outputs_}) list->clear();
  entries_.clear();
  positions_.clear();
  scalar_slots_.clear();
  scalars_.clear();
  stand_ins_.clear();
  path_.clear();
  words_.erase(words_.begin(), words_.end());  // Unlike `clear`, this keeps the allocation.
  assigns_ = has_traced_writes_ = may_fault_ = reads_shared_ = false;
  is_batch_invariant_ = is_always_batch_invariant();
  device_ = device;
  shows_scopes_ = debug_level() > 0 || is_profiled();
  append(words_, device);

  for (const UOp& root : roots) {
    if (root.is(Op::Buffer)) continue;
    if (!positions_.contains(root.identity())) path_.push_back({&root, 0});
    while (!path_.empty()) {
      auto& [node, next_source] = path_.back();
      if (!is_input(*node) && next_source < node->src().size()) {
        const UOp& source = node->src(next_source++);
        if (!positions_.contains(source.identity())) path_.push_back({&source, 0});
        continue;
      }
      const int at = record(*node);
      if (is_write(*node)) add_output(at);
      if (node->is(Op::Assign)) (is_write(*node) ? assigns_ : has_traced_writes_) = true;
      path_.pop_back();
    }
    if (!root.is(Op::Copy)) add_output(position(root));
  }
  // A replay is planned at its first run, whose guards must not outlast that run.
  if (stand_ins_.empty() && invariance_guards > 0) is_batch_invariant_ = true;
  words_.push_back((stand_ins_.empty() ? 0 : 1) | (is_batch_invariant_ ? 2 : 0));
}

int Capture::record(const UOp& u) {
  const int at = static_cast<int>(entries_.size());
  Entry& entry = entries_.emplace_back(Entry{&u});
  positions_.emplace(u.identity(), at);
  if (is_input(u)) {
    entry.slot = static_cast<int>(inputs_.size());
    inputs_.push_back(&u);
    if (u.is(Op::Copy)) copies_.push_back(&u);
    append_label(words_, Op::DefineGlobal, u.dtype(), u.shape(), 0, arg::Id{misalignment(u)});
  } else if (u.is(Op::DefineVar)) {
    // Equal scalars share a slot, so that an expression written twice is recognised as one. A seed shares only with
    // seeds: one that met another number by chance would need a plan of its own.
    const auto [role, value] = u.arg<arg::Var>();
    const auto [found, is_new] = scalar_slots_.try_emplace(std::tuple(value, u.dtype(), role), scalars_.size());
    if (is_new) scalars_.push_back(value);
    entry.slot = found->second;
    append_label(words_, Op::DefineVar, u.dtype(), u.shape(), 0, arg::Id{entry.slot});
  } else if (is_stand_in(u)) {
    entry.slot = static_cast<int>(scalars_.size());
    scalars_.emplace_back();
    append_label(words_, Op::DefineVar, u.dtype(), u.shape(), 0, arg::Id{entry.slot});
  } else {
    append_label(words_, u);
    is_batch_invariant_ = is_batch_invariant_ || u.origin().is_batch_invariant;
    if (shows_scopes_) words_.push_back(u.origin().scope);
    for (const UOp& source : u.src()) words_.push_back(position(source));
  }
  const auto* buffer = std::get_if<arg::Storage>(&u.arg());
  may_fault_ = may_fault_ || u.is(Op::Check) || (buffer != nullptr && buffer->taint != nullptr);
  reads_shared_ = reads_shared_ || (buffer != nullptr && buffer->memory->is_shared());
  if (is_stand_in(u)) stand_ins_.emplace_back(&u, entry.slot);
  return at;
}

void Capture::add_output(int position) {
  if (std::exchange(entries_[position].is_output, true)) return;
  outputs_.push_back(entries_[position].node);
  append_label(words_, Op::Store, DType::Void, {}, 0, arg::Id{position});
}

std::vector<bool> Capture::outliving_inputs() const {
  std::vector<int> released(entries_.size());  // References from nodes that will be gone, or will have let go.
  std::vector<bool> outlives(inputs_.size());
  for (size_t at = entries_.size(); at-- > 0;) {
    const auto& [node, slot, is_output] = entries_[at];
    const bool held = node->use_count() > released[at];
    if (is_input(*node)) {
      outlives[slot] = held;
    } else if ((is_output && !node->keeps_sources()) || !held) {
      for (const UOp& source : node->src()) ++released[position(source)];
    }
  }
  return outlives;
}

std::vector<TaintPtr> Capture::output_taints(std::span<const TaintPtr> checks) const {
  std::vector<TaintPtr> taints;
  auto check = checks.begin();
  for (const Entry& entry : entries_) {
    const UOp& u = *entry.node;
    TaintPtr taint = u.is(Op::Buffer) ? pruned(u.arg<arg::Storage>().taint) : u.is(Op::Check) ? *check++ : nullptr;
    const bool replaces_all = u.is(Op::Assign) && u.src(1).size() == u.size();
    for (size_t i = replaces_all ? 1 : 0; i < u.src().size(); ++i) taint = joined(taint, taints[position(u.src(i))]);
    taints.push_back(std::move(taint));
  }
  std::vector<TaintPtr> of_outputs;
  for (const UOp* output : outputs_) of_outputs.push_back(taints[position(*output)]);
  return of_outputs;
}

Template Capture::to_template() const {
  using Use = arg::Global::Use;
  Template graph{.device = device_,
                 .inputs = static_cast<int>(inputs_.size()),
                 .is_replayed = !stand_ins_.empty(),
                 .is_batch_invariant = is_batch_invariant_};
  std::vector<bool> overwritten(inputs_.size());
  absl::flat_hash_map<const void*, int> output_slots;
  for (const UOp* output : outputs_) {
    output_slots.emplace(output->identity(), graph.inputs + static_cast<int>(graph.overwrites.size()));
    graph.overwrites.push_back(is_write(*output) ? entries_[position(output->src(0))].slot : -1);
    if (is_write(*output)) overwritten[graph.overwrites.back()] = true;
  }
  const auto global = [](const UOp& like, arg::Global arg) {
    return UOp(Op::DefineGlobal, like.dtype(), like.shape(), {}, arg);
  };

  std::vector<UOp> copied;
  absl::flat_hash_map<UOp, int> records;
  for (const auto& [node, slot, is_output] : entries_) {
    const UOp& u = *node;
    if (is_input(u)) {
      copied.push_back(global(u, {Use::Read, slot, misalignment(u), overwritten[slot]}));
    } else if (u.is(Op::DefineVar) || is_stand_in(u)) {
      copied.push_back(ir::variable(arg::Var::Role::Scalar, slot, u.dtype()));
    } else {
      UOps src;
      for (const UOp& source : u.src()) src.push_back(copied[position(source)]);
      if (is_write(u)) src[0] = global(u, {Use::Write, output_slots.at(u.identity()), misalignment(u.src(0)), true});
      UOp& copy = copied.emplace_back(u.with_src(std::move(src)));
      if (u.is(Op::Check)) {
        const int record = graph.records.emplace_back(records.try_emplace(copy, records.size()).first->second);
        copy = UOp(Op::Check, u.dtype(), u.shape(), copy.src(), arg::Check(u.arg<arg::Check>().fault, record));
      }
    }
  }
  for (const UOp* output : outputs_) {
    const UOp& value = copied[position(*output)];
    const UOp fresh = global(value, {Use::Write, output_slots.at(output->identity())});
    graph.outputs.push_back(is_write(*output) ? value
                                              : UOp(Op::Assign, value.dtype(), value.shape(), {fresh, value},
                                                    arg::Strides{ir::contiguous_strides(value.shape())}));
  }
  if (has_traced_writes_) place_writes(graph);
  return graph;
}

}  // namespace onepass::engine
