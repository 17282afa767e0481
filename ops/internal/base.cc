#include "ops/internal/base.h"

#include "engine/realize.h"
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
    lock.unlock();

    UOp next;
    if (!start && window.covers(old) && engine::memory_of(old) == nullptr && (!assigned || tracing)) {
      next = copy_of(elements);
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
    }

    lock.lock();
    const bool unchanged = value_ == old;
    if (unchanged) {
      value_ = next;
      assigned_ = true;
    }
    lock.unlock();
    if (unchanged) return;
  }
}

}  // namespace onepass::api
