#include "engine/old_values.h"

#include <absl/algorithm/container.h>

#include <algorithm>

#include "engine/realize.h"
#include "engine/shared.h"
#include "uop/build.h"
#include "uop/notes.h"
#include "uop/walk.h"

namespace onepass::engine {
namespace {

/// Each reader takes a launch, so beyond this many, one copy of the whole is cheaper.
constexpr int kMostReaders = 16;

bool is_small(const UOp& reader, const UOp& source) { return reader.size() <= source.size() / 4; }

/// Whether `u` only picks elements of its first source, whose values its derivative then does not need.
bool is_selection(const UOp& u) { return u.is(Op::View) || u.is(Op::Gather); }

bool is_shared_buffer(const UOp& u) { return u.is(Op::Buffer) && u.arg<arg::Storage>().memory->is_shared(); }

/// Whether `u` is a source of the definition that `reader` keeps.
bool is_on_tape(const UOp& u, const UOp& reader) {
  return reader.has_tape() && absl::c_linear_search(reader.definition().src(), u);
}

/// Whether computing `reader` now cannot be told from computing it later.
bool can_compute_early(const UOp& reader, const UOp& target, Device device) {
  Capture capture;
  capture.run({&reader, 1}, device);
  const auto may_change = [&](const UOp* input) { return *input != target && is_shared_buffer(*input); };
  return !capture.assigns() && capture.copies().empty() && capture.stand_ins().empty() &&
         std::ranges::none_of(capture.inputs(), may_change);
}

/// All live readers of `target`, and those of its large readers, each after what it reads.
UOps take_readers(const UOp& target) {
  UOps readers = {target};
  for (size_t i = 0; i < readers.size(); ++i) {
    if (!readers[i].is_watched() || (i > 0 && readers[i].is(Op::Buffer))) continue;
    for (const WeakUOp& weak : std::exchange(readers[i].notes().readers, {})) {
      if (UOp reader = weak.lock()) readers.push_back(std::move(reader));
    }
  }
  target.watch(false);
  readers.erase(readers.begin());
  return readers;
}

/// The tape of some results, built anew over copies of shared memory. It needs the graph's lock.
class SavedTape {
 public:
  explicit SavedTape(const UOps& results) {
    UOps roots;
    for (const UOp& result : results) append_needed(roots, result.definition());
    for (const UOp& u : toposort_along(roots, beneath)) save(u);
  }

  /// Null if the derivative of `definition` reads no shared memory.
  [[nodiscard]] UOp rebuilt(const UOp& definition) const {
    UOps sources = definition.src();
    for (size_t i = first_needed(definition); i < sources.size(); ++i) {
      if (const auto found = saved_.find(sources[i]); found != saved_.end()) sources[i] = found->second;
    }
    if (sources == definition.src()) return {};
    UOp copy = definition.with_src(std::move(sources));
    copy.stand_for(definition);
    return copy;
  }

  /// They are still to be computed.
  [[nodiscard]] const UOps& copies() const { return copies_; }

 private:
  static bool selects_shared(const UOp& u) {
    if (!is_selection(u)) return false;
    const UOp& from = u.src(0).is(Op::View) ? u.src(0).src(0) : u.src(0);
    return is_shared_buffer(from) && u.size() < from.size();
  }

  static size_t first_needed(const UOp& u) { return u.is(Op::Assign) || selects_shared(u) ? 1 : 0; }

  static void append_needed(UOps& needed, const UOp& u) {
    needed.insert(needed.end(), u.src().begin() + first_needed(u), u.src().end());
  }

  static UOps beneath(const UOp& u) {
    UOps needed;
    if (u.is(Op::Buffer) || u.is(Op::Copy) || u.is(Op::Assign)) return needed;
    append_needed(needed, u);
    if (u.has_definition()) append_needed(needed, u.definition());
    return needed;
  }

  void save(const UOp& u) {
    UOp copy;
    UOp definition = u.has_definition() ? u.definition() : UOp();
    if (is_shared_buffer(u)) {
      copy = copies_.emplace_back(ir::view(u, u.shape(), {ir::contiguous_strides(u.shape())}));
    } else if (!u.is(Op::Buffer) && !u.is(Op::Copy) && !u.is(Op::Assign)) {
      copy = rebuilt(u);
      const UOp proxy = definition ? rebuilt(definition) : UOp();
      if (!copy && (proxy || selects_shared(u))) copy = u.with_src(u.src());
      if (proxy) definition = proxy;
      if (selects_shared(u)) copies_.push_back(copy);
    }
    if (!copy) return;
    copy.stand_for(u);
    copy.redefine(std::move(definition));
    saved_.emplace(u, std::move(copy));
  }

  UOpMap<UOp> saved_;
  UOps copies_;
};

}  // namespace

void note_reader(const UOp& source, const UOp& reader) {
  if (!source.is_watched() || reader == source) return;
  const std::lock_guard lock(shared().graph);
  std::vector<WeakUOp>& readers = source.notes().readers;
  if (readers.size() == readers.capacity()) {
    std::erase_if(readers, [](const WeakUOp& weak) { return weak.expired(); });
    readers.reserve(2 * readers.size());
  }
  readers.emplace_back(reader);
  if (!is_small(reader, source) && !reader.requires_grad()) reader.watch(true);
}

void compute_readers(const UOp& target, Device device) {
  UOps readers;
  UOps released;  // Both outlive the lock, under which no node may die.
  std::unique_lock lock(shared().graph);
  readers = take_readers(target);
  const auto small = [&](const UOp& reader) { return is_small(reader, target); };
  const auto needs_all = [&](const UOp& reader) {
    return is_on_tape(target, reader) && !(small(reader) && is_selection(reader.definition()));
  };
  if (std::ranges::count_if(readers, small) > kMostReaders || std::ranges::any_of(readers, needs_all)) return;

  // From the last on: once a row's sum has been computed, nothing may need the row.
  while (!readers.empty()) {
    const UOp& reader = readers.back();
    const bool selects = is_on_tape(target, reader);
    if (selects) {
      const UOp& definition = released.emplace_back(reader.definition());
      UOps sources = definition.src();
      sources[0] = history_of(target);
      reader.redefine(definition.with_src(std::move(sources)));
    }
    const bool lets_go = small(reader) && (selects || !reader.has_tape());
    const bool computes = lets_go && reader.use_count() > 1 && can_compute_early(reader, target, device);
    lock.unlock();
    if (computes) realize({&reader, 1}, device);
    readers.pop_back();
    lock.lock();
  }
}

UOp history_of(const UOp& u) {
  if (u.has_tape()) return u.definition();
  return ir::view(ir::constant_like(u, 0), u.shape(), {Dims(u.shape().size(), 0)});
}

void save_shared_inputs(const UOps& results, Device device) {
  UOps copies;
  UOps released;
  {
    std::optional<SavedTape> tape;
    const std::lock_guard lock(shared().graph);
    copies = tape.emplace(results).copies();
    for (const UOp& result : results) {
      if (UOp saved = tape->rebuilt(released.emplace_back(result.definition()))) result.redefine(std::move(saved));
    }
  }
  realize(copies, device);
}

}  // namespace onepass::engine
