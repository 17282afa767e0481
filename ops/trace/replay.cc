#include "ops/trace/replay.h"

#include <atomic>
#include <bit>

#include "engine/prepared.h"
#include "engine/realize.h"
#include "ops/interop/blob.h"

namespace onepass {

using api::Blob;
using api::Call;

namespace {

constexpr int kAlignment = 16;

/// An array that a run reads or writes.
struct Slot {
  Slot(const Call& call, const ArraySpec& spec)
      : blob(call, spec.shape, spec.strides, spec.dtype), misalignment(spec.misalignment) {
    if (misalignment < 0 || misalignment >= kAlignment) {
      call.fail("the misalignment is ", misalignment, "; it must be from 0 to ", kAlignment - 1);
    }
  }

  [[nodiscard]] UOp stand_in() const {
    const auto lowest = static_cast<int>((misalignment - blob.window.offset * size_of(blob.dtype)) & (kAlignment - 1));
    return engine::array_stand_in(api::stored_type(blob.dtype), blob.node_shape(), lowest);
  }

  [[nodiscard]] std::shared_ptr<Memory> borrow(const Call& call, Runtime& runtime, const void* first,
                                               bool trusted) const {
    if (const auto address = std::bit_cast<uintptr_t>(first);
        blob.bytes > 0 && static_cast<int>(address % kAlignment) != misalignment) {
      call.fail("the address 0x", absl::Hex(address), " must be ", misalignment, " modulo ", kAlignment);
    }
    void* start = blob.start(call, first);
    return trusted ? runtime.borrow_unchecked(start, blob.bytes) : runtime.borrow(start, blob.bytes, nullptr);
  }

  Blob blob;
  int misalignment;
};

/// A new node with the elements of `y`. A Pin stays outermost, because its kernel ends there.
UOp own_node(const Tensor::Impl& y) {
  const UOp whole = y.base->value();
  if (!y.stored_window().covers(whole)) return api::copy_of(y.stored_window().apply(whole));
  // What is traced is never realized, so its op may be read.
  return engine::is_traced(whole) && whole.is(Op::Pin) ? whole.with_src(whole.src()) : api::copy_of(whole);
}

}  // namespace

struct Replay::Impl {
  const engine::Prepared& prepared() {
    if (!is_prepared.load(std::memory_order_acquire)) {
      const std::lock_guard lock(preparing);
      if (!plan) plan.emplace(roots, array_stand_ins, number_stand_ins, device);
      is_prepared.store(true, std::memory_order_release);
    }
    return *plan;
  }

  Device device;
  std::vector<Slot> arrays;
  std::vector<Slot> results;
  std::vector<ArraySpec> result_specs;
  UOps array_stand_ins;
  UOps number_stand_ins;
  UOps roots;

  std::mutex preparing;
  std::atomic<bool> is_prepared = false;
  std::atomic<bool> has_run = false;
  std::optional<engine::Prepared> plan;
};

Replay::Replay(Device device, const std::vector<ArraySpec>& arrays, const std::vector<DType>& numbers,
               const Function& function)
    : impl_(new Impl{.device = device}) {
  Call call("trace", device);
  Tensors arguments;
  for (const ArraySpec& spec : arrays) {
    const Slot& slot = impl_->arrays.emplace_back(call, spec);
    const UOp& stand_in = impl_->array_stand_ins.emplace_back(slot.stand_in());
    arguments.push_back(api::make_tensor({device}, stand_in, spec.dtype, slot.blob.window, true));
  }
  for (const DType dtype : numbers) {
    call.check_dtype(dtype);
    if (is_complex(dtype)) call.fail("a number cannot be ", name_of(dtype), "; use a real dtype");
    const UOp& stand_in = impl_->number_stand_ins.emplace_back(engine::number_stand_in(dtype));
    arguments.push_back(api::make_tensor({device}, stand_in, dtype, {}, true));
  }
  const api::TraceScope scope;
  for (const Tensor& result : function(arguments)) {
    const Tensor::Impl& y = call.take_concrete(result);
    impl_->roots.push_back(own_node(y));
    impl_->results.emplace_back(call, impl_->result_specs.emplace_back(ArraySpec{y.dtype, y.shape}));
  }
}

const std::vector<ArraySpec>& Replay::results() const { return impl_->result_specs; }

void Replay::run(std::span<const void* const> arrays, std::span<const Scalar> numbers,
                 std::span<void* const> results) const {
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
  self.prepared().run(read, values, written);
  if (!trusted) self.has_run.store(true, std::memory_order_relaxed);
}

}  // namespace onepass
