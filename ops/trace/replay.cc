#include "ops/trace/replay.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "engine/prepared.h"
#include "engine/realize.h"
#include "ops/interop/blob.h"
#include "ops/trace/tracing.h"

namespace onepass {

using api::Blob;
using api::Call;

namespace {

/// An array that a run reads or writes.
struct Slot {
  Slot(const Call& call, const ArraySpec& spec)
      : blob(call, spec.shape, spec.strides, spec.dtype), misalignment(spec.misalignment) {}

  [[nodiscard]] std::shared_ptr<Memory> borrow(const Call& call, Runtime& runtime, const void* first,
                                               bool trusted) const {
    if (const auto address = std::bit_cast<uintptr_t>(first);
        blob.bytes > 0 && static_cast<int>(address % Replay::kAlignment) != misalignment) {
      call.fail("the address 0x", absl::Hex(address), " must be ", misalignment, " modulo ", Replay::kAlignment);
    }
    void* start = blob.start(call, first);
    return trusted ? runtime.borrow_unchecked(start, blob.bytes) : runtime.borrow(start, blob.bytes, nullptr);
  }

  Blob blob;
  int misalignment;
};

/// Kernels read and write in any order, so what a run writes must lie apart from all else.
void check_apart(const Call& call, engine::Prepared::Memories read, engine::Prepared::Memories written,
                 const Memory& workspace) {
  struct Range {
    uintptr_t start;
    size_t bytes;
    bool is_written;
  };
  absl::InlinedVector<Range, 8> ranges;
  const auto add = [&](const Memory& memory, bool is_written) {
    if (memory.bytes() > 0) ranges.push_back({std::bit_cast<uintptr_t>(memory.data()), memory.bytes(), is_written});
  };
  for (const auto& memory : read) add(*memory, false);
  for (const auto& memory : written) add(*memory, true);
  add(workspace, true);
  std::ranges::sort(ranges, {}, &Range::start);
  uintptr_t end_of_all = 0;
  uintptr_t end_of_written = 0;
  for (const auto& [start, bytes, is_written] : ranges) {
    if (start < (is_written ? end_of_all : end_of_written)) {
      call.fail("a result or the workspace overlaps other memory of the call at 0x", absl::Hex(start),
                "; give each its own");
    }
    end_of_all = std::max(end_of_all, start + bytes);
    if (is_written) end_of_written = start + bytes;
  }
}

/// A new node with the elements of `y`. A Pin stays outermost, because its kernel ends there.
UOp own_node(const Tensor::Impl& y) {
  const UOp whole = y.base->value();
  if (!y.stored_window().covers(whole)) return api::copy_of(y.stored_window().apply(whole));
  // What is traced is never realized, so its op may be read.
  return engine::is_traced(whole) && whole.is(Op::Pin) ? whole.with_src(whole.src()) : api::copy_of(whole);
}

}  // namespace

struct Replay::Impl {
  ~Impl() { delete plan.load(); }

  /// No lock is held while it compiles, because a forked child would inherit that lock. Threads that race share their
  /// kernels through the cache.
  const engine::Prepared& prepared() {
    const engine::Prepared* known = plan.load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    auto made = std::make_unique<const engine::Prepared>(roots, array_stand_ins, number_stand_ins, device);
    return plan.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

  Device device;
  std::vector<Slot> arrays;
  std::vector<Slot> results;
  std::vector<ArraySpec> result_specs;
  UOps array_stand_ins;
  UOps number_stand_ins;
  UOps roots;

  std::atomic<bool> has_run = false;
  std::atomic<const engine::Prepared*> plan = nullptr;
};

Replay::Replay(Device device, const std::vector<ArraySpec>& arrays, const std::vector<DType>& numbers,
               const Function& function)
    : impl_(new Impl{.device = device}) {
  Call call("trace", device);
  const api::Tracing tracing(device);
  Tensors arguments;
  for (const ArraySpec& spec : arrays) {
    impl_->array_stand_ins.push_back(arguments.emplace_back(tracing.array(spec)).impl().base->value());
    impl_->arrays.emplace_back(call, spec);
  }
  for (const DType dtype : numbers) {
    impl_->number_stand_ins.push_back(arguments.emplace_back(tracing.number(dtype)).impl().base->value());
  }
  for (const Tensor& result : function(arguments)) {
    const Tensor::Impl& y = call.take_concrete(result);
    impl_->roots.push_back(own_node(y));
    impl_->results.emplace_back(call, impl_->result_specs.emplace_back(ArraySpec{y.dtype, y.shape}));
  }
}

const std::vector<ArraySpec>& Replay::results() const { return impl_->result_specs; }

Explanation Replay::explain() const { return engine::explain(impl_->roots, impl_->device); }

int64_t Replay::workspace_bytes() const { return impl_->prepared().workspace_bytes(); }

void Replay::run(std::span<const void* const> arrays, std::span<const Scalar> numbers, std::span<void* const> results,
                 void* workspace) const {
  Impl& self = *impl_;
  const Call call("replay");
  if (arrays.size() != self.arrays.size() || numbers.size() != self.number_stand_ins.size() ||
      results.size() != self.results.size()) {
    call.fail("it needs ", self.arrays.size(), " arrays, ", self.number_stand_ins.size(), " numbers and ",
              self.results.size(), " results, not ", arrays.size(), ", ", numbers.size(), " and ", results.size());
  }
  Runtime& runtime = runtime_of(self.device);
  const bool trusted = self.has_run.load(std::memory_order_relaxed);
  absl::InlinedVector<std::shared_ptr<Memory>, 4> read;
  absl::InlinedVector<std::shared_ptr<Memory>, 4> written;
  absl::InlinedVector<Bits, 4> values;
  for (size_t i = 0; i < arrays.size(); ++i) read.push_back(self.arrays[i].borrow(call, runtime, arrays[i], trusted));
  for (size_t i = 0; i < results.size(); ++i)
    written.push_back(self.results[i].borrow(call, runtime, results[i], trusted));
  for (size_t i = 0; i < numbers.size(); ++i) {
    const DType dtype = self.number_stand_ins[i].dtype();
    call.check_fits(numbers[i], dtype);
    values.push_back(api::bits_of(numbers[i], dtype));
  }
  if (std::bit_cast<uintptr_t>(workspace) % kAlignment != 0) {
    call.fail("the workspace must be aligned to ", kAlignment, " bytes");
  }
  check_apart(call, read, written, Memory(workspace, workspace == nullptr ? 0 : workspace_bytes()));
  self.prepared().run(read, values, written, workspace);
  if (!trusted) self.has_run.store(true, std::memory_order_relaxed);
}

}  // namespace onepass
