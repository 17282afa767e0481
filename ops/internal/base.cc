#include "ops/internal/base.h"

#include "engine/old_values.h"
#include "engine/prepared.h"
#include "engine/realize.h"
#include "engine/shared.h"
#include "ops/internal/tape.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/overwrite.h"
#include "uop/notes.h"

namespace onepass::api {
namespace {

/// To copy less than this for the readers of old elements is cheaper than to compute them one by one.
constexpr int64_t kFewestBytesWatched = int64_t{16} << 10;

/// Gives `assign` a definition that does not hold the elements it overwrites, as its derivative does not need them.
void leave_out_old_elements(const UOp& assign, bool overwrites_all) {
  UOps sources = assign.src();
  if (overwrites_all) {
    assign.differentiate_as(ir::view(sources[1], assign.shape(), {ir::contiguous_strides(assign.shape())}));
    return;
  }
  const std::lock_guard lock(engine::shared().graph);
  sources[0] = engine::history_of(sources[0]);
  assign.differentiate_as(assign.with_src(std::move(sources)));
}

UOp assignment(const UOp& target, const Window& window, const UOp& elements, const UOp& start, int64_t step) {
  UOps sources = {target, elements};
  arg::Strides place{window.strides, window.offset};
  if (start) {
    sources.push_back(start);
    place.strides.push_back(step);
  }
  return {Op::Assign, target.dtype(), target.shape(), std::move(sources), std::move(place)};
}

/// Whether `u` is an array of a trace, apart from the parts that have been assigned to. The engine can then carry out
/// the next such write in that array's memory.
bool is_traced_state(const UOp& u) {
  const std::lock_guard lock(engine::shared().graph);
  const UOp& source = ir::beneath_copies(u);
  return engine::is_array_stand_in(source) || (source.is(Op::Assign) && !source.src(0).is(Op::Buffer));
}

/// Whether `elements` are `old` with a scatter into it. Though they cover it, the engine then stores only those few.
bool is_scattered_into(const UOp& elements, const UOp& old) {
  const std::lock_guard lock(engine::shared().graph);
  const UOp& source = ir::beneath_copies(elements);
  return source.is(Op::Scatter) && ir::beneath_copies(source.src(0)) == ir::beneath_copies(old);
}

}  // namespace

TraceScope::TraceScope() : outer_(current_) {
  static std::atomic<uint64_t> count = 0;
  current_ = ++count;
}

Base::Base(Place place, UOp value, bool read_only, bool is_argument)
    : place_(place), read_only_(read_only), is_argument_(is_argument), value_(std::move(value)) {
  if (value_.requires_grad()) claim_ = claim_of(value_);
}

// A loop may write m = 0.9 * m + g rather than assign, and replace its marked tensors in the same way.
Base::~Base() {
  if (claim_ == nullptr || --claim_->holders > 0) return;
  if (value_.is_marked()) updates_.fetch_add(1, std::memory_order_relaxed);
  if (value_.has_tape() && value_.use_count() > 1 && predates_an_update()) free_unused_tape(value_);
}

// The lock is never held while the engine runs or a node dies: either may call back into the owner of borrowed memory.
void Base::assign(const Window& window, const UOp& elements, const UOp& start, int64_t step) {
  const bool tracing = TraceScope::current() != 0;
  if (tracing && made_in_ != TraceScope::current())
    return Shadows::to_write(*this).assign(window, elements, start, step);
  for (;;) {
    std::unique_lock lock(mutex_);
    const UOp old = value_;
    const bool assigned = assigned_;
    const bool may_be_stale = predates_an_update();
    int times_kept = times_kept_;
    lock.unlock();

    if (may_be_stale && !tracing && old.has_tape()) {
      times_kept = free_tape(old, times_kept) ? 0 : times_kept + 1;
    }

    const bool overwrites_all = !start && window.covers(old);
    UOp next;
    const bool stays = tracing && !old.requires_grad() && !elements.requires_grad() && is_traced_state(old) &&
                       (!overwrites_all || is_scattered_into(elements, old));
    if (overwrites_all && !stays && (tracing || (!assigned && engine::memory_of(old) == nullptr))) {
      next = copy_of(elements);
    } else if (tracing) {
      next = assignment(stays ? copy_of(old) : old, window, elements, start, step);
      if (!stays) next = ir::overwritten(next);
    } else {
      // At most one write is ever pending, so a loop of them does not grow a graph.
      engine::realize({&old, 1}, place_.device);
      next = assignment(old, window, elements, start, step);
      if (next.requires_grad() && !old.is_marked()) leave_out_old_elements(next, overwrites_all);
      if (runtime_of(place_.device).is_capturing()) next.notes().is_for_capture = true;
      next.watch(next.size() * size_of(next.dtype()) >= kFewestBytesWatched);
    }

    lock.lock();
    const bool unchanged = value_ == old;
    if (unchanged) replace(next, times_kept);
    lock.unlock();
    if (unchanged) return;
  }
}

// The mark moves on to the new value.
void Base::replace(const UOp& next, int times_kept) {
  if (value_.is_marked()) {
    next.mark(true);
    value_.mark(false);
    if (claim_ != nullptr) claim_->is_updated = true;
    updates_.fetch_add(1, std::memory_order_relaxed);
  }
  if (claim_ != nullptr) --claim_->holders;
  value_ = next;
  claim_ = next.requires_grad() ? claim_of(next) : nullptr;
  times_kept_ = times_kept;
  assigned_ = true;
  updates_seen_ = updates_.load(std::memory_order_relaxed);
}

bool Base::mark(bool marked) {
  if (Base* shadow = Shadows::of(*this)) return shadow->mark(marked);
  const std::lock_guard lock(mutex_);
  if (value_.has_tape()) return false;
  value_.mark(marked);
  if (claim_ == nullptr && marked) claim_ = claim_of(value_);
  if (claim_ != nullptr) claim_->is_leaf = marked;
  return true;
}

UOp Base::lend(Writer writer) {
  for (;;) {
    UOp old = value();
    if (!engine::memory_of(old)) engine::realize({&old, 1}, place_.device);
    // Its holders are this function and the Base. Expressions on borrowed memory do see their owner's writes.
    if (read_only_ || old.use_count() <= 2) return old;
    if (writer == Writer::Library && engine::memory_of(old)->is_borrowed) return old;
    UOp lent;
    engine::hand_over(old, place_.device, [&](const UOp& successor) {
      const std::lock_guard lock(mutex_);
      if (value_ == old) lent = value_ = successor;
      return static_cast<bool>(lent);
    });
    if (lent) return lent;
  }
}

}  // namespace onepass::api
