#include "ops/internal/base.h"

#include "engine/realize.h"
#include "ops/internal/tape.h"
#include "ops/trace/overwrite.h"
#include "uop/fail.h"

namespace onepass::api {

TraceScope::TraceScope() : outer_(current_) {
  static std::atomic<uint64_t> count = 0;
  current_ = ++count;
}

// The lock is never held while the engine runs or a node dies: either may call back into the owner of borrowed memory.
void Base::assign(const Window& window, const UOp& elements, const UOp& start, int64_t step) {
  const bool tracing = TraceScope::current() != 0;
  if (tracing && made_in_ != TraceScope::current()) {
    fail(
        "assign: a traced function cannot write to a tensor made outside it, since a replay would not write again; "
        "return the new value instead");
  }
  for (;;) {
    std::unique_lock lock(mutex_);
    const UOp old = value_;
    const bool assigned = assigned_;
    const bool predates_an_update = updates_seen_ != updates_.load(std::memory_order_relaxed);
    lock.unlock();

    // An optimiser's running average would otherwise hold the graph of every step so far.
    if (predates_an_update && old.requires_grad() && !old.is_marked()) trim_tape(old);

    const bool overwrites_all = !start && window.covers(old);
    UOp next;
    if (overwrites_all && (tracing || (!assigned && engine::memory_of(old) == nullptr))) {
      next = copy_of(elements);
    } else if (tracing) {
      next = overwritten(old, window, elements, start, step);
    } else {
      // At most one write is ever pending, so a loop of them does not grow a graph.
      engine::realize({&old, 1}, place_.device);
      UOps sources = {old, elements};
      arg::Strides target{window.strides, window.offset};
      if (start) {
        sources.push_back(start);
        target.strides.push_back(step);
      }
      next = UOp(Op::Assign, old.dtype(), old.shape(), std::move(sources), std::move(target));
      if (overwrites_all && next.requires_grad() && !old.is_marked()) {
        next.differentiate_as(ir::view(elements, old.shape(), {ir::contiguous_strides(old.shape())}));
      }
    }

    lock.lock();
    const bool unchanged = value_ == old;
    if (unchanged) replace(next);
    lock.unlock();
    if (unchanged) return;
  }
}

// The mark moves on to the new value.
void Base::replace(const UOp& next) {
  if (value_.is_marked()) {
    next.mark(true);
    value_.mark(false);
    updates_.fetch_add(1, std::memory_order_relaxed);
  }
  value_ = next;
  assigned_ = true;
  updates_seen_ = updates_.load(std::memory_order_relaxed);
}

bool Base::mark(bool marked) {
  const std::lock_guard lock(mutex_);
  if (value_.requires_grad() && !value_.is_marked()) return false;
  value_.mark(marked);
  return true;
}

}  // namespace onepass::api
